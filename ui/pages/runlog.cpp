#include "ui/pages/runlog.h"

#include "model/runs/tracker.h"
#include "ui/parts/plot.h"
#include "ui/parts/strings.h"
#include "ui/parts/theme.h"
#include "ui/parts/widgets.h"

#include <QCheckBox>
#include <QComboBox>
#include <QPlainTextEdit>
#include <QRegularExpression>
#include <QScrollBar>

#include <atomic>

namespace meshplan::ui {

namespace {

constexpr long long plottedBytes = 4 << 20;
constexpr size_t shownBytes = 48 << 10; ///< of one piece; more would not be laid out within a frame
constexpr size_t plottedSteps = 1000;

} // namespace

struct RunLog::Reading {
    std::string path;
    std::atomic<bool> isAbandoned = false; ///< the user has moved on to another log
                                           // The window's thread has these, and the login's thread the rest.
    bool busy = false;
    bool paused = false;
    long long offset = -1;
    Progress progress;
};

RunLog::RunLog(Logins& logins)
    : m_logins(logins), m_job(new QComboBox), m_fromStart(new QCheckBox(tr("Show its start"))), m_text(codeView("log")),
      m_plot(new Plot("run plot")) {
    m_job->setObjectName("log job");
    m_job->setAccessibleName(tr("Job"));
    m_job->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    m_text->setMaximumBlockCount(5000);
    m_text->setPlaceholderText(tr("The log of the chosen run appears here."));
    auto* margins = new QCPMarginGroup(m_plot);
    m_plot->plotLayout()->setRowSpacing(0);
    for (int index = 0; const char* label : {"s a step", "Loss", "GiB"}) {
        QCPAxisRect* area = index == 0 ? m_plot->axisRect() : new QCPAxisRect(m_plot);
        if (index > 0)
            m_plot->plotLayout()->addElement(index, 0, area);
        area->setMarginGroup(QCP::msLeft, margins);
        area->setMinimumMargins({0, 6, 10, 2});
        area->setMinimumSize(50, 20);
        area->axis(QCPAxis::atLeft)->setLabel(label);
        area->axis(QCPAxis::atLeft)->ticker()->setTickCount(2);
        area->axis(QCPAxis::atBottom)->setTickLabels(index == 2);
        m_plot->addGraph(area->axis(QCPAxis::atBottom), area->axis(QCPAxis::atLeft))
            ->setPen(seriesColor(std::array{0, 4, 2}[index++]));
    }
    connect(m_job, &QComboBox::activated, this, [this] {
        m_pinnedJob = true;
        restart();
    });
    QScrollBar* bar = m_text->verticalScrollBar();
    connect(bar, &QScrollBar::actionTriggered, this,
            [this, bar] { m_following = bar->sliderPosition() == bar->maximum(); });
    connect(bar, &QScrollBar::rangeChanged, this,
            [this, bar] { bar->setValue(m_following ? bar->maximum() : bar->value()); });
    connect(m_fromStart, &QCheckBox::clicked, this, &RunLog::restart);
    connect(&m_timer, &QTimer::timeout, this, [this] {
        if (isVisible() && !m_run.isOver())
            fetch(false);
    });
    m_timer.start(std::chrono::seconds(2));
    showSteps({});
    fillWith(this, splitter(Qt::Horizontal, column({row({m_job, nullptr, m_fromStart}, 1), m_text}, 1), m_plot, 320),
             0);
}

Picture* RunLog::picture() const {
    return m_plot;
}

void RunLog::follow(const Run& run) {
    const Run before = std::exchange(m_run, run);
    m_pinnedJob = m_pinnedJob && before.id == run.id;
    const int shown = m_job->currentIndex();
    while (m_job->count() > std::ssize(run.jobs))
        m_job->removeItem(0);
    for (int i = 0; const JobStatus& job : run.jobs) {
        if (i == m_job->count())
            m_job->addItem({});
        m_job->setItemText(i++, qformat("Job {}, {}: {}", job.id, job.step, job.state.word()));
    }
    const JobStatus* telling =
        run.state == JobState::Completed && !run.isExport() ? run.trainingJob() : run.currentJob();
    if (!m_pinnedJob && telling != nullptr)
        m_job->setCurrentIndex(int(telling - run.jobs.data()));
    if (before.id != run.id || shown != m_job->currentIndex()) {
        restart();
    } else if (before.state != run.state && m_reading) {
        m_reading->paused = m_reading->busy = false; // what is under way may have missed the end
        fetch(false);
    }
}

void RunLog::restart() {
    m_text->clear();
    showSteps({});
    if (m_reading)
        m_reading->isAbandoned = true;
    m_reading = m_run.jobs.empty()
                    ? nullptr
                    : std::make_shared<Reading>(m_run.location().logOf(m_run.jobs.at(m_job->currentIndex()).step));
    m_text->setPlaceholderText(m_reading ? tr("There is no log yet.") : tr("This run has no job, and so no log."));
    fetch(false);
}

void RunLog::fetch(bool mayAsk) {
    if (!m_reading || (!mayAsk && (m_reading->busy || m_reading->paused)))
        return;
    m_reading->busy = true;
    const auto work = [this, reading = m_reading,
                       start = m_fromStart->isChecked()](Cluster& cluster) -> std::function<void()> {
        if (reading->isAbandoned)
            return [] {};
        LogPiece piece =
            readLog(cluster, reading->path, start ? 0 : reading->offset, start ? shownBytes : plottedBytes);
        if (!start && piece.start + std::ssize(piece.text) < piece.fileSize) // it grows faster than we read
            piece = readLog(cluster, reading->path, -1, plottedBytes);
        const bool afresh = piece.start != reading->offset;
        if (afresh)
            reading->progress = {};
        reading->progress.read(piece.text);
        reading->offset = piece.start + std::ssize(piece.text);
        const std::vector<LoggedStep>& all = reading->progress.steps();
        std::vector<LoggedStep> steps;
        for (size_t i = 0; i < all.size(); i += all.size() / plottedSteps + 1)
            steps.push_back(all[i]);
        const size_t skipped = piece.text.size() - std::min(piece.text.size(), shownBytes);
        return [=, this, text = piece.text.substr(skipped)] {
            reading->busy = false;
            reading->paused = start;
            if (reading != m_reading)
                return;
            append(text, afresh || skipped > 0);
            showSteps(steps);
        };
    };
    m_logins.send(
        {profileFor(m_run), mayAsk, this, work, [this, reading = std::weak_ptr(m_reading)](const QString& message) {
             if (!m_reading || reading.lock() != m_reading)
                 return;
             m_reading->busy = false;
             m_reading->paused = true;
             m_text->setPlaceholderText(tr("Refresh logs in and reads the log. %1").arg(message));
         }});
}

void RunLog::append(const std::string& text, bool afresh) {
    if (afresh) {
        m_text->clear();
        m_following = !m_fromStart->isChecked();
    }
    static const QRegularExpression colorCodes(R"(\x1b\[[0-9;]*[A-Za-z])");
    QTextCursor end(m_text->document());
    end.movePosition(QTextCursor::End);
    end.insertText(qs(text).remove(colorCodes));
    if (afresh)
        m_text->moveCursor(QTextCursor::Start);
    if (m_following)
        m_text->verticalScrollBar()->triggerAction(QScrollBar::SliderToMaximum);
}

void RunLog::showSteps(const std::vector<LoggedStep>& steps) {
    const std::array members{&LoggedStep::seconds, &LoggedStep::loss, &LoggedStep::reservedBytes};
    const std::array estimates{m_run.estimatedSeconds, 0.0, m_run.estimatedBytes / gib};
    m_plot->clearItems();
    for (int index = 0; index < std::ssize(members); ++index) {
        QCPGraph& graph = *m_plot->graph(index);
        graph.data()->clear();
        double top = estimates[index];
        for (size_t i = 0; i < steps.size(); ++i) {
            const double value = steps[i].*members[index] / (index == 2 ? gib : 1);
            if (value > 0 && std::isfinite(value))
                graph.addData(double(steps[i].number), value);
            if (std::isfinite(value) && (index > 0 || i > 1)) // the first steps compile and warm up
                top = std::max(top, value);
        }
        graph.keyAxis()->setRange(steps.empty() ? 0 : double(steps.front().number - 1),
                                  steps.empty() ? 10 : double(steps.back().number));
        graph.valueAxis()->setRange(0, top > 0 ? 1.35 * top : 1);
        if (estimates[index] > 0)
            m_plot->addRule(graph.keyAxis()->axisRect(), Qt::Horizontal, estimates[index], tr("estimate"),
                            quietColor());
    }
    m_plot->redraw();
}

} // namespace meshplan::ui
