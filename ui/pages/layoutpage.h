#pragma once

#include "ui/pages/page.h"

class QComboBox;

namespace meshplan::ui {

class RankMap;

/// Which GPU does what, and which links its groups cross.
class LayoutPage : public Page {
    Q_OBJECT

public:
    explicit LayoutPage(PlanDocument& document);

    [[nodiscard]] Picture* picture() const override;
    [[nodiscard]] TableView* table() const override { return m_legend; }

protected:
    QString showPlan() override;

private:
    void showLegend(const Estimate& estimate);
    void describeCurrent();

    RankMap* m_map;
    QComboBox* m_coloring;
    TableView* m_legend;
    QLabel* m_details;
};

} // namespace meshplan::ui
