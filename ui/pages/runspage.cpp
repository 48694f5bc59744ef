#include "ui/pages/runspage.h"

#include "model/advise/recommend.h"
#include "model/base/errors.h"
#include "model/runs/resume.h"
#include "ui/pages/runlog.h"
#include "ui/pages/runresults.h"
#include "ui/parts/issuelist.h"
#include "ui/parts/strings.h"
#include "ui/parts/tableview.h"
#include "ui/parts/theme.h"
#include "ui/parts/widgets.h"

#include <QCheckBox>
#include <QDateTime>
#include <QFileDialog>

namespace meshplan::ui {

namespace {

QColor inkOf(const Run& run) {
    if (run.state == JobState::Completed)
        return run.finished ? fitColor(Fit::Yes) : QColor();
    if (!run.isOver() || run.state == JobState::Cancelled || run.state == JobState::Imported)
        return {};
    return fitColor(Fit::No);
}

std::vector<Cell> cellsOf(const Run& run, bool winner) {
    const auto seconds = [](double value) { return value > 0 ? numberCell(value, 2) : Cell{.number = 0}; };
    const std::string jobs = run.jobs.empty()
                                 ? ""
                                 : fmt::format("{}{}", run.jobs.front().id,
                                               run.jobs.size() > 1 ? fmt::format(" +{}", run.jobs.size() - 1) : "");
    return {
        {.text = qs(run.name), .tip = qformat("{}\n{}\n{}", run.name, run.id, run.folder)},
        {qs(run.cluster)},
        {qs(jobs)},
        {.text = qs(run.state.word()), .ink = inkOf(run)},
        seconds(run.measuredSeconds),
        seconds(run.estimatedSeconds),
        {qs((winner ? "the fastest of its trial; " : "") + run.outcome() + (run.calibrates ? "; calibrates" : ""))}};
}

} // namespace

RunsPage::RunsPage(PlanDocument& document, RunStore& store)
    : Page(document), m_store(store),
      m_table(new TableView(
          "runs", {tr("Run"), tr("Cluster"), tr("Job"), tr("State"), tr("s a step"), tr("Estimated"), tr("Outcome")},
          false)),
      m_cancel(button("cancel run", tr("Cancel the run"), this,
                      [this] {
                          const Run run = *chosen();
                          if (confirm(this,
                                      qformat("Cancel {} and its {}?", run.name, counted(std::ssize(run.jobs), "job")),
                                      tr("Cancel the run")))
                              m_store.cancel(run);
                      })),
      m_resume(button("resume", tr("Resume"), this, [this] { resume(FailedNode::Allowed); })),
      m_resumeElsewhere(button("resume elsewhere", {}, this, [this] { resume(FailedNode::Excluded); })),
      m_reopen(button("reopen", tr("Open its plan"), this, [this] { reopen({.set = Json::object()}); })),
      m_calibrates(new QCheckBox(tr("Calibrates estimates"))), m_trouble(plainLabel("trouble")),
      m_diagnosis(new IssueList("diagnosis")), m_log(new RunLog(store.logins())), m_results(new RunResults(store)) {
    m_resume->setToolTip(tr("Queue this run again, to continue from its last checkpoint."));
    m_calibrates->setObjectName("calibrates");
    m_calibrates->setToolTip(tr("Scale this cluster's step-time estimates by what this run measured."));
    m_diagnosis->setFixedHeight(6 * fontMetrics().lineSpacing());
    QPushButton* import = button("import log", tr("Import a log…"), this, &RunsPage::importLog);
    import->setToolTip(
        tr("The log of an earlier job of the open plan, on the chosen cluster, calibrates that cluster's estimates."));
    QPushButton* refresh = button("refresh", tr("Refresh"), this, [this] {
        m_store.refreshNow();
        m_log->fetch(true);
    });
    connect(m_calibrates, &QCheckBox::clicked, this, [this](bool on) {
        m_store.write(
            [id = m_chosen, on](History& history) { history.change(id, [on](Run& run) { run.calibrates = on; }); });
    });
    connect(m_table, &TableView::rowChosen, this, [this] {
        if (m_table->chosenRow() >= 0)
            m_chosen = m_store.runs().at(m_table->chosenRow()).id;
        showRun();
    });
    connect(m_diagnosis, &IssueList::fixChosen, this, &RunsPage::reopen);
    connect(m_results, &RunResults::fineTuningWanted, this, &RunsPage::fineTune);
    connect(&m_recommending, &LatestJob::failed, this,
            [this](const QString& message) { emit m_document.notice(message, Severity::Error); });
    connect(&store, &RunStore::changed, this, [this] { select(m_chosen); });
    auto* halves = splitter(Qt::Vertical, m_table, column({m_results, m_diagnosis, m_log}, 2), 0);
    halves->setStretchFactor(1, 2);
    halves->setSizes({150, 350});
    setContent(
        column({row({refresh, m_cancel, m_resume, m_resumeElsewhere, m_reopen, m_calibrates, nullptr, import}, 6),
                m_trouble, halves},
               2));
}

Picture* RunsPage::picture() const {
    return m_log->picture();
}

void RunsPage::select(const std::string& id) {
    m_chosen = id;
    m_runsStale = true;
    refresh();
}

const Run* RunsPage::chosen() const {
    const auto run = std::ranges::find(m_store.runs(), m_chosen, &Run::id);
    return run == m_store.runs().end() ? nullptr : &*run;
}

QString RunsPage::showPlan() {
    if (std::exchange(m_runsStale, false))
        showRuns();
    return {};
}

void RunsPage::showRuns() {
    const std::vector<Run>& runs = m_store.runs();
    const auto winners = trialWinners(runs);
    Cells rows;
    for (const Run& run : runs)
        rows.push_back(cellsOf(run, winners.contains(run.trial) && winners.at(run.trial) == run.id));
    m_table->setRows(std::move(rows));
    if (m_chosen.empty() && !runs.empty())
        m_chosen = runs.front().id;
    m_table->choose(chosen() != nullptr ? int(chosen() - runs.data()) : -1);
    m_trouble->setText(m_store.trouble() + tr(" Refresh logs in again."));
    m_trouble->setVisible(!m_store.trouble().isEmpty());
    setTextColor(m_trouble, severityColor(Severity::Warning));
    showRun();
}

void RunsPage::showRun() {
    const Run* run = chosen();
    m_cancel->setEnabled(run != nullptr && (!run->isOver() || run->state == JobState::Unknown));
    m_resume->setEnabled(run != nullptr && !m_store.isSubmitting() && isResumable(*run));
    const std::string node = run == nullptr ? "" : run->diagnosis.node;
    m_resumeElsewhere->setVisible(m_resume->isEnabled() && !node.empty());
    m_resumeElsewhere->setText(qformat("Resume without {}", node));
    m_results->showRun(run);
    m_reopen->setEnabled(run != nullptr);
    m_calibrates->setEnabled(run != nullptr && run->canCalibrate);
    m_calibrates->setChecked(run != nullptr && run->calibrates);
    m_diagnosis->setVisible(run != nullptr && (!run->diagnosis.isEmpty() || run->state == JobState::NotSubmitted));
    if (run == nullptr)
        return;
    m_log->follow(*run);
    if (const std::string key = run->id + run->state.word() + run->diagnosis.cause + run->diagnosis.line;
        std::exchange(m_diagnosed, key) != key)
        showDiagnosis(*run);
}

void RunsPage::showDiagnosis(const Run& run) {
    std::vector<Issue> issues{{.message = run.diagnosis.isEmpty() ? run.reason : failureOf(run).message}};
    if (!run.diagnosis.line.empty()) // in a row of its own, since a long line would push the fixes out of sight
        issues.push_back({.severity = Severity::Note, .message = "The log says: " + run.diagnosis.line});
    m_diagnosis->setIssues(issues);
    m_advising.start([run](const std::stop_token& stop) { return fixesForRun(run, stop); },
                     [this, issues](std::vector<Fix> fixes) {
                         std::vector<Issue> fixable = issues;
                         fixable.front().fixes = std::move(fixes);
                         m_diagnosis->setIssues(fixable);
                     });
}

void RunsPage::reopen(const Fix& fix) {
    try {
        emit planWanted(chosen()->plan(), fix);
    } catch (const Failure& error) {
        emit m_document.notice(error.what(), Severity::Error);
    }
}

void RunsPage::resume(FailedNode node) {
    const Run run = *chosen();
    try {
        // The chosen cluster's profile is the one in sight, which the user may have fixed since the failure.
        Profile profile = m_document.site().profile;
        if (!leadsTo(profile, run))
            profile = profileToResume(run);
        if (node == FailedNode::Excluded)
            profile.excludeNodes = nodesToExclude(run, profile);
        m_store.resume(run, profile);
    } catch (const Failure& error) {
        emit m_document.notice(error.what(), Severity::Error);
    }
}

void RunsPage::fineTune() {
    m_recommending.start([run = *chosen(), site = m_document.site()](
                             const std::stop_token& stop) { return recommend(keysToFineTune(run), site, stop); },
                         [this](const Recommendation& found) {
                             emit planWanted(found.plan, {.set = Json::object()});
                             emit m_document.notice(tr("This plan starts from the run's weights. Name your examples "
                                                       "under Data, or it is only a benchmark."),
                                                    Severity::Note);
                         });
}

void RunsPage::importLog() {
    const Profile profile = m_document.site().profile;
    if (profile.host.empty() && profile.transport != TransportKind::Local)
        return emit m_document.notice(tr("Choose the cluster that the log is from first."), Severity::Warning);
    const QString name = QFileDialog::getOpenFileName(this, tr("Import a log of the open plan"));
    if (name.isEmpty())
        return;
    m_chosen.clear();
    m_store.write([profile, plan = m_document.plan(), name](History& history) {
        meshplan::importLog(history, profile, plan, name.toStdString());
    });
}

} // namespace meshplan::ui
