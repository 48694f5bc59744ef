#pragma once

#include "ui/pages/page.h"

class QCPBars;
class QCPErrorBars;

namespace meshplan::ui {

class Plot;

/// Memory on one GPU of each pipeline stage, by kind, against the GPU's capacity.
class MemoryPage : public Page {
    Q_OBJECT

public:
    explicit MemoryPage(PlanDocument& document);

    [[nodiscard]] Picture* picture() const override;
    [[nodiscard]] TableView* table() const override { return m_parts; }

protected:
    QString showPlan() override;

private:
    void showParts(const Estimate& estimate, int rank);
    [[nodiscard]] QString explain(QPointF place) const;

    Plot* m_plot;
    TableView* m_parts;
    QLabel* m_help;
    std::vector<QCPBars*> m_bars;
    QCPErrorBars* m_range;
};

} // namespace meshplan::ui
