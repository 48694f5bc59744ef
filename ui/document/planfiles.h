#pragma once

#include "model/base/files.h"
#include "ui/document/plandocument.h"

#include <QLockFile>
#include <QTimer>
#include <QWidget>

namespace meshplan::ui {

/// The document's file: opening, saving, and a copy of unsaved work that outlives a crash. Failures become notices.
class PlanFiles : public QObject {
    Q_OBJECT

public:
    PlanFiles(PlanDocument& document, QWidget* window);
    ~PlanFiles() override;

    /// Empty while the plan has no file.
    [[nodiscard]] const Path& path() const { return m_document.file(); }

    /// A plan, a Megatron-LM script or log, or a Hugging Face config or its folder, which replaces only the model.
    void open(const Path& path);
    /// The same for pasted text, except for configs.
    void openText(const QString& text);
    void askToOpen();
    void askToImportModel();
    /// A plan that has no file, such as an example or that of a run. Returns whether the user let it in.
    bool start(const Plan& plan);
    bool save();
    bool saveAs();
    /// Whether the plan may go. Asks if it holds unsaved work.
    bool letGo();
    /// Brings back the unsaved work of a window that crashed, if there is any.
    void recover();

signals:
    void pathChanged();

private:
    template <typename Work>
    bool attempt(Work work);
    /// Whether the plan is what the form shows. Says so if it is not.
    bool isFullyTyped();
    void startImported(const std::string& text);
    bool saveTo(const Path& path);
    void show(const Plan& plan, const Path& path);
    void keepDraft();

    PlanDocument& m_document;
    QWidget* m_window;
    std::string m_fingerprint; ///< of the file when it was last opened or saved
    Path m_draft;
    QLockFile m_draftLock;
    QTimer m_draftTimer;
    LatestJob m_drafting{LatestJob::Urgency::Prompt};
};

} // namespace meshplan::ui
