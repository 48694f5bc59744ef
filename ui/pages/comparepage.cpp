#include "ui/pages/comparepage.h"

#include "model/base/errors.h"
#include "model/plan/fields.h"
#include "model/plan/planfile.h"
#include "ui/parts/strings.h"
#include "ui/parts/tableview.h"
#include "ui/parts/theme.h"
#include "ui/parts/widgets.h"

#include <QFileDialog>
#include <QHeaderView>

namespace meshplan::ui {

namespace {

/// One row for each figure, with a bar against the largest of its row.
Cells figureRows(const std::vector<const Plan*>& plans, const Site& site) {
    Cells rows{
        {{"Model"}}, {{"Verdict"}},   {{"tok/s/GPU"}}, {{"GiB on the fullest GPU"}}, {{"Seconds a step"}}, {{"MFU, %"}},
        {{"Days"}},  {{"GPU-hours"}}, {{"Cost"}}};
    for (const Plan* plan : plans) {
        const Verdict verdict = check(*plan, site);
        std::vector<Cell> cells{{qformat("{} on {} {}", plan->model->name(), plan->gpus(), plan->gpu->id)},
                                {.text = "Will not start", .ink = fitColor(Fit::No)}};
        if (const Estimate* figures = verdict.ifStarting()) {
            const Estimate& e = *figures;
            const Throughput rate = throughput(*plan, site, e.stepSeconds);
            cells.back() = {.text = qs(describeFit(e)), .ink = fitColor(e.fit)};
            cells.insert(cells.end(),
                         {numberCell(e.tokensPerGpuSecond), numberCell(e.fullest().totalBytes / gib, 1),
                          numberCell(e.stepSeconds, 2), numberCell(100 * rate.mfu, 1), numberCell(rate.days, 3),
                          numberCell(rate.gpuHours, 1), numberCell(rate.cost.value_or(0))});
        }
        cells.resize(rows.size());
        for (size_t i = 0; i < rows.size(); ++i)
            rows[i].push_back(cells[i]);
    }
    if (!site.profile.pricePerGpuHour)
        rows.pop_back();
    for (std::vector<Cell>& cells : rows) {
        const double largest = std::ranges::max_element(cells, {}, &Cell::number)->number.value_or(0);
        for (Cell& cell : cells)
            cell.bar = largest > 0 ? cell.number.value_or(0) / largest : 0;
    }
    return rows;
}

} // namespace

ComparePage::ComparePage(PlanDocument& document)
    : Page(document), m_table(new TableView("comparison", {}, false)),
      m_use(
          button("use pinned", tr("Go back to it"), this,
                 [this] { m_document.replace(m_pins.at(chosenPin()).second, m_pins.at(chosenPin()).first, nullptr); })),
      m_unpin(button("unpin", tr("Unpin it"), this, [this] {
          m_pins.erase(m_pins.begin() + chosenPin());
          refresh();
      })) {
    m_table->horizontalHeader()->setStretchLastSection(false);
    m_table->setSelectionBehavior(QAbstractItemView::SelectColumns);
    connect(m_table->selectionModel(), &QItemSelectionModel::currentColumnChanged, this, [this] {
        m_use->setEnabled(chosenPin() >= 0);
        m_unpin->setEnabled(chosenPin() >= 0);
    });
    QLabel* hint = plainLabel();
    hint->setText(tr("Pin a plan, change it, and see both. Choose a column to return to it."));
    hint->setForegroundRole(QPalette::PlaceholderText);
    setContent(column({row({button("pin", tr("Pin this plan"), this, [this] { pin(m_document.plan()); }),
                            button("pin files", tr("Pin files…"), this, &ComparePage::pinFiles), hint, m_use, m_unpin},
                           2),
                       m_table},
                      1));
}

int ComparePage::chosenPin() const {
    return m_table->currentIndex().column() - 2;
}

void ComparePage::pin(const Plan& plan) {
    m_pins.emplace_back(tr("Pin %1").arg(++m_pinned), plan);
    refresh();
}

void ComparePage::pinFiles() {
    for (const QString& name : QFileDialog::getOpenFileNames(this, tr("Pin plans"))) {
        try {
            m_pins.emplace_back(QFileInfo(name).fileName(), readPlan(name.toStdString()));
        } catch (const InputError& error) {
            emit m_document.notice(error.what(), Severity::Error);
        }
    }
    refresh();
}

QString ComparePage::showPlan() {
    QStringList headings{"", tr("This plan")};
    std::vector<const Plan*> plans{&m_document.plan()};
    for (const auto& [name, plan] : m_pins) {
        headings << name;
        plans.push_back(&plan);
    }
    Cells rows = figureRows(plans, m_document.site());
    for (const Field& field : planTable().fields()) {
        if (std::ranges::all_of(plans, [&](const Plan* plan) { return field.get(plan) == field.get(plans.front()); }))
            continue;
        auto& cells = rows.emplace_back(1, Cell{.text = qs(field.key), .tip = qs(field.help)});
        for (const Plan* plan : plans)
            cells.push_back({qs(plainText(planTable().effective(*plan, field.key)))});
    }
    m_table->setRows(std::move(rows), headings);
    m_use->setEnabled(chosenPin() >= 0);
    m_unpin->setEnabled(chosenPin() >= 0);
    return {};
}

} // namespace meshplan::ui
