#include "ui/pages/layoutpage.h"

#include "model/layout/split.h"
#include "ui/pages/rankmap.h"
#include "ui/parts/strings.h"
#include "ui/parts/tableview.h"
#include "ui/parts/theme.h"
#include "ui/parts/widgets.h"

#include <QComboBox>

namespace meshplan::ui {

namespace {

// The picker's first entries; the groups follow in their own order.
enum Coloring : std::uint8_t { ByStage, ByMemory, ByFirstGroup };
constexpr std::array groupLabels{"Tensor", "Context", "Data", "Pipeline", "Expert", "Expert tensor", "Expert data"};

size_t groupCount(const Plan& plan) {
    return plan.architecture().experts > 0 ? groupNames.size() : size_t(Group::Ep);
}

} // namespace

LayoutPage::LayoutPage(PlanDocument& document)
    : Page(document), m_map(new RankMap), m_coloring(new QComboBox),
      m_legend(new TableView("groups", {tr("Group"), tr("Size"), tr("Link"), tr("GiB a step")}, true)),
      m_details(plainLabel("rank details")) {
    m_coloring->setObjectName("coloring");
    m_coloring->setAccessibleName(tr("Colouring"));
    m_coloring->addItems({tr("Colour by pipeline stage"), tr("Colour by memory")});
    for (const char* label : groupLabels)
        m_coloring->addItem(tr("Colour by %1 group").arg(QString(label).toLower()));
    m_details->setAlignment(Qt::AlignTop);
    m_details->setFixedHeight(3 * fontMetrics().lineSpacing() + 2);
    connect(m_coloring, &QComboBox::currentIndexChanged, this, &LayoutPage::refresh);
    connect(m_legend, &TableView::rowChosen, this, [this] {
        if (m_legend->chosenRow() >= 0)
            m_coloring->setCurrentIndex(ByFirstGroup + m_legend->chosenRow());
    });
    connect(m_map, &RankMap::currentChanged, this, &LayoutPage::describeCurrent);
    connect(m_map, &RankMap::chosen, this, [this](int rank) {
        m_document.selectStage(rank < 0 ? -1 : axisOf(m_document.plan(), Group::Pp).position(rank));
    });
    connect(&document, &PlanDocument::stageSelected, this, &LayoutPage::refresh);
    setContent(column({splitter(Qt::Horizontal, m_map, column({m_coloring, m_legend}, 1), 310), m_details}, 0));
}

Picture* LayoutPage::picture() const {
    return m_map;
}

QString LayoutPage::showPlan() {
    const Plan& plan = m_document.plan();
    const std::optional<Estimate>& estimate = m_document.verdict().estimate;
    if (!estimate)
        return noLayout();
    const int coloring = m_coloring->currentIndex();
    const Axis stages = axisOf(plan, Group::Pp);
    const int domainNodes = nvlinkRanks(plan, m_document.site()) / plan.ranksPerNode();
    RankMap::Content content{.ranks = plan.gpus(),
                             .ranksPerNode = plan.ranksPerNode(),
                             .nodesPerRack = domainNodes > 1 ? domainNodes : 0,
                             .peers = coloring >= ByFirstGroup ? axisOf(plan, Group(coloring - ByFirstGroup)) : stages,
                             .stages = stages,
                             .stage = m_document.stage()};
    std::vector<QRgb> colors;
    if (coloring == ByMemory) {
        for (const StageEstimate& stage : estimate->stages)
            colors.push_back((stage.totalBytes > estimate->capacityBytes
                                  ? seriesColor(4)
                                  : scaleColor(stage.totalBytes / estimate->capacityBytes))
                                 .rgb());
    } else {
        // Seven, so that groups which lie a power of two apart do not all look alike.
        for (int i = 0; i < (coloring == ByStage ? 8 : 7); ++i)
            colors.push_back(seriesColor(i).rgb());
    }
    content.color = [colors, axis = content.peers, byGroup = coloring >= ByFirstGroup](int rank) {
        return colors[unsigned(byGroup ? axis.groupIndex(rank) : axis.position(rank)) % unsigned(colors.size())];
    };
    m_map->setContent(std::move(content));
    showLegend(*estimate);
    describeCurrent();
    return {};
}

void LayoutPage::showLegend(const Estimate& estimate) {
    const Plan& plan = m_document.plan();
    const Topology topology(plan, m_document.site());
    const double most = std::ranges::max(estimate.sentBytes) / gib;
    Cells rows;
    for (size_t group = 0; group < groupCount(plan); ++group) {
        const Axis axis = axisOf(plan, Group(group));
        std::string link;
        if (axis.size > 1)
            link = reachNames[size_t(topology.reachOf(axis))];
        rows.push_back({{groupLabels[group]},
                        numberCell(axis.size),
                        {qs(link)},
                        numberCell(estimate.sentBytes[group] / gib, 1, most)});
        rows.back().back().tip = tr("What one GPU sends within this group in a step.");
    }
    m_legend->setRows(std::move(rows));
    const int group = m_coloring->currentIndex() - ByFirstGroup;
    m_legend->choose(std::cmp_less(group, groupCount(plan)) ? group : -1);
}

void LayoutPage::describeCurrent() {
    const Plan& plan = m_document.plan();
    const std::optional<Estimate>& estimate = m_document.verdict().estimate;
    const int rank = m_map->current();
    const int domain = nvlinkRanks(plan, m_document.site());
    Split split;
    if (rank < 0 || !estimate || !split.assign(plan)) {
        const bool memory = m_coloring->currentIndex() == ByMemory;
        return m_details->setText(
            qformat("Each row is a node{}. {}\nPoint at a GPU to light up its peers, click to select its stage, scroll "
                    "to zoom and drag to pan.",
                    domain > plan.ranksPerNode()
                        ? fmt::format(", and each frame the {} GPUs that share a rack's NVLink", domain)
                        : "",
                    memory ? "Blue is empty, yellow full, and red does not fit." : ""));
    }
    const auto position = [&](Group group) { return axisOf(plan, group).position(rank); };
    QStringList coordinates;
    for (size_t group = 0; group < groupCount(plan); ++group)
        coordinates << qformat("{} {}", groupNames[group], position(Group(group)));
    QStringList held;
    const int stage = position(Group::Pp);
    if (const int each = plan.architecture().experts / plan.ep; each > 0 && split.stage(stage).held[Moe] > 0)
        held << qformat("experts {}-{}", position(Group::Ep) * each, (position(Group::Ep) + 1) * each - 1);
    for (int index = 0; index < split.vp(); ++index)
        held << qs(describeChunk(split.chunk(stage, index)));
    m_details->setText(qformat("Rank {}, GPU {} of node {}: {}. It needs {:.1f} GiB.\nIt holds {}.", rank,
                               rank % plan.ranksPerNode(), rank / plan.ranksPerNode(),
                               coordinates.join(", ").toStdString(), estimate->stages[stage].totalBytes / gib,
                               held.join(" | ").toStdString()));
}

} // namespace meshplan::ui
