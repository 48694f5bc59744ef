#include "tests/support/sandbox.h"

#include <fmt/format.h>

namespace meshplan::test {

/// What a run does by itself, with no meshplan watching. The runs share the cluster, so that their waits overlap.
class NightTest : public QObject {
    Q_OBJECT

    std::optional<Sandbox> m_sandbox;
    Path m_data;
    std::map<std::string, Json> m_runs;

    Ran run(const std::string& words) { return m_sandbox->slurm("meshplan-cli " + words); }
    Ran submit(const std::string& flags, const Json& profile = Json::object()) {
        return run(fmt::format("submit {0}/plan.yaml --json --cluster {1} {2}", m_data.string(),
                               m_sandbox->profileFile(profile).string(), flags));
    }
    void start(const std::string& name, const std::string& flags, const Json& variables,
               Json profile = Json::object()) {
        profile.update({{"env", variables}, {"exclusive", false}, {"directives", "--mem=50"}});
        const Ran ran = submit(flags, profile);
        EXPECT(ran.status == 0, "{}", ran.all());
        m_runs[name] = ran.json();
    }
    Json endOf(const std::string& name) { return m_sandbox->waitFor(m_runs.at(name)["run"]); }
    std::string logOf(const std::string& name) { return run("logs " + plainText(m_runs.at(name)["run"])).all(); }
    long attemptsOf(const std::string& name) {
        return long(words(replaced(logOf(name), "runs train.py", "\x01"), "\x01").size()) - 1;
    }
    std::string trainingJobOf(const std::string& name) { return plainText(m_runs.at(name)["steps"][1]["job"]); }
    bool logShows(const std::string& name, const char* text) {
        return QTest::qWaitFor(
            [&] {
                QTest::qWait(300);
                return logOf(name).contains(text);
            },
            60'000);
    }

private slots:
    void initTestCase() {
        m_sandbox.emplace();
        m_data = scratch();
        shell("touch text.bin text.idx", m_data);
        writeFile(m_data / "plan.yaml",
                  fmt::format("{{model: {{base: llama3-8b, num_layers: 2}}, target: bridge, gpu: h100, gpus: 1, "
                              "global_batch: 1, steps: 12, checkpoint_interval: 3, data: {}/text}}",
                              m_data.string()));
        const Json quick = {{"STAND_IN_STEP_SECONDS", 0.03}};
        start("renewed", "--steps-per-job 5", quick, {{"max_jobs", 6}});
        start("hung", "", {{"STAND_IN_HANG_STEP", 5}}, {{"hang_seconds", 6}});
        start("failing", "", {{"STAND_IN_FAIL", "ncclSystemError"}, {"STAND_IN_FAIL_STEP", 5}});
        start("nan", "", {{"STAND_IN_FAIL", "found NaN in local forward loss"}, {"STAND_IN_FAIL_STEP", 5}});
        start("oom", "", {{"STAND_IN_FAIL", "torch.OutOfMemoryError: CUDA out of memory."}});
        const Json slow = {{"STAND_IN_STEP_SECONDS", 0.5}};
        start("costly", "--steps 200", slow);
        start("cancelled", "--steps 200", slow);
    }
    void cleanupTestCase() { m_sandbox.reset(); }

    void aRunSavesAndStopsAtItsCeiling() {
        QVERIFY(logShows("costly", "iteration"));
        const Json& costly = m_runs["costly"];
        const Path notes = Path(plainText(costly["steps"][1]["log"])).parent_path() / "attempts";
        writeFile(notes / "seconds-earlier", fmt::format("{:.0f}\n", 3600 * costly["ceiling_gpu_hours"].get<double>()));
        const Json ended = endOf("costly");
        EXPECT_JSON(Json({ended["state"], ended["diagnosis"], attemptsOf("costly")}),
                    Json({"FAILED", "spending ceiling", 1}));
        EXPECT_TEXT(logOf("costly"), "saving checkpoint");
    }

    void aCancelledJobStaysCancelled() {
        QVERIFY(logShows("cancelled", "iteration"));
        m_sandbox->slurm("scancel " + trainingJobOf("cancelled"));
        EXPECT_JSON(Json({endOf("cancelled")["state"], attemptsOf("cancelled")}), Json({"CANCELLED", 1}));
    }

    void hopelessFailuresStopTheRunAtOnce() {
        EXPECT_JSON(Json({endOf("nan")["diagnosis"], attemptsOf("nan")}), Json({"NaN or Inf", 1}));
        EXPECT_JSON(Json({endOf("oom")["diagnosis"], attemptsOf("oom")}), Json({"GPU memory", 1}));
        EXPECT_JSON(endOf("oom")["steps"].back()["state"], Json("CANCELLED")); // the export
    }

    void aChainThatIsTooShortRenewsItself() {
        const Json ended = endOf("renewed");
        EXPECT_JSON(Json({ended["state"], ended["finished"], ended["jobs"].size(), attemptsOf("renewed")}),
                    Json({"COMPLETED", true, 4, 3}));
        EXPECT_TEXT(logOf("renewed"), "runs export.py");
    }

    void aHangIsEndedAndRestarted() {
        EXPECT_JSON(endOf("hung")["finished"], Json(true));
        EXPECT_TEXT(logOf("hung"), "the watchdog ends this attempt");
        EXPECT_TEXT(logOf("hung"), "Resuming from step 3");
    }

    void twoFailuresWithoutProgressStopTheRun() {
        EXPECT_JSON(Json({endOf("failing")["state"], attemptsOf("failing")}),
                    Json({"FAILED", 3})); // the first one saved
        EXPECT_TEXT(logOf("failing"), "failed twice");
    }

    void aCheckpointIsExportedLaterAndFineTuned() {
        const Json trained = endOf("hung");
        const std::string id = trained["run"];
        EXPECT_TEXT(run(fmt::format("export {} --step 7", id)).errors, "It has: 3, 6, 9, 12");
        EXPECT_TEXT(run(fmt::format("export {} --adapter", id)).errors, "only LoRA");
        m_runs["export"] = run(fmt::format("export {} --step 6 --json", id)).json();
        EXPECT_JSON(Json({endOf("export")["state"], m_runs["export"]["jobs"].size()}), Json({"COMPLETED", 1}));
        EXPECT_TEXT(logOf("export"), "runs export.py");
        const Json next = run(fmt::format("new --from-run {} --data /d/chats.jsonl --json", id)).json()["plan"];
        EXPECT_JSON(Json({next["task"], next["initial_checkpoint"]}), Json({"sft", trained["export"]}));
    }

    void rawTextIsLookedAtAndThenTokenizedWithoutGpus() {
        const Path folder = scratch();
        const std::string record = toJsonText({{"text", "a"}}) + "\n";
        writeFile(folder / "a.jsonl", record + "{\"content\": \"b\"}\n");
        EXPECT_TEXT(submit("--data " + folder.string()).errors, "a.jsonl, line 2: pre-training needs a text");
        writeFile(folder / "a.jsonl", record);
        shell("gzip a.jsonl", folder);
        const Json sent =
            submit("--data " + folder.string(), {{"directives", "--begin=now+1day"}, {"notify_email", "me@localhost"}})
                .json();
        EXPECT_TEXT(plainText(sent["data"]), "a.jsonl.gz");
        const auto jobOf = [&](int step) {
            return m_sandbox->slurm("scontrol show job " + plainText(sent["jobs"][step])).output;
        };
        EXPECT(jobOf(0).contains("tokenizing") && !jobOf(0).contains("gres:gpu") && jobOf(1).contains("gres:gpu"), "{}",
               jobOf(0));
        EXPECT_TEXT(jobOf(2), "MailUser=me@localhost MailType=END,FAIL");
    }
};

const Suite<NightTest> nightSuite("night");

} // namespace meshplan::test

#include "nighttest.moc"
