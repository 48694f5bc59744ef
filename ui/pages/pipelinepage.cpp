#include "ui/pages/pipelinepage.h"

#include "ui/parts/plot.h"
#include "ui/parts/strings.h"
#include "ui/parts/tableview.h"
#include "ui/parts/theme.h"
#include "ui/parts/widgets.h"

namespace meshplan::ui {

namespace {

constexpr int mostPasses = 6000; ///< more would be narrower than a pixel

} // namespace

/// Draws the passes that are in sight, each with its microbatch where there is room.
class PipelinePage::Passes : public QCPLayerable {
public:
    Passes(Plot* plot, const Timeline& timeline) : QCPLayerable(plot), m_timeline(timeline) {}

protected:
    [[nodiscard]] QRect clipRect() const override { return mParentPlot->axisRect()->rect(); }
    void applyDefaultAntialiasingHint(QCPPainter* painter) const override { painter->setAntialiasing(false); }

    void draw(QCPPainter* painter) override {
        const QCPAxis& time = *mParentPlot->xAxis;
        // Forward is blue and backward orange; the chunks of a stage take turns in two shades.
        const std::array colors{seriesColor(4), seriesColor(3), seriesColor(0), seriesColor(1)};
        const int digit = painter->fontMetrics().horizontalAdvance('0');
        const int tall = painter->fontMetrics().height();
        int captions = 400;
        for (int rank = 0; rank < std::ssize(m_timeline.stages); ++rank) {
            const int top = qRound(mParentPlot->yAxis->coordToPixel(rank - 0.44));
            const int height = std::max(1, qRound(mParentPlot->yAxis->coordToPixel(rank + 0.44)) - top);
            for (const Timeline::Span& span : m_timeline.stages[rank]) {
                if (span.end < time.range().lower || span.start > time.range().upper)
                    continue;
                const int left = qRound(time.coordToPixel(std::max(span.start, time.range().lower)));
                const int width = qRound(time.coordToPixel(std::min(span.end, time.range().upper))) - left;
                const QRect box(left, top, width > 4 ? width - 1 : width, height);
                const QColor& color = colors[(span.pass.forward ? 2 : 0) + span.pass.chunk % 2];
                painter->fillRect(box, color);
                if (height >= tall && width > 2 * digit + 2 && captions-- > 0) {
                    painter->setPen(inkOn(color));
                    painter->drawText(box, Qt::AlignCenter, QString::number(span.pass.microbatch));
                }
            }
        }
    }

private:
    const Timeline& m_timeline;
};

PipelinePage::PipelinePage(PlanDocument& document)
    : Page(document), m_plot(new Plot("pipeline plot")),
      m_parts(new TableView("time parts", {tr("A step goes to"), "%"}, true)),
      m_caption(plainLabel("pipeline caption")), m_whole(new QCheckBox(tr("All microbatches"))) {
    m_whole->setObjectName("whole step");
    m_whole->setToolTip(tr("Otherwise the steady middle of a long step is left out."));
    connect(m_whole, &QCheckBox::clicked, this, &PipelinePage::refresh);
    new Passes(m_plot, m_timeline);
    m_plot->yAxis->setTicker(wholeTicker());
    m_plot->yAxis->setRangeReversed(true);
    m_plot->yAxis->grid()->setVisible(false);
    m_plot->yAxis->setLabel(tr("Pipeline stage"));
    m_plot->setInteractions(QCP::iRangeDrag | QCP::iRangeZoom);
    m_plot->axisRect()->setRangeDrag(Qt::Horizontal);
    m_plot->axisRect()->setRangeZoom(Qt::Horizontal);
    m_plot->explain = [this](QPointF place) { return explain(place); };
    connect(m_plot->xAxis, qOverload<const QCPRange&>(&QCPAxis::rangeChanged), this, [this](const QCPRange& range) {
        m_plot->xAxis->setRange(range.bounded(0, std::max(1e-9, m_timeline.seconds)));
    });
    connect(m_plot, &Plot::clickedAt, this, [this](QPointF place) { m_document.selectStage(qRound(place.y())); });
    connect(m_plot, &Plot::stepped, this, [this](int by) { m_document.selectStage(m_document.stage() + by); });
    connect(&document, &PlanDocument::stageSelected, this, [this] { isVisible() ? showStage() : refresh(); });
    m_caption->setAlignment(Qt::AlignTop);
    m_caption->setFixedHeight(2 * fontMetrics().lineSpacing() + 2);
    setContent(column({splitter(Qt::Horizontal, m_plot, m_parts, 250), row({m_caption, m_whole}, 0)}, 0));
}

Picture* PipelinePage::picture() const {
    return m_plot;
}

QString PipelinePage::showPlan() {
    const Plan& plan = m_document.plan();
    const std::optional<Estimate>& estimate = m_document.verdict().estimate;
    if (!estimate || !m_split.assign(plan))
        return noLayout();
    m_timeline = playSchedule(
        plan, m_document.site(),
        m_whole->isChecked() ? mostPasses : std::min(mostPasses, plan.pp * std::max(64, 6 * plan.pp * plan.vp)));
    if (m_timeline.stages.empty())
        return tr(
            "This schedule cannot be played: its stages would wait for each other, or it has too many passes to draw.");
    const bool cut = m_timeline.microbatches < plan.microbatches();
    m_plot->xAxis->setLabel(
        qformat("Seconds{}. Forward is blue, backward orange; gaps are bubbles.",
                cut ? fmt::format(" for {} of {} microbatches", m_timeline.microbatches, plan.microbatches()) : ""));
    m_plot->xAxis->setRange(0, m_timeline.seconds);
    m_plot->yAxis->setRange(-0.55, plan.pp - 0.45);
    showStage();
    showParts(*estimate);
    return {};
}

void PipelinePage::showStage() {
    if (m_timeline.stages.empty() || !m_document.verdict().estimate)
        return;
    const int rank = std::max(0, m_document.stage());
    m_plot->clearItems();
    if (m_document.stage() >= 0)
        m_plot->addBand(Qt::Vertical, rank);
    m_plot->redraw();
    QStringList chunks;
    for (int index = 0; index < m_split.vp(); ++index)
        chunks << qs(describeChunk(m_split.chunk(rank, index)));
    m_caption->setText(
        tr("Stage %1 holds %2. Choose another stage, or scroll to zoom.").arg(rank).arg(chunks.join(" | ")));
}

void PipelinePage::showParts(const Estimate& estimate) {
    Cells rows;
    for (size_t part = 0; part < timePartNames.size(); ++part)
        if (const double percent = 100 * estimate.seconds[part] / estimate.stepSeconds; percent >= 0.05)
            rows.push_back(
                {{.text = qs(timePartNames[part].label),
                  .tip = qformat("{}. {}", describeDuration(estimate.seconds[part]), timePartNames[part].help)},
                 numberCell(percent, 1, 100)});
    std::ranges::sort(rows, std::greater(), [](const auto& cells) { return cells[1].number; });
    m_parts->setRows(std::move(rows));
}

QString PipelinePage::explain(QPointF place) const {
    const int rank = qRound(place.y());
    if (rank < 0 || rank >= std::ssize(m_timeline.stages) || place.x() < 0)
        return {};
    const auto& spans = m_timeline.stages[rank];
    const auto span = std::ranges::lower_bound(spans, place.x(), {}, &Timeline::Span::end);
    if (span == spans.end() || span->start > place.x()) {
        const double idle = (span == spans.end() ? m_timeline.seconds : span->start) -
                            (span == spans.begin() ? 0 : std::prev(span)->end);
        return qformat("Stage {} is idle for {}.", rank, describeDuration(idle));
    }
    return qformat("Stage {}: microbatch {} goes {} through {}, in {}.", rank, span->pass.microbatch,
                   span->pass.forward ? "forward" : "backward", describeChunk(m_split.chunk(rank, span->pass.chunk)),
                   describeDuration(span->end - span->start));
}

} // namespace meshplan::ui
