#include "model/cluster/slurm/jobfolder.h"
#include "model/job/checkpointformat.h"
#include "model/job/trainingrecord.h"
#include "model/plan/planfile.h"
#include "model/rules/rules.h"
#include "model/runs/resume.h"
#include "tests/support/harness.h"
#include "tests/support/jobs.h"
#include "tests/support/random.h"

namespace meshplan::test {

/// What a job's checkpoints.sh makes of a folder, with no cluster.
class OwnershipTest : public QObject {
    Q_OBJECT

    static Plan training(const Path& folder, const Json& changes = Json::object()) {
        const Plan plan = planFromYaml("{model: llama3-8b, gpu: h100, global_batch: 64, data: /d/text}");
        return changed(changed(plan, {{"checkpoint_dir", folder.string()}}), changes);
    }
    /// Runs the script beside a queue that lists `queue`.
    static Ran guard(const Plan& plan, const std::string& words, const std::string& queue = "") {
        const Path job = scratch();
        writeFile(job / "checkpoints.sh", fileOf(plan, "checkpoints.sh"));
        writeFile(job / "squeue", fmt::format("#!/bin/bash\necho \"$UID\" {}\n", shellQuoted(queue)));
        return shell("echo 7 first-train | PATH=$PWD:$PATH bash checkpoints.sh " + words, job);
    }
    static void trainInto(const Path& folder, const Plan& plan, const std::string& seed = "") {
        QCOMPARE(guard(plan, "claim " + seed).all(), "");
        makeFolder(folder / "iter_0000004");
    }

private slots:
    void anotherTrainingIsRefusedByName() {
        const Path folder = scratch();
        trainInto(folder, training(folder));
        for (const auto& [key, change] : std::initializer_list<std::pair<const char*, const char*>>{
                 {"model.num_layers: 32 in the folder, 16", "{model: {base: llama3-8b, num_layers: 16}}"},
                 {"model.hf_id", "{model: {base: llama3-8b, hf_id: other/weights}}"},
                 {"task", "{task: sft}"},
                 {"target", "{target: bridge}"},
                 {"data", "{data: /d/other}"},
                 {"data_split", "{data_split: '8,1,1'}"},
                 {"tokenizer", "{tokenizer: /t}"},
                 {"seq_len", "{seq_len: 1024}"},
                 {"global_batch", "{global_batch: 128}"},
                 {"seeds", "{seeds: [2]}"},
                 {"learning_rate", "{learning_rate: 1.0e-5}"},
                 {"warmup_steps", "{warmup_steps: 3}"},
                 {"initial_checkpoint", "{initial_checkpoint: /c}"},
                 {"overrides", "{overrides: {optim.config.clip_grad: 0.5}}"}}) {
            const Plan other = training(folder, parseYaml(change).value);
            const Ran ran = guard(other, "check");
            QCOMPARE(ran.status, 1);
            EXPECT_TEXT(ran.errors, std::string("\n  ") + key);
            EXPECT_TEXT(ran.errors, "another checkpoint_dir");
            QVERIFY(!trainingDifferences(training(folder), other).empty());
        }
    }

    void everyLayoutOfOneTrainingMayContinue() {
        Random random(21);
        for (int round = 0; round < 12; ++round) {
            const Path folder = scratch() / replaced(random.awkwardText(), "/", "");
            const Plan first = training(
                folder, {{"data", "/" + random.awkwardText()}, {"overrides", {{"a.b", random.awkwardText()}}}});
            trainInto(folder, first);
            const Plan next = changed(first, {{"tp", random.of({1, 2})},
                                              {"pp", random.of({1, 2})},
                                              {"gpus", random.of({8, 16})},
                                              {"steps", 100 + random.upTo(1000)},
                                              {"chain", 1 + random.upTo(3)},
                                              {"name", random.awkwardText()}});
            const Ran ran = guard(next, "check");
            EXPECT(ran.status == 0 && ran.output.contains("holds|checkpoints"), "{}", ran.all());
            QVERIFY(!ran.output.contains("warning"));
            QCOMPARE(guard(changed(next, {{"data", first.givenData.front() + "x"}}), "check").status, 1);
        }
    }

