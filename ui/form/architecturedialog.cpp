#include "ui/form/architecturedialog.h"

#include "model/blocks/blocks.h"
#include "model/catalog/catalog.h"
#include "ui/form/fieldform.h"
#include "ui/parts/strings.h"
#include "ui/parts/widgets.h"

#include <QAction>
#include <QRegularExpression>

namespace meshplan::ui {

namespace {

FieldForm::Binding bindingOf(PlanDocument& document) {
    return {.table = architectureTable(),
            .owner = [&document] { return &document.plan().architecture(); },
            .set =
                [&document](const Field& field, const Json& raw) {
                    Architecture architecture = document.plan().architecture();
                    architectureTable().set(architecture, field.key, raw);
                    document.edit("model", catalog().writeModel(
                                               *catalog().customModel(architecture, document.plan().model->base())));
                }};
}

} // namespace

ArchitectureDialog::ArchitectureDialog(PlanDocument& document, QWidget* parent)
    : QDialog(parent), m_form(new FieldForm(bindingOf(document))) {
    setWindowTitle(tr("Architecture"));
    setAttribute(Qt::WA_DeleteOnClose);
    QLabel* summary = plainLabel("parameters");
    const auto showModel = [this, &document, summary] {
        const Model& model = *document.plan().model;
        summary->setText(qformat("{}: {} parameters", model.name(), abbreviated(parameterCount(model))));
        m_form->refresh();
    };
    connect(&document, &PlanDocument::changed, this, showModel);
    connect(m_form, &FieldForm::editFinished, &document, &PlanDocument::endEdit);
    connect(m_form, &FieldForm::editRefused, &document, [&document] { document.abandonEdit("model"); });
    addActions(parent->findChildren<QAction*>(QRegularExpression("^(un|re)do$")));
    fillWith(this, column({m_form, row({summary, button("close", tr("Close"), this, &QDialog::accept)}, 0)}, 0), 8);
    showModel();
    resize(440, 560);
}

void ArchitectureDialog::reveal(std::string_view key) {
    activateWindow();
    m_form->reveal(key);
}

} // namespace meshplan::ui
