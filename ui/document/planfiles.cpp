#include "ui/document/planfiles.h"

#include "model/base/errors.h"
#include "model/base/yaml.h"
#include "model/blocks/blocks.h"
#include "model/catalog/huggingface.h"
#include "model/import/import.h"
#include "model/plan/planfile.h"
#include "ui/parts/strings.h"
#include "ui/parts/widgets.h"

#include <fmt/ranges.h>

#include <QFileDialog>
#include <QMessageBox>
#include <QUuid>

namespace meshplan::ui {

namespace {

Path draftFolder() {
    return dataFolder() / "unsaved";
}

QString lockName(const Path& draft) {
    return qs(draft.string() + ".lock");
}

} // namespace

PlanFiles::PlanFiles(PlanDocument& document, QWidget* window)
    : m_document(document), m_window(window),
      m_draft(draftFolder() / (QUuid::createUuid().toString(QUuid::Id128).toStdString() + ".yaml")),
      m_draftLock(lockName(m_draft)) {
    m_draftTimer.setSingleShot(true);
    m_draftTimer.setInterval(300);
    connect(&m_draftTimer, &QTimer::timeout, this, &PlanFiles::keepDraft);
    connect(&document, &PlanDocument::changed, &m_draftTimer, qOverload<>(&QTimer::start));
    connect(&m_drafting, &LatestJob::failed, this, [this](const QString& message) {
        emit m_document.notice(tr("Unsaved work would not survive a crash: %1").arg(message), Severity::Warning);
    });
}

PlanFiles::~PlanFiles() {
    m_drafting.finish();
    QFile::remove(m_draft);
}

template <typename Work>
bool PlanFiles::attempt(Work work) {
    try {
        work();
        return true;
    } catch (const Failure& error) {
        emit m_document.notice(error.what(), Severity::Error);
        return false;
    }
}

void PlanFiles::show(const Plan& plan, const Path& path) {
    m_document.setFile(path);
    m_document.reset(plan);
    emit m_document.notice({}, Severity::Note);
    emit pathChanged();
}

void PlanFiles::open(const Path& path) {
    attempt([&] {
        if (const std::string text = QFileInfo(path).isFile() ? readForImport(path) : ""; looksImportable(text)) {
            within(path.string(), [&] { startImported(text); });
            return;
        }
        if (QFileInfo(path).isDir() || isHuggingFaceConfig(readYamlMap(path).value)) {
            m_document.apply({.set = {{"model", {{"hf_config", path.string()}}}}});
            const Model& model = *m_document.plan().model;
            emit m_document.notice(qformat("Imported {}, with {} parameters.",
                                           model.architecture().hfId.empty() ? path.filename().string() : model.name(),
                                           abbreviated(parameterCount(model))),
                                   Severity::Note);
            return;
        }
        std::ignore = readPlan(path); // a bad file is refused before the user is asked anything
        if (!letGo())
            return;
        const std::string opened = fingerprintOfFile(path); // letting go may have saved to this very file
        show(readPlan(path), path);
        m_fingerprint = opened;
    });
}

void PlanFiles::openText(const QString& text) {
    attempt([&] {
        if (looksImportable(text.toStdString()))
            startImported(text.toStdString());
        else
            start(parsePlan(parseYaml(text.toStdString())));
    });
}

void PlanFiles::startImported(const std::string& text) {
    const Imported imported = importText(text);
    if (!imported.plan)
        throw InputError("the model's shape is unresolved. {}", fmt::join(imported.unresolved, " "));
    if (!start(*imported.plan))
        return;
    m_document.undoStack().resetClean(); // it is in no file yet
    const Strings& unsettled = imported.plan->unsettled;
    Strings sentences{"Imported."};
    if (!unsettled.empty())
        sentences.push_back(fmt::format("There is no job until you have dealt with {} under Unsettled.",
                                        counted(std::ssize(unsettled), "point")));
    for (const std::string& entry : imported.unresolved) {
        if (!std::ranges::contains(unsettled, entry))
            sentences.push_back(entry);
    }
    if (imported.isLog)
        sentences.emplace_back(
            "To calibrate with its step times, choose its GPU and cluster, then Import a log under Runs.");
    if (!imported.ignored.empty())
        sentences.push_back(
            fmt::format("Left out, since what is learned stays the same: {}.", plainText(imported.ignored)));
    emit m_document.notice(qformat("{}", fmt::join(sentences, " ")),
                           unsettled.empty() ? Severity::Note : Severity::Warning);
}

void PlanFiles::askToOpen() {
    const QString name = QFileDialog::getOpenFileName(m_window, tr("Open a plan"), qs(path().string()),
                                                      tr("Plans, scripts and logs (*.yaml *.yml *.meshplan *.json *.sh "
                                                         "*.sbatch *.slurm *.log *.out *.txt);;All files (*)"));
    if (!name.isEmpty())
        open(name.toStdString());
}

void PlanFiles::askToImportModel() {
    const QString name = QFileDialog::getOpenFileName(m_window, tr("Import a Hugging Face model"), {},
                                                      tr("Model configs (*.json);;All files (*)"));
    if (!name.isEmpty())
        open(name.toStdString());
}

bool PlanFiles::start(const Plan& plan) {
    if (!letGo())
        return false;
    show(plan, {});
    return true;
}

bool PlanFiles::saveTo(const Path& path) {
    return attempt([&] {
        writePlan(path, m_document.plan());
        m_document.setFile(path);
        m_fingerprint = fingerprintOfFile(path);
        m_document.endEdit();
        m_document.undoStack().setClean();
        keepDraft();
        emit pathChanged();
    });
}

bool PlanFiles::isFullyTyped() {
    if (!m_document.refusal().isEmpty())
        emit m_document.notice(tr("Not saved. Correct this field first: %1").arg(m_document.refusal()),
                               Severity::Error);
    return m_document.refusal().isEmpty();
}

bool PlanFiles::save() {
    if (path().empty())
        return saveAs();
    if (!isFullyTyped())
        return false;
    const std::string onDisk = fingerprintOfFile(path());
    if (!onDisk.empty() && onDisk != m_fingerprint &&
        !confirm(m_window,
                 tr("%1 has been changed outside this window. Saving would erase those changes; Save as keeps both.")
                     .arg(qs(path().filename().string())),
                 tr("Overwrite")))
        return false;
    return saveTo(path());
}

bool PlanFiles::saveAs() {
    if (!isFullyTyped())
        return false;
    QFileDialog dialog(m_window, tr("Save the plan"), path().empty() ? "plan.yaml" : qs(path().string()),
                       tr("Plans (*.yaml *.yml *.meshplan *.json)"));
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    dialog.setDefaultSuffix("yaml");
    return dialog.exec() == QDialog::Accepted && saveTo(dialog.selectedFiles().front().toStdString());
}

bool PlanFiles::letGo() {
    if (m_document.undoStack().isClean())
        return true;
    const auto answer =
        QMessageBox::question(m_window, "meshplan", tr("Save the changes to this plan?"),
                              QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel, QMessageBox::Save);
    return answer == QMessageBox::Discard || (answer == QMessageBox::Save && save());
}

void PlanFiles::keepDraft() {
    const std::string text = m_document.undoStack().isClean() ? "" : planText(m_document.plan());
    m_drafting.start(
        [this, text](const std::stop_token&) { // writing waits for the disk
            if (text.empty())
                return QFile::remove(m_draft);
            makeFolder(draftFolder());
            m_draftLock.tryLock();
            writeAtomically(m_draft, text);
            return true;
        },
        [](bool) {});
}

void PlanFiles::recover() {
    for (const Path& draft : filesIn(draftFolder())) {
        QLockFile owner(lockName(draft));
        owner.setStaleLockTime(0); // stale only once its process is gone
        if (draft.extension() != ".yaml" || !owner.tryLock() || !attempt([&] { show(readPlan(draft), {}); }))
            continue;
        m_document.undoStack().resetClean();
        m_draftLock.tryLock();
        QFile::rename(draft, m_draft);
        emit m_document.notice(tr("This is the unsaved plan of a window that did not close properly."), Severity::Note);
        return;
    }
}

} // namespace meshplan::ui