    void aLayoutThatCannotLoadTheCheckpointsIsRefused() {
        const Path folder = scratch();
        const Plan first = training(folder, {{"target", "bridge"}, {"tp", 2}});
        trainInto(folder, first);
        QCOMPARE(guard(changed(first, {{"gpus", 32}, {"recompute_layers", 4}}), "check").status, 0);
        for (const auto& [change, reason] :
             {std::pair{"{tp: 4}", "loads only with tp 2"},
              {"{fsdp: true}", "cannot be loaded with FSDP"},
              {"{distributed_optimizer: false}", "cannot be loaded with no distributed optimizer"},
              {"{precision_aware_optimizer: true}", "precision-aware"}}) {
            const Plan next = changed(first, parseYaml(change).value);
            QVERIFY(!canLoadCheckpoints(resolve(first), resolve(next)));
            for (const char* verb : {"check", "claim"})
                EXPECT_TEXT(guard(next, verb).errors, reason);
        }
        writeFile(folder / "sizes.txt", "tp 2, pp 1, vp 1, ep 1, etp 2\n"); // as the first release noted them
        EXPECT_TEXT(guard(changed(first, {{"tp", 4}}), "check").output, "warning|The checkpoints were saved with tp 2");
    }

    void aRecordFromBeforeAnOverrideBecameAKeyNeedsOnlyConsent() {
        const Path folder = scratch();
        const Plan earlier = training(folder, {{"overrides", {{"optim.config.lr", 1e-4}}}});
        const Plan migrated = planFromYaml(planText(earlier));
        trainInto(folder, earlier);
        QCOMPARE(guard(migrated, "check").status, 1);
        shell("sed -i '/^keys /d' meshplan-training.txt", folder); // as an earlier release wrote it
        const Ran asked = guard(migrated, "check");
        QCOMPARE(asked.status, 4);
        EXPECT_TEXT(asked.errors, "learning_rate: unset in the folder");
        qputenv("MESHPLAN_ADOPT", "1");
        const int status = guard(migrated, "claim").status;
        qunsetenv("MESHPLAN_ADOPT");
        QVERIFY(status == 0 && guard(migrated, "check").status == 0);
    }

    void aTildeIsNoFolder() {
        const Plan plan = planFromYaml("model: llama3-8b\ngpu: h100\ndata: /d/text\nname: ~\ncheckpoint_dir: ~\n");
        QVERIFY(!plan.givenName);
        QCOMPARE(findIssues(plan, {}).front().rule, "path");
    }

    void keysOfOtherReleasesArePassedOver() {
        const Path folder = scratch();
        trainInto(folder, training(folder));
        shell("sed -i '/^model.rotary_base/d; $a model.of_the_future: 3' meshplan-training.txt", folder);
        QCOMPARE(guard(training(folder), "check").status, 0);
    }

    void aFolderWithNothingToLoseIsFree() {
        const Path folder = scratch();
        QCOMPARE(guard(training(folder), "claim").status, 0);
        QCOMPARE(guard(training(folder, {{"seq_len", 1024}}), "check").status, 0);
    }

    void checkpointsWithoutARecordNeedConsent() {
        for (const char* name : {"iter_0000004", "latest_train_state.pt", "step=3-consumed_samples=16.0-last"}) {
            const Path folder = scratch();
            makeFolder(folder / name);
            QCOMPARE(guard(training(folder), "claim").status, 4);
            QVERIFY(!std::filesystem::exists(folder / "meshplan-training.txt"));
        }
    }

