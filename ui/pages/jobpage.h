#pragma once

#include "model/job/job.h"
#include "ui/pages/page.h"

class QPlainTextEdit;
class QTabBar;

namespace meshplan::ui {

/// The job's files, byte for byte as they are exported and uploaded.
class JobPage : public Page {
    Q_OBJECT

public:
    explicit JobPage(PlanDocument& document);

signals:
    void exportWanted();

protected:
    QString showPlan() override;

private:
    void showFile();

    QTabBar* m_names;
    QPlainTextEdit* m_text;
    std::vector<JobFile> m_files;
    QStringList m_lines; ///< those in the view
    QColor m_ink;        ///< tells which palette they were coloured for
};

} // namespace meshplan::ui
