#include "model/advise/check.h"
#include "model/cluster/slurm/probe.h"
#include "model/plan/planfile.h"
#include "model/runs/failurefixes.h"
#include "model/runs/progress.h"
#include "model/runs/tracker.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

#include <thread>

namespace meshplan::test {

class RunsTest : public QObject {
    Q_OBJECT

    static std::string logOf(std::string_view target, int steps) {
        std::string log = "[Rank 0] (after 1 iterations) memory (GB) | mem-max-reserved-gigabytes: 40\n";
        for (int step = 0; step < steps; ++step)
            log += target == "nemo2"
                       ? fmt::format("Training epoch 0, iteration {}/{} | lr: 1e-05 | reduced_train_loss: 9.5 | "
                                     "train_step_timing in s: {} | max_memory_reserved: 5e+10\r\n",
                                     step, steps - 1, step == 0 ? 90 : 2.5)
                       : fmt::format(" [2026-01-02 10:00:00] iteration {:8}/{:8} | elapsed time per iteration (ms): "
                                     "{:.1f} | lm loss: 9.500000E+00 |\n",
                                     step + 1, steps, step == 0 ? 9e4 : 2500);
        return log;
    }

private slots:
    void readsBothLogFormatsInAnyPieces() {
        Random random(14);
        for (const std::string_view target : {"nemo2", "bridge"}) {
            const std::string log = logOf(target, 30);
            Progress progress;
            for (size_t start = 0, size = 0; start < log.size(); start += size)
                progress.read(std::string_view(log).substr(start, size = 1 + random.upTo(200)));
            EXPECT_JSON(Json({progress.steps().size(), progress.steps().back().number, progress.stepSeconds(),
                              progress.steps().back().loss, progress.peakBytes()}),
                        Json({30, 30, 2.5, 9.5, target == "nemo2" ? 5e10 : 4e10}));
        }
    }

    /// Each log is a chain of two generated jobs on one real GPU; the second resumed at step 13.
    void readsLogsOfRealTraining() {
        for (const std::string target : {"nemo2", "bridge"}) {
            Progress progress;
            progress.read(readText(sourcePath("tests/data/logs/" + target + ".log")));
            QCOMPARE(progress.steps().size(), 20U);
            for (long long number = 0; const LoggedStep& step : progress.steps())
                QCOMPARE(step.number, ++number);
            QCOMPARE_LT(progress.steps().back().loss, progress.steps().front().loss - 2);
            QVERIFY(progress.stepSeconds() > 0.01 && progress.stepSeconds() < 1 && progress.peakBytes() > 5e8 &&
                    !progress.isStandIn());
        }
    }

    void aRunOutOfMemoryGetsARoomierLayout() {
        const Plan plan = planFromYaml("{model: llama3-8b, gpu: h100, global_batch: 64, cp: 2}");
        const std::vector<Fix> fixes = fixesForFailure("GPU memory", plan, {});
        QVERIFY(!fixes.empty() && !fixes.front().set.contains("gpu"));
        QCOMPARE_LT(estimate(changed(plan, fixes.front().set)).value().fullest().totalBytes,
                    0.9 * estimate(plan).value().fullest().totalBytes);
    }

    void completedIsNotFinished() {
        const auto status = parseStatus("queue|8|PENDING|Dependency|t-train-2\nrun|t|submitted|0\njob|7|train-1\nleft|"
                                        "7|FAILED||t-train-1\njob|8|train-2\nsacct|7|COMPLETED||t-train-1\n")
                                .at("t");
        Run run;
        run.update(status, 1);
        QCOMPARE(run.state.word() + " " + run.outcome(), "PENDING train-2: Dependency");
        run.update({Outcome::Submitted, {{"train-1", 7, JobState::Unknown}, {"train-2", 8, JobState::Completed}}}, 1);
        QCOMPARE(run.state.word() + " " + run.outcome(), "COMPLETED stopped before the last step");
    }

