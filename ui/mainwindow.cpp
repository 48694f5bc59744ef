#include "ui/mainwindow.h"

#include "model/advise/outlook.h"
#include "model/advise/recommend.h"
#include "model/catalog/catalog.h"
#include "ui/cluster/clusterpicker.h"
#include "ui/exports.h"
#include "ui/form/architecturedialog.h"
#include "ui/form/planform.h"
#include "ui/menus.h"
#include "ui/pages/comparepage.h"
#include "ui/pages/jobpage.h"
#include "ui/pages/layoutpage.h"
#include "ui/pages/memorypage.h"
#include "ui/pages/pipelinepage.h"
#include "ui/pages/runspage.h"
#include "ui/pages/searchpage.h"
#include "ui/parts/banner.h"
#include "ui/parts/desktop.h"
#include "ui/parts/issuelist.h"
#include "ui/parts/strings.h"
#include "ui/parts/widgets.h"
#include "ui/verdictstrip.h"

#include <QApplication>
#include <QDropEvent>
#include <QMimeData>
#include <QSettings>
#include <QStatusBar>
#include <QTabWidget>

#include <fmt/ranges.h>

namespace meshplan::ui {

namespace {

PlanDocument firstDocument() {
    const Recommendation first = recommend({{"model", "llama3-70b"}, {"gpu", "h100"}});
    return PlanDocument(first.plan, first.preset);
}

} // namespace

MainWindow::MainWindow(const Start& start)
    : m_document(firstDocument()), m_files(m_document, this), m_logins(this), m_runs(m_logins, this),
      m_form(new PlanForm(m_document)), m_clusters(new ClusterPicker(m_logins)), m_banner(new Banner),
      m_tabs(new QTabWidget), m_issues(new IssueList("issues")),
      m_submit(button("submit", tr("Submit"), this, [this] { submit({m_document.plan()}, false); })) {
    for (const QString& name :
         {tr("Memory"), tr("Layout"), tr("Pipeline"), tr("Search"), tr("Compare"), tr("Job"), tr("Runs")})
        m_tabs->addTab(new QWidget, name);
    m_tabs->setObjectName("pages");
    QWidget* answer =
        column({new VerdictStrip(m_document), m_banner, splitter(Qt::Vertical, m_tabs, m_issues, 112)}, 2);
    auto* halves = new QSplitter;
    halves->addWidget(m_form);
    halves->addWidget(answer);
    halves->setStretchFactor(1, 1);
    halves->setChildrenCollapsible(false);
    halves->setSizes({fontMetrics().horizontalAdvance('0') * 46, 900});
    halves->setContentsMargins(0, 0, 4, 0);
    m_center.reset(halves);
    setCentralWidget(halves);
    setAcceptDrops(true);
    statusBar()->setSizeGripEnabled(false);
    resize(1280, 720);
    restoreGeometry(QSettings().value("geometry").toByteArray());
    addMenusAndToolBar(*this,
                       {.document = m_document,
                        .files = m_files,
                        .clusters = *m_clusters,
                        .tabs = *m_tabs,
                        .submit = *m_submit,
                        .connections = m_connections,
                        .currentPage = [this]() -> Page& { return page(m_tabs->currentIndex()); },
                        .findBest = [this] { dynamic_cast<SearchPage&>(showPage(Search)).findBest(); },
                        .pinPlan = [this] { dynamic_cast<ComparePage&>(showPage(Compare)).pin(m_document.plan()); },
                        .editArchitecture = [this] { showArchitecture(); }});
    connectParts();

    Strings news = catalog().problems();
    news.insert(news.end(), presets().problems().begin(), presets().problems().end());
    news.push_back(start.notice.toStdString());
    if (start.plan.empty())
        m_files.recover();
    else
        m_files.open(start.plan);
    if (start.cluster.empty())
        m_clusters->restore();
    else
        m_clusters->choose(profilePath(start.cluster));
    if (const QString text = qformat("{}", fmt::join(news, "\n")).trimmed(); !text.isEmpty() && m_banner->isHidden())
        m_banner->tell(text, Severity::Warning);
    page(Memory);
    showTitle();
    m_tabs->setFocus();
}

void MainWindow::connectParts() {
    connect(&m_document, &PlanDocument::changed, &m_connections, [this] { showIssues(); });
    connect(&m_document, &PlanDocument::fixesFound, &m_connections, [this] { showIssues(); });
    connect(&m_document, &PlanDocument::changed, &m_connections, [this] { showSubmit(); });
    connect(m_form, &FieldForm::refusalChanged, &m_connections, [this] { showSubmit(); });
    connect(&m_document, &PlanDocument::changed, &m_connections, [this] { showTitle(); });
    connect(&m_files, &PlanFiles::pathChanged, this, &MainWindow::showTitle);
    connect(&m_document.undoStack(), &QUndoStack::cleanChanged, &m_connections,
            [this](bool clean) { setWindowModified(!clean); });
    connect(&m_document, &PlanDocument::notice, m_banner, &Banner::tell);
    connect(&m_runs, &RunStore::notice, m_banner, &Banner::tell);
    connect(m_clusters, &ClusterPicker::notice, m_banner, &Banner::tell);
    connect(m_clusters, &ClusterPicker::chosen, this, [this] {
        m_runs.calibrateFor(m_clusters->profile());
        takeSite(true);
    });
    connect(m_clusters, &ClusterPicker::measuringWanted, &m_runs, &RunStore::measure);
    connect(&m_runs, &RunStore::changed, this, [this] { takeSite(false); });
    connect(&m_runs, &RunStore::submitted, this,
            [this](const std::string& id) { dynamic_cast<RunsPage&>(showPage(Runs)).select(id); });
    connect(&m_runs, &RunStore::ended, this, [this](const Run& run) {
        if (run.state == JobState::Cancelled) // by the user, who knows
            return;
        notifyDesktop(qformat("{}: {}", run.state.word(), run.outcome()), qs(run.name));
        QApplication::alert(this);
    });
    connect(&m_runs, &RunStore::consentWanted, this,
            [this](const QString& question, const std::function<void()>& proceed) {
                if (confirm(this, question, tr("Continue from them")))
                    proceed();
            });
    connect(m_issues, &IssueList::fixChosen, this, &MainWindow::takeFix);
    connect(m_issues, &IssueList::fieldWanted, m_form, &FieldForm::reveal);
    connect(m_tabs, &QTabWidget::currentChanged, &m_connections, [this](int tab) {
        page(tab);
        m_issues->setVisible(tab != Runs);
    });
    connect(qApp, &QApplication::focusChanged, &m_connections, [this](QWidget*, QWidget* now) {
        statusBar()->showMessage(now != nullptr ? now->accessibleDescription() : QString());
    });
}

Page* MainWindow::makePage(Tab tab) {
    switch (tab) {
    case Memory: return new MemoryPage(m_document);
    case Layout: return new LayoutPage(m_document);
    case Pipeline: return new PipelinePage(m_document);
    case Compare: return new ComparePage(m_document);
    case Search: {
        auto* search = new SearchPage(m_document);
        connect(search, &SearchPage::trialWanted, this,
                [this](const std::vector<Plan>& plans) { submit(plans, true); });
        return search;
    }
    case Job: {
        auto* job = new JobPage(m_document);
        connect(job, &JobPage::exportWanted, this, [this] { exportJobFolder(this, m_document); });
        return job;
    }
    case Runs: break;
    }
    auto* runs = new RunsPage(m_document, m_runs);
    connect(runs, &RunsPage::planWanted, this, [this](const Plan& plan, const Fix& fix) {
        if (!m_files.start(plan))
            return;
        m_document.apply(fix);
        m_tabs->setCurrentIndex(Memory);
    });
    return runs;
}

Page& MainWindow::page(int tab) {
    QWidget* holder = m_tabs->widget(tab);
    if (holder->layout() == nullptr) {
        Page* made = makePage(Tab(tab));
        made->setObjectName(m_tabs->tabText(tab));
        fillWith(holder, made, 0);
        made->show();
    }
    return *holder->findChild<Page*>();
}

Page& MainWindow::showPage(Tab tab) {
    m_tabs->setCurrentIndex(tab);
    return page(tab);
}

ArchitectureDialog& MainWindow::showArchitecture() {
    auto* dialog = findChild<ArchitectureDialog*>();
    if (dialog == nullptr)
        dialog = new ArchitectureDialog(m_document, m_center.get());
    dialog->show();
    return *dialog;
}

void MainWindow::takeFix(const Fix& fix) {
    switch (fix.action) {
    case Fix::Action::SetKeys: m_document.apply(fix); break;
    case Fix::Action::Recommend: m_document.recommend(); break;
    case Fix::Action::NameModel: showArchitecture().reveal("hf_id"); break;
    }
}

void MainWindow::showIssues() {
    std::vector<Issue> issues = m_document.verdict().issues;
    const Plan& plan = m_document.plan();
    for (Issue& issue : issues)
        if (issue.rule == "weights-needed" && plan.architecture().hfId.empty())
            issue.fixes.insert(issue.fixes.begin(),
                               {.label = "Name the model on Hugging Face…", .action = Fix::Action::NameModel});
    // Picking a model changes nothing else, so the plan that suits it is offered instead.
    if (m_document.hasOutgrownPreset())
        issues.insert(issues.begin(),
                      {.severity = Severity::Note,
                       .message = "The other settings were made for another model, task, framework, GPU or precision.",
                       .fixes = {{.label = "Use the recommended plan", .action = Fix::Action::Recommend}}});
    m_issues->setIssues(issues, qformat("No problems: {} would start this plan, and it fits.", plan.target->name));
}

void MainWindow::showTitle() {
    setWindowTitle(qs(m_files.path().empty() ? m_document.plan().name() : m_files.path().filename().string())
                       .replace("[*]", "[*][*]") +
                   "[*] – meshplan");
}

void MainWindow::showSubmit() {
    QString obstacle = m_form->refusal();
    if (!m_document.verdict().valid)
        obstacle = tr("This job would not start. Fix its errors first.");
    if (m_runs.isSubmitting())
        obstacle = tr("A submission is under way.");
    m_submit->setEnabled(obstacle.isEmpty());
    QString promise = tr("Check the job against the cluster, upload it and queue it (Ctrl+Enter).");
    std::string ceiling;
    if (const Estimate* figures = m_document.verdict().ifStarting()) {
        const Outlook outlook(m_document.plan(), m_document.site(), *figures);
        promise += qs(" " + outlook.describe());
        ceiling = outlook.describeCeiling();
    }
    m_submit->setText(ceiling.empty() ? tr("Submit") : qformat("Submit, for {}", ceiling));
    m_submit->setToolTip(asRichText(obstacle.isEmpty() ? promise.trimmed() : obstacle));
}

void MainWindow::takeSite(bool always) {
    if (Site site = m_runs.siteOf(m_clusters->profile()); always || site.calibrations != m_document.site().calibrations)
        m_document.setSite(std::move(site));
    showSubmit();
}

void MainWindow::submit(const std::vector<Plan>& plans, bool trial) {
    if (!m_clusters->hasCluster())
        return m_banner->tell(tr("Choose a cluster first, or add one with New cluster in the list beside Submit."),
                              Severity::Warning);
    // Each would get a checkpoint folder of its own, so the cluster would not refuse the second.
    const Plan& plan = plans.front();
    if (const Run* twin = m_runs.liveTwinOf(plan, m_document.site().profile);
        twin != nullptr && !trial && !plan.isBenchmark() && plan.checkpointDir.empty())
        return m_banner->tell(qformat("This plan is already {} as {}. To train it twice, give it another tag.",
                                      twin->state.word(), twin->id),
                              Severity::Warning);
    const Verdict& verdict = m_document.verdict();
    if (!trial && verdict.estimate && verdict.overflows() &&
        !confirm(this, qformat("{}. {}", describeFit(*verdict.estimate), describeOdds(*verdict.estimate)),
                 tr("Submit anyway")))
        return;
    if (trial)
        m_runs.submitTrial(plans, m_document.site());
    else
        m_runs.submit(plan, m_document.site());
}

void MainWindow::closeEvent(QCloseEvent* event) {
    event->setAccepted(m_files.letGo());
    QSettings().setValue("geometry", saveGeometry());
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    if (event->mimeData()->urls().value(0).isLocalFile())
        event->acceptProposedAction();
}

void MainWindow::dropEvent(QDropEvent* event) {
    // Later, so that a question does not hold up the program that the file came from.
    QTimer::singleShot(
        0, this, [this, name = event->mimeData()->urls().value(0).toLocalFile()] { m_files.open(name.toStdString()); });
}

} // namespace meshplan::ui
