#include "ui/pages/memorypage.h"

#include "model/layout/split.h"
#include "ui/parts/plot.h"
#include "ui/parts/strings.h"
#include "ui/parts/tableview.h"
#include "ui/parts/theme.h"
#include "ui/parts/widgets.h"

namespace meshplan::ui {

MemoryPage::MemoryPage(PlanDocument& document)
    : Page(document), m_plot(new Plot("memory plot")), m_parts(new TableView("memory parts", {"", "GiB"}, true)),
      m_help(plainLabel("memory help")) {
    for (int part = 0; const PartName& name : memoryPartNames) {
        auto* bars = new QCPBars(m_plot->xAxis, m_plot->yAxis);
        bars->setName(qs(name.label));
        bars->setBrush(seriesColor(part++));
        bars->setPen(Qt::NoPen);
        bars->setAntialiasedFill(false);
        bars->setStackingGap(0);
        bars->moveAbove(m_bars.empty() ? nullptr : m_bars.back());
        m_bars.push_back(bars);
    }
    m_plot->addGraph()->setLineStyle(QCPGraph::lsNone);
    m_plot->graph()->removeFromLegend();
    m_range = new QCPErrorBars(m_plot->xAxis, m_plot->yAxis);
    m_range->setDataPlottable(m_plot->graph());
    m_range->removeFromLegend();
    m_range->setSymbolGap(0);
    m_plot->xAxis->setTicker(wholeTicker());
    m_plot->xAxis->grid()->setVisible(false);
    m_plot->xAxis->setLabel(tr("Pipeline stage"));
    m_plot->yAxis->setLabel(tr("GiB on each GPU"));
    m_plot->explain = [this](QPointF place) { return explain(place); };

    connect(m_plot, &Plot::clickedAt, this, [this](QPointF place) { m_document.selectStage(qRound(place.x())); });
    connect(m_plot, &Plot::stepped, this, [this](int by) { m_document.selectStage(m_document.stage() + by); });
    connect(&document, &PlanDocument::stageSelected, this, &MemoryPage::refresh);
    connect(m_parts, &TableView::rowChosen, this, &MemoryPage::refresh);
    m_help->setAlignment(Qt::AlignTop);
    m_help->setFixedHeight(5 * fontMetrics().lineSpacing());
    setContent(splitter(Qt::Horizontal, m_plot, column({m_parts, m_help}, 0), 250));
}

Picture* MemoryPage::picture() const {
    return m_plot;
}

QString MemoryPage::showPlan() {
    const std::optional<Estimate>& estimate = m_document.verdict().estimate;
    if (!estimate)
        return noLayout();
    const int stages = int(estimate->stages.size());
    const auto series = [&](auto bytesOf) {
        QVector<double> values;
        for (const StageEstimate& stage : estimate->stages)
            values << bytesOf(stage) / gib;
        return values;
    };
    QVector<double> ranks(stages);
    std::ranges::iota(ranks, 0);
    for (size_t part = 0; part < m_bars.size(); ++part) {
        m_bars[part]->setData(ranks, series([&](const StageEstimate& stage) { return stage.bytes[part]; }), true);
        m_bars[part]->setWidth(stages < 3 ? 0.25 * stages : 0.72);
    }
    m_plot->graph()->setData(ranks, series([](const StageEstimate& stage) { return stage.totalBytes; }), true);
    m_range->setData(series([](const StageEstimate& stage) { return stage.totalBytes - stage.lowBytes; }),
                     series([](const StageEstimate& stage) { return stage.highBytes - stage.totalBytes; }));
    m_range->setPen(QApplication::palette().text().color());
    m_range->setWhiskerWidth(stages > 32 ? 0 : 9);
    m_plot->xAxis->setRange(-0.6, stages - 0.4);
    m_plot->yAxis->setRange(0, 1.09 * std::max(estimate->capacityBytes, estimate->fullest().highBytes) / gib);
    m_plot->clearItems();
    m_plot->addRule(m_plot->axisRect(), Qt::Horizontal, estimate->capacityBytes / gib,
                    qformat("{}: {:.1f} GiB", m_document.plan().gpu->name, estimate->capacityBytes / gib),
                    severityColor(Severity::Error));
    if (m_document.stage() >= 0 && stages > 1)
        m_plot->addBand(Qt::Horizontal, m_document.stage());
    m_plot->redraw();
    showParts(*estimate, m_document.stage() >= 0 ? m_document.stage() : estimate->fullestStage);
    return {};
}

void MemoryPage::showParts(const Estimate& estimate, int rank) {
    const StageEstimate& stage = estimate.stages[rank];
    Cells rows;
    for (int part = int(stage.bytes.size()) - 1; part >= 0; --part) // in the order of the stack
        rows.push_back({{.text = qs(memoryPartNames[part].label),
                         .swatch = seriesColor(part),
                         .tip = qs(memoryPartNames[part].help)},
                        numberCell(stage.bytes[part] / gib, 1, stage.totalBytes / gib)});
    rows.push_back({{.text = tr("Total"),
                     .tip = qformat("Between {:.1f} and {:.1f} GiB, as the whisker shows. One GPU holds {} parameters. "
                                    "Choose a part to see what shrinks it.",
                                    stage.lowBytes / gib, stage.highBytes / gib, abbreviated(stage.parameters))},
                    numberCell(stage.totalBytes / gib, 1)});
    m_help->setText(rows[m_parts->chosenRow() >= 0 ? m_parts->chosenRow() : rows.size() - 1][0].tip);
    m_parts->setRows(std::move(rows),
                     {qformat("Stage {}{}", rank,
                              rank == estimate.fullestStage && estimate.stages.size() > 1 ? ", the fullest" : ""),
                      "GiB"});
}

QString MemoryPage::explain(QPointF place) const {
    const std::optional<Estimate>& estimate = m_document.verdict().estimate;
    const int rank = qRound(place.x());
    if (!estimate || rank < 0 || rank >= std::ssize(estimate->stages) || place.y() < 0)
        return {};
    double top = 0;
    for (size_t part = 0; const double bytes : estimate->stages[rank].bytes) {
        const PartName& name = memoryPartNames[part++];
        top += bytes / gib;
        if (place.y() <= top)
            return qformat("Stage {}. {}: {:.1f} GiB\n{}", rank, name.label, bytes / gib, name.help);
    }
    return {};
}

} // namespace meshplan::ui
