#include "ui/form/architecturedialog.h"

#include "model/catalog/catalog.h"
#include "ui/form/fieldform.h"
#include "ui/parts/strings.h"
#include "ui/parts/widgets.h"

#include <QAction>
#include <QRegularExpression>

namespace meshplan::ui {

ArchitectureDialog::ArchitectureDialog(PlanDocument& document, QWidget* parent) : QDialog(parent) {
    setWindowTitle(tr("Architecture"));
    setAttribute(Qt::WA_DeleteOnClose);
    auto* form = new FieldForm({.table = architectureTable(),
                                .owner = [&document] { return &document.plan().architecture(); },
                                .set =
                                    [&document](const Field& field, const Json& raw) {
                                        Architecture architecture = document.plan().architecture();
                                        architectureTable().set(architecture, field.key, raw);
                                        document.edit("model", catalog().writeModel(*catalog().customModel(
                                                                   architecture, document.plan().model->base())));
                                    }});
    QLabel* summary = plainLabel("parameters");
    const auto showModel = [&document, form, summary] {
        const Model& model = *document.plan().model;
        summary->setText(qformat("{}: {} parameters", model.name(), abbreviated(model.parameters())));
        form->refresh();
    };
    connect(&document, &PlanDocument::changed, this, showModel);
    connect(form, &FieldForm::editFinished, &document, &PlanDocument::endEdit);
    addActions(parent->findChildren<QAction*>(QRegularExpression("^(un|re)do$")));
    fillWith(this, column({form, row({summary, button("close", tr("Close"), this, &QDialog::accept)}, 0)}, 0), 8);
    showModel();
    resize(440, 560);
}

} // namespace meshplan::ui
