#pragma once

#include "model/estimate/timeline.h"
#include "model/layout/split.h"
#include "ui/pages/page.h"

class QCheckBox;

namespace meshplan::ui {

class Plot;

/// The schedule as a timeline for each stage, and where a step's time goes.
class PipelinePage : public Page {
    Q_OBJECT

public:
    explicit PipelinePage(PlanDocument& document);

    [[nodiscard]] Picture* picture() const override;
    [[nodiscard]] TableView* table() const override { return m_parts; }

protected:
    QString showPlan() override;

private:
    class Passes;

    void showStage();
    void showParts(const Estimate& estimate);
    [[nodiscard]] QString explain(QPointF place) const;

    Plot* m_plot;
    TableView* m_parts;
    QLabel* m_caption;
    QCheckBox* m_whole;
    Timeline m_timeline;
    Split m_split;
};

} // namespace meshplan::ui
