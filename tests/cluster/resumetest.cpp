#include "tests/support/sandbox.h"

namespace meshplan::test {

/// Checkpoint folders, resuming and the save before the time limit, through real Slurm.
class ResumeTest : public QObject {
    Q_OBJECT

    std::optional<Sandbox> m_sandbox;
    std::string m_plan; ///< as flags

    Ran run(const std::string& words) { return m_sandbox->slurm("meshplan-cli " + words); }
    Ran submit(const std::string& flags, const Json& profile = Json::object()) {
        return run(
            fmt::format("submit --json --cluster {} {} {}", m_sandbox->profileFile(profile).string(), m_plan, flags));
    }
    Json endOf(const Ran& ran) {
        if (ran.status != 0)
            throw std::runtime_error(ran.all());
        return m_sandbox->waitFor(ran.json()["run"]);
    }
    static std::string idOf(const Json& run) { return run["run"]; }
    std::string logOf(const Json& submitted) { return run("logs " + idOf(submitted)).all(); }
    static Json slow() { return {{"env", {{"STAND_IN_STEP_SECONDS", 0.5}}}}; }
    static Json waiting() { return {{"directives", "--begin=now+1day"}}; }

private slots:
    void initTestCase() {
        m_sandbox.emplace();
        const Path data = scratch();
        shell("touch text.bin text.idx", data);
        m_plan = fmt::format(
            "{} --model '{{base: llama3-8b, num_layers: 2}}' --data {}/text",
            writeFile(data / "plan.yaml", "{model: llama3-8b, gpu: h100, gpus: 2, steps: 8, chain: 1, retries: 0}")
                .string(),
            data.string());
    }
    void cleanupTestCase() { m_sandbox.reset(); }
    void cleanup() { m_sandbox->slurm("scancel --me"); }

    void aFailedRunResumesFromItsDefaultFolder() {
        const Json failed = endOf(submit("--checkpoint-interval 3",
                                         {{"env", {{"STAND_IN_FAIL", "ncclSystemError"}, {"STAND_IN_FAIL_STEP", 5}}}}));
        EXPECT_TEXT(run("runs " + idOf(failed)).output, "meshplan-cli resume " + idOf(failed));
        EXPECT_TEXT(run("resume --seq-len 64 " + idOf(failed)).errors, "this changes seq_len");
        EXPECT_TEXT(run(fmt::format("resume {} --checkpoint-dir {}", idOf(failed), scratch().string())).errors,
                    "no checkpoint to continue from");

        // The global batch followed the two GPUs, and stays what it was on one.
        const Json resumed = endOf(run("resume --json --cluster cluster.yaml --gpus 1 " + idOf(failed)));
        EXPECT_JSON(resumed["finished"], true);
        EXPECT_TEXT(logOf(resumed), "Resuming from step 3");
        for (const Json& done : {failed, resumed})
            EXPECT_TEXT(run("resume " + idOf(done)).errors, "finished this training");
        EXPECT_TEXT(logOf(endOf(run("resume --json --steps 12 " + idOf(resumed)))), "Resuming from step 8");

        const Ran other =
            submit(fmt::format("--target bridge --checkpoint-dir {}/checkpoints", plainText(failed["dir"])));
        QCOMPARE(other.status, 3);
        EXPECT_TEXT(other.errors, "target: nemo2 in the folder, bridge in this plan");
    }

    void ofRacingSubmissionsOneIsQueued() {
        const std::string command = fmt::format("meshplan-cli submit {} --cluster {} --checkpoint-dir {}/new", m_plan,
                                                m_sandbox->profileFile(waiting()).string(), scratch().string());
        const Ran ran = m_sandbox->slurm(fmt::format("for _ in 1 2 3 4; do {} & done; wait", command));
        const Strings queued = words(m_sandbox->slurm("squeue -h -t pending -o %i").output, "\n");
        EXPECT(queued.size() == 2, "{}", ran.all()); // its index and its training
        EXPECT_TEXT(m_sandbox->slurm(command).errors, "A live run");
        EXPECT_TEXT(run("resume " + queued.front()).errors, "still PENDING");
        QCOMPARE(run("cancel " + queued.front()).status, 0);
        QCOMPARE(m_sandbox->slurm(command).status, 0);
    }

    void aRunMayQueueBehindALiveOne() {
        const std::string flags = "--steps-per-job 4 --checkpoint-dir " + scratch().string();
        const Json first = submit(flags, slow()).json();
        const Json second = endOf(submit(flags + " --after-jobs " + plainText(first["jobs"].back())));
        EXPECT_TEXT(logOf(second), "Resuming from step 4");
    }

    void aFolderWithoutARecordResumesAfterConsent() {
        const Path folder = scratch();
        writeFile(folder / "latest_checkpointed_iteration.txt", "6\n");
        const std::string flags = "--checkpoint-dir " + folder.string();
        EXPECT_TEXT(submit(flags).errors, "--adopt-checkpoints");
        EXPECT_TEXT(logOf(endOf(submit(flags + " --adopt-checkpoints"))), "Resuming from step 6");
        EXPECT_TEXT(submit(flags + " --adopt-checkpoints --seeds 2").errors, "another training");
    }