    void aRunIsWatchedWhileTheQueueListsIt() {
        Run run;
        const auto poll = [&](const std::string& lines) {
            run.update(parseStatus(lines + "\nrun|t|submitted|0\njob|7|train\n").at("t"), 1);
            return fmt::format("{} {}", run.state.word(), run.watched);
        };
        QCOMPARE(poll("queue|7|RUNNING|None|stranger\nsacct|7|COMPLETED||stranger"), "UNKNOWN false");
        QCOMPARE(poll("queue|7|OUT_OF_MEMORY|None|t-train"), "OUT_OF_MEMORY true");
        QCOMPARE(poll("left|7|FAILED||t-train"), "OUT_OF_MEMORY false");
        QCOMPARE(poll("queue|7|PENDING|BeginTime|t-train"), "PENDING true");
    }

    void slurmsPassingStatesEndNoRun() {
        for (const char* state : {"SIGNALING", "COMPLETING", "CONFIGURING", "SUSPENDED", "REQUEUED", "STAGE_OUT"}) {
            Run run;
            run.update(
                {Outcome::Submitted, {{"train-1", 7, JobState::named(state)}, {"train-2", 8, JobState::Pending}}}, 1);
            QCOMPARE(run.state.word(), state);
            QVERIFY(!run.isOver());
        }
    }

    void fillsAProfileFromSinfo() {
        const ClusterFacts facts =
            parseFacts("version|24.11.3\npartition|cpu*|infinite|90|1-infinite|(null)|x\npartition|gpu|1-00:00:00|40|1-"
                       "32|gpu:h100:4(S:0-1)|ib\naccount|lab\nruntime|apptainer\n");
        EXPECT_JSON(profileTable().changes(filledFrom({}, facts)), Json({{"account", "lab"},
                                                                         {"partition", "gpu"},
                                                                         {"runtime", "apptainer"},
                                                                         {"gpu", "h100"},
                                                                         {"gpus_per_node", 4},
                                                                         {"max_nodes", 32},
                                                                         {"max_time", "1-00:00:00"},
                                                                         {"slurm_version", "24.11.3"}}));
    }

    void writersShareTheHistory() {
        const Path file = scratch() / "history.sqlite";
        History(file).add({.id = "it's"});
        {
            std::vector<std::jthread> writers(4);
            for (std::jthread& writer : writers)
                writer = std::jthread([&] {
                    for (int round = 0; round < 15; ++round)
                        History(file).change("it's", [](Run& run) { ++run.created; });
                });
        }
        QCOMPARE(History(file).find("it's").created, 60);
    }

    void importedLogsCalibrateReversibly() {
        const Path folder = scratch();
        const Plan plan = planFromYaml("{model: llama3-8b, gpu: h100, tp: 2, global_batch: 32}");
        writePlan(folder / "plan.yaml", plan);
        writeFile(folder / "site.yaml", "host: 127.0.0.1\n");
        writeFile(folder / "old.log", logOf("nemo2", 30));
        writeFile(folder / "practice.log", "stand-in trainer\n" + logOf("nemo2", 30));
        const auto run = [&](const std::string& words) {
            return shell("meshplan-cli " + words + " --cluster site.yaml --json", folder);
        };
        EXPECT_TEXT(run("calibrate plan.yaml --log practice.log").errors, "stand-in trainer");
        QCOMPARE(run("calibrate plan.yaml --log old.log").status, 0);
        QCOMPARE(run("estimate plan.yaml").json()["step_seconds"].get<double>(), 2.5);
        QCOMPARE(run("calibrate --drop all").status, 0);
        QCOMPARE(run("estimate plan.yaml").json()["step_seconds"].get<double>(), estimate(plan).value().stepSeconds);
    }
};

const Suite<RunsTest> runsSuite("runs");

} // namespace meshplan::test

#include "runstest.moc"
