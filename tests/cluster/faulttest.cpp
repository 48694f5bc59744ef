#include "tests/support/random.h"
#include "tests/support/sandbox.h"

namespace meshplan::test {

/// Breaks a submission of three jobs at each of its steps. MESHPLAN_FAULTS sets how many times.
class FaultTest : public QObject {
    Q_OBJECT

    /// Stands before each command of the login node. It counts two steps for each, and strikes at the chosen one.
    static constexpr const char* tripwire = R"sh(#!/bin/bash
step() {
    read -r at kind <"$HOME/fault" || return
    echo >>"$HOME/steps"
    (($(wc -l <"$HOME/steps") == at)) || return
    echo "$kind" >"$HOME/struck"
    case $kind in
    client) kill -KILL "$(<"$HOME/client")" ;;
    link) kill -KILL "$LINK" ;;
    node) kill -KILL "$LINK" 0 ;;
    controller)
        pid=$(<"$(<"$MESHPLAN_SANDBOX/sockets")/slurmctld.pid")
        kill -STOP "$pid"
        setsid bash -c "sleep 6; kill -CONT $pid" </dev/null &>/dev/null &
        ;;
    esac
}
step
PATH=${PATH#*:} "${0##*/}" "$@"
status=$?
step
exit $status
)sh";

private slots:
    void noJobIsDoubledOrLost() {
        Sandbox sandbox;
        const Path home = scratch();
        for (const char* command : {"sbatch", "scontrol", "mkdir", "chmod", "ln", "touch"})
            writeFile(home / "bin" / command, tripwire);
        writeFile(home / ".bash_profile", "export LINK=$PPID PATH=$HOME/bin:$MESHPLAN_SANDBOX/bin:/usr/bin:/bin\n");
        const Path profile =
            sandbox.profileFile({{"port", sandbox.addLogin({.home = home})}, {"directives", "--begin=now+1day"}});
        const auto submitWith = [&](int at, const std::string& kind) {
            shell(fmt::format("rm -f steps struck; echo {} {} >fault; {} bash -c 'echo $$ >client; exec meshplan-cli "
                              "submit {} --task lora --cluster {}'",
                              at, kind, kind == "timer" ? fmt::format("timeout -s KILL 0.{:03}", 20 * at) : "",
                              smallJob, profile.string()),
                  home);
        };
        submitWith(0, "none");
        const int steps = int(readText(home / "steps").size());
        QCOMPARE_GT(steps, 20);
        sandbox.slurm("scancel --me");

        Random random(15);
        const int faults =
            qEnvironmentVariableIsSet("MESHPLAN_FAULTS") ? qEnvironmentVariableIntValue("MESHPLAN_FAULTS") : 24;
        std::map<std::string, int> outcomes;
        for (int fault = 0; fault < faults; ++fault) {
            const std::string kind =
                fault % 8 == 7 ? "controller" : random.of({"client", "link", "node", "node", "timer"});
            const int at = steps - fault * 7 % steps;
            qputenv("XDG_DATA_HOME", scratch().c_str());

            submitWith(at, kind);
            QVERIFY(kind == "timer" || std::filesystem::exists(home / "struck"));
            writeFile(home / "fault", "");
            QTRY_VERIFY_WITH_TIMEOUT(sandbox.slurm("squeue").status == 0, 30'000);

            const Ran listed = cli("runs --json");
            const Json runs = listed.json()["runs"];
            const std::string story = fmt::format("{} at step {}: {}", kind, at, listed.all());
            EXPECT(listed.status == 0 && runs.size() <= 1, "{}", story);
            const std::string state = runs.empty() ? "unrecorded" : runs[0]["state"];
            EXPECT(state == "PENDING" || state == "NOT_SUBMITTED" || state == "unrecorded", "{}", story);
            // All three jobs are queued and free to run, and the history has their ids; or nothing can run.
            const auto queued = [&] {
                return plainText(words(sandbox.slurm("squeue -h -S i -o '%i %r' | sed 's/ [^J].*//'").output, "\n"));
            };
            QTRY_VERIFY2(queued() == (state == "PENDING" ? plainText(runs[0]["jobs"]) : ""),
                         (story + queued()).c_str());
            EXPECT(state != "PENDING" || runs[0]["jobs"].size() == 3, "{}", story);
            QCOMPARE(sandbox.slurm("scancel --me; squeue -h -t all -o %j | sort | uniq -d").all(), "");
            ++outcomes[state];
        }
        qInfo("%d faults over %d steps: %s", faults, steps, toJsonText(outcomes).c_str());
        QVERIFY(outcomes["PENDING"] > 0 && outcomes["NOT_SUBMITTED"] > 0);
    }
};

const Suite<FaultTest> faultSuite("fault");

} // namespace meshplan::test

#include "faulttest.moc"
