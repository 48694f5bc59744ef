#include "ui/exports.h"

#include "model/base/errors.h"
#include "model/cluster/slurm/jobfolder.h"
#include "model/job/export.h"
#include "ui/parts/picture.h"
#include "ui/parts/strings.h"
#include "ui/parts/tableview.h"

#include <QFileDialog>

namespace meshplan::ui {

namespace {

/// `writer` returns what else there is to say.
void write(PlanDocument& document, const QString& name, const std::function<Strings(const Path&)>& writer) {
    if (name.isEmpty())
        return;
    try {
        QString news = QObject::tr("Exported to %1").arg(name);
        for (const std::string& note : writer(name.toStdString()))
            news += "\n" + qs(note);
        emit document.notice(news, Severity::Note);
    } catch (const Failure& error) {
        emit document.notice(error.what(), Severity::Error);
    }
}

/// A name typed without an ending gets that of the chosen filter.
QString askForName(Page& page, const QStringList& filters) {
    QFileDialog dialog(&page, QObject::tr("Export"), page.objectName().toLower(), filters.join(";;"));
    const auto takeEnding = [&](const QString& filter) { dialog.setDefaultSuffix(filter.right(4).left(3)); };
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    takeEnding(filters.front());
    QObject::connect(&dialog, &QFileDialog::filterSelected, takeEnding);
    return dialog.exec() == QDialog::Accepted ? dialog.selectedFiles().front() : QString();
}

} // namespace

void exportJobFolder(QWidget* window, PlanDocument& document) {
    if (!document.refusal().isEmpty())
        return emit document.notice(QObject::tr("Not exported. Correct this field first: %1").arg(document.refusal()),
                                    Severity::Error);
    if (!document.verdict().valid)
        return emit document.notice(QObject::tr("This job would not start. Fix its errors first."), Severity::Error);
    write(document, QFileDialog::getExistingDirectory(window, QObject::tr("Export the job to a folder")),
          [&](const Path& folder) {
              return exportJob(renderJob(document.plan(), document.site()), folder, document.file());
          });
}

void exportPicture(Page& page, PlanDocument& document) {
    write(document, askForName(page, {"PNG (*.png)", "SVG (*.svg)", "PDF (*.pdf)"}), [&](const Path& path) {
        savePicture(*page.picture(), path);
        return Strings();
    });
}

void exportTable(Page& page, PlanDocument& document) {
    write(document, askForName(page, {"CSV (*.csv)"}), [&](const Path& path) {
        writeAtomically(path, toCsvText(page.table()->csvRows()));
        return Strings();
    });
}

} // namespace meshplan::ui
