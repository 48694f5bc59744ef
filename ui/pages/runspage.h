#pragma once

#include "ui/cluster/runstore.h"
#include "ui/pages/page.h"

class QCheckBox;
class QPushButton;

namespace meshplan::ui {

class IssueList;
class RunLog;
class RunResults;

/// Every run with its state; and for the chosen one its log, its plots and, if it failed, why.
class RunsPage : public Page {
    Q_OBJECT

public:
    RunsPage(PlanDocument& document, RunStore& store);

    [[nodiscard]] Picture* picture() const override;
    [[nodiscard]] TableView* table() const override { return m_table; }
    /// Now, or as soon as the history has it.
    void select(const std::string& id);

signals:
    /// The plan that a run ran, to be opened with `fix` on top.
    void planWanted(const meshplan::Plan& plan, const meshplan::Fix& fix);

protected:
    QString showPlan() override;

private:
    enum class FailedNode : std::uint8_t { Allowed, Excluded };

    [[nodiscard]] const Run* chosen() const;
    void showRuns();
    void showRun();
    void showDiagnosis(const Run& run);
    void reopen(const Fix& fix);
    void resume(FailedNode node);
    void importLog();
    void fineTune();

    RunStore& m_store;
    TableView* m_table;
    QPushButton* m_cancel;
    QPushButton* m_resume;
    QPushButton* m_resumeElsewhere;
    QPushButton* m_reopen;
    QCheckBox* m_calibrates;
    QLabel* m_trouble;
    IssueList* m_diagnosis;
    RunLog* m_log;
    RunResults* m_results;
    std::string m_chosen;
    std::string m_diagnosed;
    bool m_runsStale = true;
    LatestJob m_advising;
    LatestJob m_recommending;
};

} // namespace meshplan::ui
