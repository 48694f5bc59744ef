#include "model/cluster/slurm/jobfolder.h"
#include "model/cluster/slurm/submission.h"
#include "model/estimate/wholerun.h"
#include "model/plan/planfile.h"
#include "model/runs/tracker.h"
#include "model/targets/target.h"
#include "tests/support/sandbox.h"

namespace meshplan::test {

/// Steps after training, which a chain of any length and ending has to lead to.
class StepTest : public QObject {
    Q_OBJECT

    std::optional<Sandbox> m_sandbox;

    /// Runs a chain of three with one more step behind it, and returns the run once it has ended.
    Run runWithLaterStep(const Json& changes, const std::string& tag) {
        const Path data = scratch() / "text";
        shell("touch text.idx", data.parent_path());
        const Plan start = planFromYaml("{model: llama3-8b, gpu: h100, tp: 2, global_batch: 8, steps: 8, chain: 3}");
        const Resolved plan = resolveOn(changed(changed(start, {{"data", data.string()}}), changes), {});
        // The later step is a shell script, which only says how many tasks it has.
        const Path python = writeFile(
            scratch() / "python", fmt::format("#!/bin/bash\n[[ $1 == later.py ]] && exec bash \"$1\"\nexec {} \"$@\"\n",
                                              m_sandbox->profile().python));
        std::filesystem::permissions(python, std::filesystem::perms::owner_all);
        const Profile profile = m_sandbox->profile({{"python", python.string()}});
        Job job = writeJob(plan, profile);
        job.steps.push_back({.name = "later",
                             .phase = Step::Phase::After,
                             .resources = {.tasksPerNode = 2},
                             .python = "echo \"one of $WORLD_SIZE tasks\"\n"});

        Cluster cluster(profile);
        History history;
        Run run{.id = tag,
                .profileText = profileText(profile),
                .planText = planText(plan),
                .folder = profile.jobDir + "/" + tag};
        run.update(sendJob(cluster, renderJob(job, plan, {profile}), run.folder, tag, Unrecorded::Refuse), 1);
        history.add(run);
        std::ignore = QTest::qWaitFor(
            [&] {
                QTest::qWait(300);
                refresh(history, cluster, {run});
                run = history.find(tag);
                return run.isOver();
            },
            90'000);
        return run;
    }

private slots:
    void initTestCase() { m_sandbox.emplace(); }
    void cleanupTestCase() { m_sandbox.reset(); }

    void aLaterStepFollowsAChainThatEndsEarly() {
        const Run run = runWithLaterStep(Json::object(), "early");
        QCOMPARE(run.outcome(), "training finished");
        QCOMPARE(run.jobs.at(run.jobs.size() - 2).state.word(), "CANCELLED");
        EXPECT_TEXT(readText(run.location().logOf("later")), "one of 2 tasks");
        QCOMPARE(run.trainingJob()->step, "train-1");
        QCOMPARE_GT(run.measuredSeconds, 0);
    }

    void aLaterStepLeavesAnUnfinishedTrainingAlone() {
        const Run run = runWithLaterStep({{"steps_per_job", 2}}, "short");
        QCOMPARE(run.outcome(), "stopped before the last step");
        const std::string log = readText(run.location().logOf("later"));
        EXPECT(log.contains("has not reached its end") && !log.contains("tasks"), "{}", log);
    }
};

const Suite<StepTest> stepSuite("step");

} // namespace meshplan::test

#include "steptest.moc"
