#include "ui/pages/runresults.h"

#include "model/runs/resume.h"
#include "ui/parts/strings.h"
#include "ui/parts/widgets.h"

#include <QComboBox>
#include <QDialog>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QSpinBox>

namespace meshplan::ui {

RunResults::RunResults(RunStore& store)
    : m_store(store), m_places(plainLabel("places")),
      m_export(button("export run", tr("Export…"), this, &RunResults::askWhatToExport)),
      m_fineTune(button("fine-tune run", tr("Fine-tune from this run"), this, &RunResults::fineTuningWanted)) {
    m_places->setWordWrap(false);
    m_places->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    m_places->setTextInteractionFlags(Qt::TextSelectableByMouse);
    m_export->setToolTip(tr("Queue a job that converts a checkpoint to Hugging Face's format."));
    fillWith(this, row({m_places, m_export, m_fineTune}, 0), 0);
}

void RunResults::showRun(const Run* run) {
    m_run = run != nullptr ? *run : Run();
    const Places places = placesOf(m_run);
    QStringList lines;
    for (const auto& [label, path] : places.labelled())
        lines << qformat("{}: {}", label, path);
    if (const std::optional<MeasuredRates> rates = parseMeasuredRates(m_run.measuredRates)) {
        for (const std::string& line : describeMeasuredRates(*rates))
            lines << qs(line);
    }
    m_places->setText(lines.join('\n'));
    m_places->setToolTip(asRichText(m_places->text()));
    setVisible(!lines.isEmpty());
    m_export->setEnabled(!places.exports.empty() && !m_store.isSubmitting());
    m_fineTune->setEnabled(!places.checkpoints.empty() && m_run.state.isFinal());
}

void RunResults::askWhatToExport() {
    const Run run = m_run; // a poll may replace it while the dialog is open
    QDialog dialog(this);
    dialog.setWindowTitle(tr("Export a checkpoint"));
    auto* step = new QSpinBox;
    step->setObjectName("export step");
    step->setRange(0, maxSteps);
    step->setSpecialValueText(tr("The last"));
    auto* kind = new QComboBox;
    kind->addItem(tr("A whole Hugging Face model"));
    if (run.plan().task == Task::Lora)
        kind->addItem(tr("Only the adapter"));
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
    buttons->addButton(tr("Queue the export"), QDialogButtonBox::AcceptRole)->setObjectName("queue export");
    connect(buttons, &QDialogButtonBox::accepted, &dialog, &QDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, &dialog, &QDialog::reject);
    auto* form = new QFormLayout(&dialog);
    form->addRow(tr("Step"), step);
    form->addRow(tr("As"), kind);
    form->addRow(buttons);
    if (dialog.exec() != QDialog::Accepted)
        return;
    m_store.exportCheckpoint(run, profileToResume(run),
                             {.step = step->value() > 0 ? std::optional(step->value()) : std::nullopt,
                              .kind = kind->currentIndex() == 0 ? Export::HuggingFace : Export::Adapter});
}

} // namespace meshplan::ui
