// Times the window: its start, and each page from a keystroke to the painted frame. It needs a display, such as Xvfb.
#include "model/plan/planfile.h"
#include "model/runs/history.h"
#include "tests/reference/reference.h"
#include "ui/application.h"
#include "ui/mainwindow.h"

#include <QApplication>
#include <QElapsedTimer>
#include <QTabWidget>
#include <QTcpServer>
#include <QTemporaryDir>
#include <QtTest/qtest_widgets.h>

#include <sys/resource.h>

using namespace meshplan;

namespace {

/// A thousand runs, some still pending on a host that does not answer.
void fillHistory(const Plan& plan, int port) {
    History history;
    for (int i = 0; i < 1000; ++i)
        history.add({.id = std::to_string(i),
                     .created = i,
                     .name = plan.name(),
                     .cluster = "dead",
                     .profileText = fmt::format("host: 127.0.0.1\nport: {}\nssh_config: none\n", port),
                     .planText = planText(plan),
                     .state = i % 50 == 49 ? JobState::Pending : JobState::Completed,
                     .jobs = {{"train", i}},
                     .watched = i % 50 == 49});
}

template <typename Action>
void report(const std::string& what, Action action) {
    std::vector<double> times;
    for (int round = 0; round < 200; ++round) {
        QElapsedTimer timer;
        timer.start();
        action(round);
        for (int pass = 0; pass < 3; ++pass) // lay out, paint, and whatever those ask for
            QCoreApplication::processEvents();
        times.push_back(double(timer.nsecsElapsed()) / 1e6);
        QTest::qWait(5);
    }
    std::ranges::sort(times);
    fmt::print("{:32} median {:4.1f} ms, 99 % within {:4.1f} ms\n", what, times[times.size() / 2],
               times[times.size() * 99 / 100 - 1]);
}

/// The longest that the window is deaf while it shows what other threads have found: fixes and search results.
template <typename Action>
void reportAftermath(Action action) {
    long long longest = 0;
    for (int round = 0; round < 10; ++round) {
        action(round);
        QCoreApplication::processEvents();
        for (const QDeadlineTimer end(400); !end.hasExpired(); QTest::qSleep(1)) {
            QElapsedTimer timer;
            timer.start();
            QCoreApplication::processEvents();
            longest = std::max(longest, timer.nsecsElapsed());
        }
    }
    fmt::print("{:32} at worst {:4.1f} ms\n", "  what follows", double(longest) / 1e6);
}

void timePages(ui::MainWindow& window, const Plan& plan) {
    auto* tabs = window.findChild<QTabWidget*>("pages");
    auto* field = window.findChild<QWidget*>("tp");
    for (int tab = 0; tab < tabs->count(); ++tab) {
        window.document().reset(plan);
        tabs->setCurrentIndex(tab);
        QTest::qWait(300);
        const std::string name = fmt::format("{} at {} GPUs", tabs->tabText(tab).toStdString(), plan.gpus());
        const auto edit = [&](int round) { QTest::keyClick(field, round % 2 == 0 ? Qt::Key_Down : Qt::Key_Up); };
        report(name, edit);
        reportAftermath(edit);
        if (auto* map = tabs->currentWidget()->findChild<QWidget*>("rank map"))
            report("  zooming it",
                   [&](int round) { QTest::keyClick(map, round / 10 % 2 == 0 ? Qt::Key_Plus : Qt::Key_Minus); });
    }
}

} // namespace

int main(int argc, char** argv) try {
    const QTemporaryDir home;
    for (const char* name : {"XDG_CONFIG_HOME", "XDG_DATA_HOME"})
        qputenv(name, home.path().toUtf8());
    const double loading = double(std::clock()) / CLOCKS_PER_SEC; // the libraries, before main()
    QElapsedTimer timer;
    timer.start();
    const QApplication application(argc, argv);
    ui::setUpApplication();
    ui::MainWindow window;
    window.show();
    std::ignore = QTest::qWaitForWindowExposed(&window);
    window.repaint();
    fmt::print("From launch to the first frame: {:.0f} ms\n", 1000 * loading + double(timer.elapsed()));

    const Plan small = planFromYaml("{model: llama3-8b, gpu: h100, tp: 2, pp: 2, global_batch: 128}");
    QTcpServer silentHost;
    if (!silentHost.listen(QHostAddress::LocalHost))
        throw std::runtime_error("no free port");
    fillHistory(small, silentHost.serverPort());
    auto* store = window.findChild<ui::RunStore*>();
    store->refreshNow();
    timePages(window, small);
    timePages(window, planFromYaml("{model: llama31-405b, gpu: h100, gpus: 16384, tp: 8, pp: 16, vp: 8, "
                                   "pipeline_layout: auto, global_batch: 4096}"));
    report("A new list of 1,000 runs", [&](int) { emit store->changed(); });
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    fmt::print("Peak memory: {} MB\n", usage.ru_maxrss / 1000);
    return 0;
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
}
