#include "model/runs/history.h"
#include "tests/support/sandbox.h"

namespace meshplan::test {

/// A job that the queue lists is never lost, and no other job is taken for it.
class LiveTest : public QObject {
    Q_OBJECT

    std::optional<Sandbox> m_sandbox;

    Ran run(const std::string& words) { return m_sandbox->slurm("meshplan-cli " + words); }
    std::string submit(const Json& profile, const std::string& flags = "") {
        const Ran ran = run(
            fmt::format("submit --json --cluster {} {} {}", m_sandbox->profileFile(profile).string(), smallJob, flags));
        if (ran.status != 0)
            throw std::runtime_error(ran.all());
        return ran.json()["run"];
    }
    std::string stateOf(const std::string& id) { return run("runs --json " + id).json()["runs"][0]["state"]; }
    std::string liveJobs() { return m_sandbox->slurm("squeue -h --all -o %j").output; }
    static Json waiting() { return {{"directives", "--begin=now+1day"}}; }

private slots:
    void initTestCase() { m_sandbox.emplace(); }
    void cleanupTestCase() { m_sandbox.reset(); }
    void init() { qputenv("XDG_DATA_HOME", scratch().c_str()); }
    void cleanup() { m_sandbox->slurm("scancel --me"); }

    void aJobOutlivesAnOutageOfItsFolder() {
        const std::string id = submit(waiting());
        m_sandbox->slurm("mv home/jobs{,.away}");
        QCOMPARE(stateOf(id), "PENDING");
        EXPECT_TEXT(run("cancel " + id).output, "Cancelled 1 job");
        m_sandbox->slurm("mv home/jobs{.away,}");
        QCOMPARE(liveJobs(), "");
        QCOMPARE(stateOf(id), "CANCELLED");
    }

    void aRequeuedJobIsLiveAgain() {
        const std::string id = submit({{"env", {{"STAND_IN_FAIL", "CUDA out of memory"}}}});
        const Json failed = m_sandbox->waitFor(id);
        EXPECT_JSON(failed["diagnosis"], "GPU memory");
        QCOMPARE(m_sandbox->slurm("scontrol requeue " + plainText(failed["jobs"])).all(), "");
        const Json again = run("runs --json").json()["runs"][0];
        EXPECT_JSON(Json({again["state"], again["diagnosis"]}), Json({"PENDING", ""}));
    }

    void cancelAsksTheQueueWhateverTheHistorySays() {
        for (const char* state : {"UNKNOWN", "FAILED"}) {
            const std::string id = submit(waiting());
            History().change(id, [&](Run& stored) {
                stored.state = stored.jobs.front().state = JobState::named(state);
                stored.watched = false;
            });
            QCOMPARE(run("cancel " + id).status, 0);
            QCOMPARE(liveJobs(), "");
        }
    }

    void aStrangerWithTheSameIdIsLeftAlone() {
        const std::string id = submit(waiting());
        const Run stored = History().find(id);
        m_sandbox->slurm(fmt::format("scontrol update JobId={} JobName=my-other-job", stored.jobs.front().id));
        QCOMPARE(stateOf(id), "UNKNOWN");
        EXPECT_TEXT(run("cancel " + id).output, "no live job");
        QCOMPARE(liveJobs(), "my-other-job\n");
        m_sandbox->slurm(fmt::format("scontrol update JobId={} JobName={}-train", stored.jobs.front().id, id));
        EXPECT_JSON(run("runs --json").json()["runs"][0]["state"], "PENDING");
    }

    void hiddenPartitionsAndTheUsersDefaultsHideNothing() {
        QCOMPARE(m_sandbox->slurm("scontrol create PartitionName=reserved Nodes=node1,node2 Hidden=YES").all(), "");
        const Path home = scratch();
        writeFile(home / ".profile",
                  fmt::format("PATH={}/bin:$PATH\nexport {{SQUEUE,SCANCEL,SINFO}}_PARTITION=practice\n",
                              m_sandbox->folder().string()));
        Json profile = waiting();
        profile.update({{"port", m_sandbox->addLogin({.home = home})}, {"partition", "reserved"}});
        const std::string id = submit(profile);
        QCOMPARE(stateOf(id), "PENDING");
        QCOMPARE(run("cancel " + id).status, 0);
        QCOMPARE(liveJobs(), "");
        const std::string probe = "probe --json --cluster " + m_sandbox->profileFile(profile).string();
        EXPECT_JSON(run(probe).json()["profile"]["max_nodes"], 2);
        const Json misspelt = run(probe + " --partition reservd").json();
        EXPECT_JSON(misspelt["profile"]["partition"], "reservd");
        EXPECT_TEXT(plainText(misspelt["summary"]), "reservd, which Slurm does not list");
    }

    void aRunWhosePlanCannotBeReadBlocksNothing() {
        const std::string id = submit(waiting());
        History().change(id, [](Run& stored) { stored.planText = replaced(stored.planText, "h100", "h100x4"); });
        QCOMPARE(run("runs").status, 0);
        QCOMPARE(run("cancel " + id).status, 0);
        QCOMPARE(stateOf(id), "CANCELLED");
    }

    void aTrialThatBreaksOffNamesWhatIsQueued() {
        const Path bin = scratch();
        writeFile(bin / "sbatch", R"(#!/bin/bash
[[ -e $0.used ]] && echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2 && exit 1
[[ $1 == --test-only ]] || touch "$0.used"
PATH=${PATH#*:} exec sbatch "$@"
)");
        writeFile(bin / ".profile", fmt::format("PATH={}:{}/bin:$PATH\n", bin.string(), m_sandbox->folder().string()));
        Json profile = waiting();
        profile["port"] = m_sandbox->addLogin({.home = bin});
        const Ran ran =
            run(fmt::format("submit --top 2 --cluster {} {}", m_sandbox->profileFile(profile).string(), smallJob));
        QCOMPARE(ran.status, 3);
        EXPECT_TEXT(ran.errors, "QOSMaxSubmitJobPerUserLimit");
        EXPECT_TEXT(ran.errors, "Submitted " + History().all().at(0).id);
    }

    void anImportLongerThanThePartitionAllowsStillStarts() {
        m_sandbox->slurm("scontrol update PartitionName=practice MaxTime=35");
        EXPECT_JSON(m_sandbox->waitFor(submit(Json::object(), "--task lora"))["state"], "COMPLETED");
    }
};

const Suite<LiveTest> liveSuite("live");

} // namespace meshplan::test

#include "livetest.moc"
