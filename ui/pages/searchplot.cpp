#include "ui/pages/searchplot.h"

#include "ui/parts/plot.h"
#include "ui/parts/strings.h"
#include "ui/parts/theme.h"

namespace meshplan::ui {

namespace {

using Points = std::vector<QPointF>;

void reset(Plot& plot, const QString& x, const QString& y, bool logarithmic) {
    plot.clearPlottables();
    plot.clearItems();
    plot.xAxis->setLabel(x);
    plot.yAxis->setLabel(y);
    plot.yAxis2->setVisible(logarithmic);
    for (QCPAxis* axis : {plot.xAxis, plot.yAxis}) {
        axis->setScaleType(logarithmic ? QCPAxis::stLogarithmic : QCPAxis::stLinear);
        axis->setTicker(logarithmic ? QSharedPointer<QCPAxisTickerLog>::create()
                                    : QSharedPointer<QCPAxisTicker>::create());
        axis->setNumberFormat("g");
        axis->setNumberPrecision(9);
    }
    if (const auto powers = plot.xAxis->ticker().dynamicCast<QCPAxisTickerLog>())
        powers->setLogBase(4);
    plot.showLegendAbove();
}

QCPGraph* addPoints(Plot& plot, const Points& points, const QString& name, const QCPScatterStyle& style,
                    QCPAxis* values = nullptr) {
    QCPGraph* graph = plot.addGraph(plot.xAxis, values);
    for (const QPointF& point : points)
        graph->addData(point.x(), point.y());
    graph->setName(name);
    graph->setLineStyle(QCPGraph::lsNone);
    graph->setScatterStyle(style);
    graph->setPen(QPen(style.pen().color(), 1));
    if (name.isEmpty() || points.empty())
        graph->removeFromLegend();
    return graph;
}

void finish(Plot& plot, const Points& points, int chosen, const Points& current) {
    const QColor ink = QApplication::palette().text().color();
    addPoints(plot, current, QObject::tr("Your plan"), {QCPScatterStyle::ssDiamond, ink, seriesColor(3), 13});
    addPoints(plot, chosen >= 0 ? Points{points[chosen]} : Points(), {}, {QCPScatterStyle::ssCircle, ink, 15});
    plot.rescaleAxes();
    for (QCPAxis* axis : {plot.xAxis, plot.yAxis})
        axis->scaleRange(1.2);
    plot.redraw();
}

} // namespace

Points plotFrontier(Plot& plot, const std::vector<Candidate>& results, int chosen, const PlanDocument& document) {
    reset(plot, QObject::tr("GiB on the fullest GPU"), "tok/s/GPU", false);
    Points points;
    for (const Candidate& result : results)
        points.emplace_back(result.peakBytes / gib, result.tokensPerGpuSecond);
    Points byMemory = points;
    std::ranges::sort(byMemory, {}, &QPointF::x);
    Points frontier;
    for (const QPointF& point : byMemory)
        if (frontier.empty() || point.y() > frontier.back().y())
            frontier.push_back(point);
    addPoints(plot, points, {}, {QCPScatterStyle::ssDisc, seriesColor(7), 6});
    addPoints(plot, frontier, QObject::tr("Frontier"), {QCPScatterStyle::ssDisc, seriesColor(0), 7})
        ->setLineStyle(QCPGraph::lsStepLeft);
    const Estimate* own = document.verdict().ifStarting();
    finish(plot, points, chosen,
           own != nullptr ? Points{{own->fullest().totalBytes / gib, own->tokensPerGpuSecond}} : Points());
    plot.xAxis->setRangeUpper(std::max(plot.xAxis->range().upper, 1.02 * document.plan().gpu->memoryGib));
    plot.addRule(plot.axisRect(), Qt::Vertical, document.plan().gpu->memoryGib, QObject::tr("capacity"),
                 severityColor(Severity::Error));
    return points;
}

Points plotScaling(Plot& plot, const std::vector<Candidate>& results, int chosen, const PlanDocument& document) {
    reset(plot, "GPUs", QObject::tr("Days"), true);
    Points days;
    Points hours;
    for (const Candidate& result : results) {
        const Throughput rate = throughput(result.plan, document.site(), result.stepSeconds);
        days.emplace_back(result.plan.gpus(), rate.days);
        hours.emplace_back(result.plan.gpus(), rate.gpuHours);
    }
    addPoints(plot, days, QObject::tr("Days"), {QCPScatterStyle::ssDisc, seriesColor(0), 7})
        ->setLineStyle(QCPGraph::lsLine);
    addPoints(plot, hours, QObject::tr("GPU-hours"), {QCPScatterStyle::ssSquare, seriesColor(2), 6}, plot.yAxis2)
        ->setLineStyle(QCPGraph::lsLine);
    const Estimate* own = document.verdict().ifStarting();
    finish(plot, days, chosen,
           own != nullptr ? Points{{double(document.plan().gpus()),
                                    throughput(document.plan(), document.site(), own->stepSeconds).days}}
                          : Points());
    plot.yAxis2->setLabel(QObject::tr("GPU-hours"));
    plot.yAxis2->setNumberFormat("g");
    plot.yAxis2->setNumberPrecision(9);
    plot.yAxis2->setRange(0, 1.15 * plot.yAxis2->range().upper);
    return days;
}

} // namespace meshplan::ui