    void aJobFolderGuardsItselfWithoutMeshplan() {
        const Path checkpoints = scratch();
        const auto rendered = [&](const std::string& flags) {
            const Path job = scratch();
            run(fmt::format("render {} --cluster {} --checkpoint-dir {} --out {} {}", m_plan,
                            m_sandbox->profileFile(slow()).string(), checkpoints.string(), job.string(), flags));
            return "cd " + job.string() + "; ";
        };
        const std::string first = rendered("");
        const std::string byHand = "sbatch --wait --output=by-hand.log train.sbatch; cat by-hand.log";
        QCOMPARE(m_sandbox->slurm(first + "./submit.sh").status, 0);
        EXPECT_TEXT(m_sandbox->slurm(first + "./submit.sh").errors, "A live run");
        QTRY_COMPARE_WITH_TIMEOUT(m_sandbox->slurm("squeue -h").output, "", 60'000);
        const std::string other = rendered("--seq-len 64");
        EXPECT_TEXT(m_sandbox->slurm(other + "./submit.sh").errors, "seq_len");
        const Ran refused = m_sandbox->slurm(other + byHand);
        EXPECT(refused.output.contains("another training") && !refused.output.contains("stand-in"), "{}",
               refused.all());
        EXPECT_TEXT(m_sandbox->slurm(rendered("--steps 9") + byHand).output, "Resuming from step 8");
    }

    void thePreflightTriesWhatTheJobNeeds() {
        EXPECT_TEXT(submit("--test-only --checkpoint-dir /proc/nope/x").errors, "checkpoint_dir cannot be written");
        const Path folder = scratch();
        EXPECT_TEXT(submit("--test-only --initial-checkpoint " + folder.string()).errors, "is no checkpoint");
        QCOMPARE(submit(fmt::format("--test-only --checkpoint-dir {}/a/b", folder.string())).status, 0);
        QVERIFY(std::filesystem::is_empty(folder));
        const std::string tuning =
            fmt::format("submit --cluster cluster.yaml --test-only --model llama3-8b --gpu h100 --task lora --data {}",
                        folder.string());
        EXPECT_TEXT(run(tuning).errors, "training.jsonl");
    }

    /// Slurm is asked to send what it sends before the limit, so that the test need not wait for that.
    void aWarningDuringStartUpIsNotLost() {
        const Json submitted =
            submit(
                "--steps 100",
                {{"setup",
                  "[[ $SLURM_JOB_NAME != *-train ]] || { scancel --batch --signal=USR1 \"$SLURM_JOB_ID\"; sleep 2; }"}})
                .json();
        const Json ended = m_sandbox->waitFor(submitted["run"]);
        EXPECT_JSON(Json({ended["state"], ended["finished"]}), Json({"COMPLETED", false}));
        EXPECT_TEXT(readText(plainText(ended["dir"]) + "/checkpoints/latest_checkpointed_iteration.txt"), "1\n");
    }

    void aWarningSparesTheWorkersAndTheChainGoesOn() {
        Json profile = slow();
        profile["setup"] = "set -eu";
        const Json submitted = submit("--steps 14 --chain 2", profile).json();
        QTRY_VERIFY_WITH_TIMEOUT(logOf(submitted).contains("iteration"), 30'000);
        m_sandbox->slurm("scancel --batch --signal=USR1 " + plainText(submitted["jobs"][1]));
        const Json ended = m_sandbox->waitFor(submitted["run"]);
        EXPECT_JSON(Json({ended["state"], ended["finished"]}), Json({"COMPLETED", true}));
        EXPECT(matches(logOf(submitted), "(?s)saving checkpoint.*Resuming from step"), "{}", logOf(submitted));
    }

    void theOfferedCommandLeavesAFaultyNodeOut() {
        const Json failing{{"STAND_IN_FAIL", "[rank0]: CUDA error: uncorrectable ECC error"},
                           {"STAND_IN_FAIL_STEP", 5}};
        const Json failed = endOf(submit("--checkpoint-interval 3", {{"env", failing}}));
        EXPECT_JSON(Json({failed["diagnosis"], failed["failed_node"]}), Json({"faulty GPU", "node1"}));
        const std::string offered = run("runs --json " + idOf(failed)).json()["resume"];
        const Json resumed = endOf(run(replaced(offered, "meshplan-cli ", "") + " --json --cluster cluster.yaml"));
        EXPECT_JSON(resumed["finished"], true);
        EXPECT(matches(logOf(resumed), "(?s)on node2 .*Resuming from step 3"), "{}", logOf(resumed));
    }

    void aCancelledJobDoesNotRetry() {
        const Json submitted = submit("--steps 200 --retries 2", slow()).json();
        QTRY_VERIFY_WITH_TIMEOUT(logOf(submitted).contains("iteration"), 30'000);
        run("cancel " + idOf(submitted));
        EXPECT_JSON(m_sandbox->waitFor(submitted["run"])["state"], "CANCELLED");
        QCOMPARE(m_sandbox->slurm("squeue -h").output, "");
    }
};

const Suite<ResumeTest> resumeSuite("resume");

} // namespace meshplan::test

#include "resumetest.moc"
