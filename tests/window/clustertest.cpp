#include "model/plan/planfile.h"
#include "tests/support/sandbox.h"
#include "tests/window/driver.h"
#include "ui/cluster/clusterpicker.h"

#include <QPlainTextEdit>

#include <QSignalSpy>

namespace meshplan::test {

class ClusterTest : public QObject {
    Q_OBJECT

    std::optional<Sandbox> m_sandbox;

    static void pickSmallJob(Driver& user) {
        user.choose("model", "Llama 3 8B");
        user.choose("preset", "pretrain, 8 GPUs, bf16, nemo2");
        user.type("gpus", "16");
        user.type("steps", "30");
    }
    static std::string newest(Driver& user) {
        const Rows rows = user.find<QTabWidget>("pages").currentIndex() == 6 ? user.table("runs") : Rows();
        return rows.size() > 1 ? plainText(rows[1]) : "";
    }
    static std::string logText(Driver& user) { return user.find<QPlainTextEdit>("log").toPlainText().toStdString(); }

private slots:
    void initTestCase() { m_sandbox.emplace(); }
    void cleanupTestCase() { m_sandbox.reset(); }
    void init() { qputenv("XDG_DATA_HOME", scratch().c_str()); }

    void fromThePickersToACompletedJob() {
        {
            Driver user({.cluster = m_sandbox->profileFile().string()});
            user.click("submit"); // 64 GPUs are more than it has
            QTRY_VERIFY_WITH_TIMEOUT(matches(user.text("notice"), "(?i)node"), 30'000);
            QCOMPARE(user.plan().gpus(), 64);
            pickSmallJob(user);
            user.click("submit");
            user.click("submit");
            QTRY_VERIFY_WITH_TIMEOUT(matches(newest(user), "COMPLETED, [0-9].*training finished"), 60'000);
            QTRY_VERIFY(logText(user).contains("training finished"));
            EXPECT_TEXT(logText(user), "rank 15 of 16");
            if (qEnvironmentVariableIsSet("MESHPLAN_SHOTS"))
                user.window.grab().save(qEnvironmentVariable("MESHPLAN_SHOTS") + "/runs.png");
        }
        Driver again;
        again.showPage("Runs");
        QTRY_COMPARE(again.table("runs").size(), 2U);
        again.click("reopen");
        EXPECT_JSON(Json({again.plan().model->id(), again.plan().gpus(), again.plan().steps()}),
                    Json({"llama3-8b", 16, 30}));
    }

    void theProfileEditorQueuesAMeasurement() {
        Driver user({.cluster = m_sandbox->profileFile().string()});
        user.onDialog([](QWidget& dialog) {
            if (qEnvironmentVariableIsSet("MESHPLAN_SHOTS"))
                dialog.grab().save(qEnvironmentVariable("MESHPLAN_SHOTS") + "/profile.png");
            Driver::press(dialog, "Save and measure");
        });
        user.find<ui::ClusterPicker>("cluster").edit();
        QTRY_VERIFY_WITH_TIMEOUT(matches(newest(user), "measure.*COMPLETED.*measured nothing"), 60'000);
    }

    void aRunIsCancelled() {
        Driver user({.cluster = m_sandbox->profileFile({{"env", {{"STAND_IN_STEP_SECONDS", 2}}}}).string()});
        pickSmallJob(user);
        user.click("submit");
        QTRY_VERIFY_WITH_TIMEOUT(newest(user).contains("RUNNING"), 30'000);
        user.answer("Cancel the run");
        user.click("cancel run");
        QTRY_VERIFY_WITH_TIMEOUT(newest(user).contains("CANCELLED"), 30'000);
    }

    void anOverflowNeedsConsentAndItsFailureGetsAFix() {
        Driver user({.cluster = m_sandbox->profileFile({{"env", {{"STAND_IN_FAIL", "CUDA out of memory"}}}}).string()});
        pickSmallJob(user);
        user.type("micro_batch", "4");
        user.answer("Submit anyway");
        user.click("submit");
        QTRY_VERIFY_WITH_TIMEOUT(matches(newest(user), "FAILED.*GPU memory"), 60'000);
        QTest::qWait(qEnvironmentVariableIsSet("MESHPLAN_SHOTS") ? 1500 : 0);
        if (qEnvironmentVariableIsSet("MESHPLAN_SHOTS"))
            user.window.grab().save(qEnvironmentVariable("MESHPLAN_SHOTS") + "/failed.png");
        user.answer("Discard");
        Driver::press(user.find("diagnosis"), "Use ");
        EXPECT_TEXT(user.text("verdict"), "Fits");
    }

    void aRunResumesAfterConsentToItsFolder() {
        const Path folder = scratch();
        shell("touch text.bin text.idx; mkdir old; echo 2 >old/latest_checkpointed_iteration.txt", folder);
        Driver user({.plan = writeFile(
                         folder / "plan.yaml",
                         fmt::format("{{model: llama3-8b, gpu: h100, tp: 4, steps: 8, steps_per_job: 3, chain: 1, "
                                     "data: {0}/text, checkpoint_dir: {0}/old}}",
                                     folder.string())),
                     .cluster = m_sandbox->profileFile().string()});
        user.answer("Continue from them");
        user.click("submit");
        QTRY_VERIFY_WITH_TIMEOUT(newest(user).contains("stopped before the last step"), 60'000);
        if (qEnvironmentVariableIsSet("MESHPLAN_SHOTS"))
            user.window.grab().save(qEnvironmentVariable("MESHPLAN_SHOTS") + "/resume.png");
        user.click("resume");
        user.click("resume");
        QTRY_VERIFY_WITH_TIMEOUT(newest(user).contains("training finished"), 60'000);
        QTRY_VERIFY(logText(user).contains("Resuming from step 5"));
        QCOMPARE(user.table("runs").size(), 3U);
        QVERIFY(!user.find("resume").isEnabled());
    }

    void aRunIsExportedAndFineTuned() {
        const Path folder = scratch();
        writeFile(folder / "text.jsonl", toJsonText({{"text", "a"}}) + "\n");
        Driver user({.plan = writeFile(
                         folder / "plan.yaml",
                         fmt::format("{{model: llama3-8b, target: bridge, gpu: h100, tp: 4, global_batch: 8, steps: 4, "
                                     "initial_checkpoint: 'hf://meta-llama/Meta-Llama-3-8B', data: {}/text.jsonl}}",
                                     folder.string())),
                     .cluster = m_sandbox->profileFile().string()});
        const QSignalSpy endings(user.window.findChild<ui::RunStore*>(), &ui::RunStore::ended);
        user.click("submit");
        QTRY_COMPARE_WITH_TIMEOUT(endings.size(), 1, 60'000);
        QTRY_VERIFY(user.find<QLabel>("places").text().contains("checkpoints/export/last"));
        if (qEnvironmentVariableIsSet("MESHPLAN_SHOTS"))
            user.window.grab().save(qEnvironmentVariable("MESHPLAN_SHOTS") + "/export.png");
        user.answer("Queue the export");
        user.click("export run");
        QTRY_VERIFY_WITH_TIMEOUT(newest(user).contains("exported"), 60'000);
        user.click("fine-tune run");
        QTRY_VERIFY_WITH_TIMEOUT(user.plan().task == Task::Sft, 30'000);
        EXPECT_TEXT(user.plan().initialCheckpoint, "/checkpoints");
    }

    void aRunResumesWithoutItsFaultyNode() {
        const Path folder = scratch();
        shell("touch text.bin text.idx", folder);
        const Json failing{{"STAND_IN_FAIL", "[rank0]: RuntimeError: CUDA error: uncorrectable ECC error encountered"}};
        Driver user(
            {.plan = writeFile(folder / "plan.yaml",
                               fmt::format("{{model: llama3-8b, gpu: h100, tp: 4, data: {}/text}}", folder.string())),
             .cluster = m_sandbox->profileFile({{"env", failing}}).string()});
        user.click("submit");
        QTRY_VERIFY_WITH_TIMEOUT(matches(newest(user), "FAILED.*faulty GPU"), 60'000);
        const auto* elsewhere = user.window.findChild<QPushButton*>("resume elsewhere");
        QTRY_COMPARE(elsewhere->text(), "Resume without node1");
        if (qEnvironmentVariableIsSet("MESHPLAN_SHOTS"))
            user.window.grab().save(qEnvironmentVariable("MESHPLAN_SHOTS") + "/faulty.png");
        user.click("resume elsewhere");
        QTRY_COMPARE_WITH_TIMEOUT(elsewhere->text(), "Resume without node2", 60'000);
    }

    void aSecondClickQueuesNoSecondTraining() {
        const Path folder = scratch();
        shell("touch text.bin text.idx", folder);
        Driver user(
            {.plan = writeFile(folder / "plan.yaml",
                               fmt::format("{{model: llama3-8b, gpu: h100, tp: 4, data: {}/text}}", folder.string())),
             .cluster = m_sandbox->profileFile({{"directives", "--begin=now+1day"}}).string()});
        user.click("submit");
        QTRY_VERIFY_WITH_TIMEOUT(user.text("notice").contains("Submitted"), 30'000);
        user.click("submit");
        EXPECT_TEXT(user.text("notice"), "already PENDING");
        m_sandbox->slurm("scancel --me");
    }

    void aTrialIsSubmittedFromTheSearch() {
        Driver user({.cluster = m_sandbox->profileFile().string()});
        pickSmallJob(user);
        user.act("find best");
        Driver::press(user.window, "Benchmark the top");
        QTRY_VERIFY_WITH_TIMEOUT(
            !newest(user).empty() && plainText(user.table("runs")).contains("the fastest of its trial"), 90'000);
    }

    void aNewProfileIsTestedAndSaved() {
        const Profile practice = m_sandbox->profile();
        Driver user;
        user.onDialog([&](QWidget& dialog) {
            for (const auto& [name, text] : std::initializer_list<std::pair<const char*, std::string>>{
                     {"profile name", "mine"},
                     {"host", "127.0.0.1"},
                     {"port", std::to_string(practice.port.value())},
                     {"identity_file", practice.identityFile},
                     {"known_hosts", writeFile(scratch() / "known", "").string()},
                     {"ssh_config", "none"},
                     {"env", "A: 1.10"}})
                user.type(name, text.c_str());
            user.answer("Trust this key");
            user.click("test");
            std::ignore = QTest::qWaitFor([&] { return user.text("answer").contains("Slurm 22"); }, 30'000);
            if (qEnvironmentVariableIsSet("MESHPLAN_SHOTS"))
                dialog.grab().save(qEnvironmentVariable("MESHPLAN_SHOTS") + "/profile.png");
            Driver::press(dialog, "Save");
        });
        user.act("new cluster");
        const Profile saved = readProfile(profilePath("mine"));
        EXPECT_JSON(Json({saved.partition, saved.maxNodes.value_or(0), saved.env.at(0).second}),
                    Json({"practice", 2, "1.10"}));
        EXPECT_TEXT(user.text("message"), "mine can give a job 2");
    }
};

const Suite<ClusterTest> clusterSuite("cluster");

} // namespace meshplan::test

#include "clustertest.moc"