    void seedsNeverMix() {
        const Path single = scratch();
        trainInto(single, training(single, {{"seeds", {1}}}));
        EXPECT_TEXT(guard(training(single, {{"seeds", {2}}}), "check 2").errors, "seeds: 1 in the folder, 2");
        EXPECT_TEXT(guard(training(single, {{"seeds", {1, 2}}}), "check 1").errors, "a single run");
        const Path several = scratch();
        trainInto(several / "seed-1", training(several, {{"seeds", {1, 2}}}), "1");
        EXPECT_TEXT(guard(training(several, {{"seeds", {1}}}), "check 1").errors, "several seeds");
        EXPECT_TEXT(guard(training(several / "seed-1", {{"seeds", {1}}}), "check 1").output, "holds|checkpoints");
    }

    void onlyTheSameJobIsALiveOwner() {
        const Path folder = scratch();
        QCOMPARE(guard(training(folder), "claim").status, 0);
        EXPECT_TEXT(guard(training(folder), "check", "7 first-train").errors, "A live run");
        QCOMPARE(guard(training(folder), "check", "7 my-other-job").status, 0);
        QCOMPARE(guard(training(folder, {{"after_jobs", {7}}}), "check", "7 first-train").status, 0);
        EXPECT_TEXT(guard(training(folder, {{"after_jobs", {7}}, {"seq_len", 64}}), "check", "7 first-train").errors,
                    "another training");
    }

    void pathsMeanTheSameInEveryJob() {
        const auto isRefused = [](const Plan& plan, const Profile& profile) {
            return std::ranges::any_of(findIssues(plan, {profile}), [](const Issue& issue) {
                return issue.rule.ends_with("path") && issue.severity == Severity::Error;
            });
        };
        for (const char* key : {"checkpoint_dir", "index_dir", "data", "validation_data", "initial_checkpoint",
                                "nccl_config", "tokenizer"}) {
            for (const char* path : {"$SCRATCH/x", "/scratch/${USER}/x", "~/x", "s3://bucket/x", "./x", "../x"})
                EXPECT(isRefused(training("/ck", Json::object({{key, path}})), {}), "{} {}", key, path);
            QCOMPARE(isRefused(training("/ck", Json::object({{key, "some/name"}})), {}),
                     std::string(key) != "tokenizer");
            QVERIFY(!isRefused(training("/ck", Json::object({{key, "/a/~b"}})), {}));
        }
        QVERIFY(isRefused(training("/ck"), {.jobDir = "/scratch/$USER"}));
    }

    void fixesContinueFromTheDefaultFolder() {
        const Plan plan = planFromYaml("{model: llama3-8b, gpu: h100, cp: 2, data: /d/text, after_jobs: [3]}");
        const Run run{.profileText = profileText({}),
                      .planText = planText(plan),
                      .folder = "/jobs/first",
                      .state = JobState::Failed,
                      .diagnosis = {.cause = "GPU memory"}};
        EXPECT_TEXT(failureOf(run).message, "Resume");
        const std::vector<Fix> fixes = fixesForRun(run);
        QVERIFY(!fixes.empty());
        for (const Fix& fix : fixes) {
            const Plan next = changed(plan, fix.set);
            EXPECT_JSON(Json({next.checkpointDir, next.indexDir, next.afterJobs.size(),
                              trainingDifferences(plan, next).size()}),
                        Json({"/jobs/first/checkpoints", "/jobs/first/index", 0, 0}));
        }
    }

    void anImportGetsTimeWithinThePartitionsLimit() {
        const Plan plan = planFromYaml("{model: llama3-70b, gpu: h100, task: lora, tp: 8}");
        EXPECT_TEXT(fileOf(plan, "import.sbatch"), "--time=02:04:00\n#SBATCH --time-min=00:30:00\n");
        EXPECT_TEXT(fileOf(plan, "import.sbatch", {.maxTime = {3600}}), "--time=01:00:00\n#SBATCH --open");
        EXPECT_TEXT(fileOf(plan, "import.sbatch", {.timeLimit = {36000}}), "--time=10:00:00\n#SBATCH --open");
        EXPECT_TEXT(fileOf(plan, "train.sbatch"), "--time=00:30:00\n");
    }
};

const Suite<OwnershipTest> ownershipSuite("ownership");

} // namespace meshplan::test

#include "ownershiptest.moc"
