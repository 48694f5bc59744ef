#pragma once

#include "ui/pages/page.h"

class QPushButton;

namespace meshplan::ui {

/// The plan beside those that the user has pinned: their figures, and the settings in which they differ.
class ComparePage : public Page {
    Q_OBJECT

public:
    explicit ComparePage(PlanDocument& document);

    [[nodiscard]] TableView* table() const override { return m_table; }
    void pin(const Plan& plan);

protected:
    QString showPlan() override;

private:
    void pinFiles();
    [[nodiscard]] int chosenPin() const;

    TableView* m_table;
    QPushButton* m_use;
    QPushButton* m_unpin;
    std::vector<std::pair<QString, Plan>> m_pins;
    int m_pinned = 0;
};

} // namespace meshplan::ui
