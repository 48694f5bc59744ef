#include "ui/pages/searchpage.h"

#include "model/plan/fields.h"
#include "model/plan/planfile.h"
#include "ui/pages/searchplot.h"
#include "ui/parts/plot.h"
#include "ui/parts/strings.h"
#include "ui/parts/tableview.h"
#include "ui/parts/theme.h"
#include "ui/parts/widgets.h"

namespace meshplan::ui {

namespace {

constexpr int listed = 30;
constexpr size_t inTrial = 3;

void fillTable(TableView& table, const std::vector<Candidate>& results, const Site& site, bool scaling) {
    const bool experts = !results.empty() && results.front().plan.architecture().experts > 0;
    QStringList headings = scaling ? QStringList{"GPUs", "Days", "GPU-hours"} : QStringList();
    headings << "tok/s/GPU" << "GiB" << "TP" << "PP" << "VP" << "CP"
             << (experts ? QStringList{"EP", "ETP"} : QStringList()) << "MB" << "Also";
    const double fastest =
        results.empty() ? 0 : std::ranges::max_element(results, {}, &Candidate::tokensPerGpuSecond)->tokensPerGpuSecond;
    Cells rows;
    for (const Candidate& result : results) {
        const Plan& plan = result.plan;
        const Throughput rate = throughput(plan, site, result.stepSeconds);
        auto& cells = rows.emplace_back();
        if (scaling)
            cells = {numberCell(plan.gpus()), numberCell(rate.days, rate.days < 1 ? 3 : 1),
                     numberCell(rate.gpuHours, rate.gpuHours < 10 ? 1 : 0)};
        cells.push_back(numberCell(result.tokensPerGpuSecond, 0, fastest));
        cells.push_back(numberCell(result.peakBytes / gib, 1, plan.gpu->memoryGib));
        if (result.fit == Fit::Tight)
            cells.back().text.prepend("tight ");
        for (const int size : {plan.tp, plan.pp, plan.vp, plan.cp})
            cells.push_back(numberCell(size));
        if (experts)
            cells.insert(cells.end(), {numberCell(plan.ep), numberCell(plan.etp())});
        cells.insert(cells.end(), {numberCell(plan.microBatch), {qs(describeExtras(plan))}});
    }
    table.setRows(std::move(rows), headings);
}

} // namespace

SearchPage::SearchPage(PlanDocument& document)
    : Page(document), m_mode(new QComboBox), m_pins(new QLineEdit),
      m_stop(button("stop search", tr("Stop"), this,
                    [this] {
                        m_job.cancel();
                        m_stop->setEnabled(false);
                        m_status->setText(tr("Stopped. Find best starts again."));
                    })),
      m_trial(button("trial", tr("Benchmark the top %1").arg(inTrial), this,
                     [this] {
                         std::vector<Plan> plans;
                         std::ranges::transform(std::span(m_results).first(std::min(inTrial, m_results.size())),
                                                std::back_inserter(plans), &Candidate::plan);
                         emit trialWanted(plans);
                     })),
      m_apply(button("apply", tr("Apply"), this, &SearchPage::applyChosen)), m_status(plainLabel("search status")),
      m_table(new TableView("results", {}, false)), m_plot(new Plot("search plot")) {
    m_mode->setObjectName("search mode");
    m_mode->setAccessibleName(tr("What to search"));
    m_mode->addItems({tr("Layouts on these GPUs"), tr("The best at each GPU count")});
    m_pins->setObjectName("pins");
    m_pins->setAccessibleName(tr("Pins"));
    m_pins->setPlaceholderText(tr("Pin or bound settings: tp<=4 pp=2,4 fsdp=false"));
    m_trial->setToolTip(tr("Submit them as short benchmarks, and see which is really the fastest."));
    m_table->allowSorting();
    m_status->setFixedHeight(2 * fontMetrics().lineSpacing() + 2);
    m_plot->explain = [this](QPointF place) {
        const int index = nearestTo(place);
        return index < 0 ? QString()
                         : qs(describeChanges(planTable().changes(m_results[index].plan, m_document.plan())));
    };
    connect(m_mode, &QComboBox::currentIndexChanged, this, &SearchPage::refresh);
    connect(m_pins, &QLineEdit::textEdited, this, &SearchPage::refresh);
    connect(m_table, &TableView::rowChosen, this, &SearchPage::showChosen);
    connect(m_table, &QTableView::activated, this, &SearchPage::applyChosen);
    connect(m_plot, &Plot::clickedAt, this, [this](QPointF place) { m_table->choose(nearestTo(place)); });
    connect(&m_job, &LatestJob::failed, this, [this](const QString& message) {
        showResults({});
        m_status->setText(message);
    });
    setContent(column({row({m_mode, m_pins, m_stop, m_trial}, 1), splitter(Qt::Horizontal, m_table, m_plot, 360),
                       row({m_status, m_apply}, 0)},
                      1));
}

Picture* SearchPage::picture() const {
    return m_plot;
}

void SearchPage::findBest() {
    m_mode->setCurrentIndex(0);
    refresh();
    m_table->setFocus();
}

QString SearchPage::showPlan() {
    setBusy(true);
    m_status->setText(tr("Searching…"));
    const bool scaling = m_mode->currentIndex() == 1;
    const QString pins = m_pins->text()
                             .replace(QRegularExpression(R"(\s*([<>]?=|\.\.|,(?!\s*[a-z_]+\s*[<>]?=))\s*)"), "\\1")
                             .replace(QRegularExpression(",(?=\\s*[a-z_]+[<>]?=)"), " ");
    m_job.start(
        [plan = m_document.plan(), site = m_document.site(), pins = pins.toStdString(),
         scaling](const std::stop_token& stop) {
            SearchOptions options{.top = listed, .stop = stop};
            for (const std::string& pin : words(pins, " ;"))
                options.pins.add(pin);
            return scaling ? searchScaling(plan, site, options) : search(plan, site, options);
        },
        [this, scaling](SearchResult result) {
            m_scaling = scaling;
            showResults(std::move(result));
        });
    return {};
}

void SearchPage::hideEvent(QHideEvent* /*event*/) {
    if (m_current)
        return;
    m_job.cancel();
    refresh();
}

void SearchPage::setBusy(bool busy) {
    m_current = !busy;
    m_stop->setEnabled(busy);
    m_trial->setEnabled(!busy && !m_scaling && m_results.size() > 1);
    m_apply->setEnabled(!busy && m_table->chosenRow() >= 0);
}

void SearchPage::showResults(SearchResult result) {
    const std::string tie = result.describeTie();
    m_results = std::move(result.best);
    m_summary = qs(counted(result.estimated, "layout") + " estimated in full.");
    if (m_results.empty() && !result.obstacle.empty())
        m_summary = qformat("No layout would start. {}", result.obstacle);
    else if (m_results.empty())
        m_summary = m_scaling ? tr("Nothing fits on up to 16,384 GPUs.")
                              : tr("No layout fits. Mend any error below, loosen the pins, or see how many GPUs it "
                                   "takes with the other kind of search.");
    else if (m_scaling)
        m_summary = qformat("It fits on {} at the fewest, and takes the fewest GPU-hours on {}.",
                            counted(m_results.front().plan.gpus(), "GPU"),
                            std::ranges::max_element(m_results, {}, &Candidate::tokensPerGpuSecond)->plan.gpus());
    else if (!tie.empty())
        m_summary = qs(tie);
    m_current = false;
    fillTable(*m_table, m_results, m_document.site(), m_scaling);
    if (m_table->chosenRow() < 0 && !m_results.empty())
        m_table->choose(0);
    setBusy(false);
    showChosen();
}

void SearchPage::showChosen() {
    if (!m_current)
        return;
    const int chosen = m_table->chosenRow();
    m_points = m_scaling ? plotScaling(*m_plot, m_results, chosen, m_document)
                         : plotFrontier(*m_plot, m_results, chosen, m_document);
    Json changes = Json::object();
    if (chosen >= 0) {
        changes = planTable().changes(m_results[chosen].plan, m_document.plan());
        changes.update(trainingChanges(m_document.plan(), m_results[chosen].plan));
    }
    m_apply->setEnabled(!changes.empty());
    if (changes.empty())
        return m_status->setText(m_summary + (chosen < 0 ? "" : tr(" The chosen one is your plan.")));
    const Estimate* own = m_document.verdict().ifStarting();
    const std::string gain =
        own != nullptr ? fmt::format(" ({:+.1f} % tok/s/GPU)",
                                     100 * (m_results[chosen].tokensPerGpuSecond / own->tokensPerGpuSecond - 1))
                       : "";
    m_status->setText(m_summary + qformat(" Against your plan{}: {}.", gain, describeChanges(changes)));
}

void SearchPage::applyChosen() {
    if (m_current && m_table->chosenRow() >= 0)
        m_document.apply({.set = planTable().changes(m_results[m_table->chosenRow()].plan, m_document.plan())});
}

int SearchPage::nearestTo(QPointF place) const {
    const auto distance = [&](QPointF point) {
        return std::hypot(m_plot->xAxis->coordToPixel(point.x()) - m_plot->xAxis->coordToPixel(place.x()),
                          m_plot->yAxis->coordToPixel(point.y()) - m_plot->yAxis->coordToPixel(place.y()));
    };
    const auto nearest = std::ranges::min_element(m_points, {}, distance);
    return nearest != m_points.end() && distance(*nearest) < 14 ? int(nearest - m_points.begin()) : -1;
}

} // namespace meshplan::ui
