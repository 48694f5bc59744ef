#pragma once

#include "model/search/search.h"
#include "ui/pages/page.h"

class QComboBox;
class QLineEdit;
class QPushButton;

namespace meshplan::ui {

class Plot;

/// The best layouts for the plan, or the best at each GPU count. It searches again after each edit.
class SearchPage : public Page {
    Q_OBJECT

public:
    explicit SearchPage(PlanDocument& document);

    [[nodiscard]] Picture* picture() const override;
    [[nodiscard]] TableView* table() const override { return m_table; }
    void findBest();

signals:
    void trialWanted(const std::vector<meshplan::Plan>& plans);

protected:
    QString showPlan() override;
    void hideEvent(QHideEvent* event) override;

private:
    void setBusy(bool busy);
    void showResults(SearchResult result);
    void showChosen();
    void applyChosen();
    [[nodiscard]] int nearestTo(QPointF place) const;

    QComboBox* m_mode;
    QLineEdit* m_pins;
    QPushButton* m_stop;
    QPushButton* m_trial;
    QPushButton* m_apply;
    QLabel* m_status;
    TableView* m_table;
    Plot* m_plot;
    std::vector<Candidate> m_results;
    std::vector<QPointF> m_points;
    bool m_scaling = false;
    bool m_current = false; ///< the results are for the plan as it is
    QString m_summary;
    LatestJob m_job;
};

} // namespace meshplan::ui
