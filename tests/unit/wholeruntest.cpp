#include "model/advise/check.h"
#include "model/advise/outlook.h"
#include "model/base/errors.h"
#include "model/cluster/slurm/jobfolder.h"
#include "model/job/firstrecords.h"
#include "model/plan/planfile.h"
#include "tests/support/harness.h"
#include "tests/support/jobs.h"
#include "tests/support/random.h"

namespace meshplan::test {

/// A training from its data to its export: its length, its defaults in both formats, and what it takes.
class WholeRunTest : public QObject {
    Q_OBJECT

    static Plan training(const std::string& keys) {
        return planFromYaml("model: llama3-8b\ntarget: bridge\ngpu: h100\ngpus: 64\ntp: 2\nglobal_batch: 512\n"
                            "seq_len: 4096\ndata: /d/text\n" +
                            keys);
    }
    static Outlook outlookOf(const Plan& plan, const Site& site = {}) {
        return {plan, site, estimate(plan, site).value()};
    }
    static Site fourHours() { return {{.timeLimit = {4 * 3600}}}; }

private slots:
    void aBudgetSetsTheStepsOfOwnDataAlone() {
        const Plan plan = training("token_budget: 100B");
        QCOMPARE(plan.steps(), 47'684);
        EXPECT_TEXT(fileOf(plan, "train.py"), "lr_decay_iters = 47684\n");
        QCOMPARE(changed(plan, {{"data", "mock"}}).steps(), 100);
        QVERIFY(check(changed(plan, {{"steps", 47'684}}), {}).valid);
        QVERIFY(!check(changed(plan, {{"steps", 100}}), {}).valid);
    }

    void epochsLeaveTheStepsToTheJob() {
        const Plan plan = training("epochs: 2");
        QVERIFY(outlookOf(plan).json()["steps"].is_null());
        EXPECT_TEXT(outlookOf(plan).describeCeiling(), "per billion tokens");
        EXPECT_TEXT(fileOf(plan, "train.py"), "lr_decay_iters = steps\n");
    }

    void formatOneSpendsAndDeletesNoMoreThanItDid() {
        const Plan old = training("version: 1\ntoken_budget: 100B");
        const Json saved = savedForm(old);
        EXPECT_JSON(
            Json({saved["version"], saved["steps"], saved["chain"], saved["retries"], saved["checkpoint_interval"],
                  saved["keep_checkpoints"], saved["export"], saved["token_budget"]}),
            Json({2, 100, 1, 0, 500, "all", "none", 1e11}));
        QCOMPARE(planText(planFromYaml(planText(old))), planText(old));
        QVERIFY(check(old, fourHours()).valid && !outlookOf(old, fourHours()).mostGpuHours);
        QVERIFY(!fileOf(old, "train.py").contains("kept_checkpoints") &&
                !fileOf(old, "train.sbatch").contains("--requeue"));
        QCOMPARE(planFromYaml("{version: 1, model: llama3-8b, gpu: h100}").keepCheckpoints, 2); // as NeMo 2 kept
        QVERIFY(check(planFromYaml("{version: 1, model: llama3-8b, gpu: h100, tp: 4}"), {}).issues.empty());
    }

    void theChainIsAsLongAsNeededWithinTheLimits() {
        const Plan plan = training("token_budget: 100B");
        const WholeRun run = outlookOf(plan, fourHours()).run;
        QVERIFY(run.jobs > 1 && run.jobs * 4 * 3600.0 > run.seconds && (run.jobs - 2) * 3.9 * 3600 < run.seconds);
        QCOMPARE(outlookOf(plan, {{.timeLimit = {4 * 3600}, .maxJobs = 10}}).run.jobs, 6);
        QCOMPARE(outlookOf(plan).run.jobs, 1);
        QVERIFY(!fileOf(plan, "train.sbatch", noProfile()).contains("--time"));
    }

    void moreFailuresCostMoreAndBringCheckpointsCloser() {
        Random random(14);
        for (int round = 0; round < 200; ++round) {
            const Plan plan = changed(
                training(""), {{"gpus", random.of({8, 64, 1024})}, {"token_budget", random.of({1e9, 1e11, 1e13})}});
            const double rate = random.of({0.0, 1e-6, 2e-5, 1e-3});
            const Outlook calm =
                outlookOf(plan, {{.timeLimit = {random.of({0, 4 * 3600})}, .failuresPerGpuHour = rate}});
            const Outlook rough = outlookOf(plan, {{.timeLimit = {4 * 3600}, .failuresPerGpuHour = 10 * rate + 1e-4}});
            QVERIFY(0 < rough.goodput && rough.goodput < calm.goodput && calm.goodput < 1);
            QCOMPARE_LE(rough.run.saveInterval, calm.run.saveInterval);
            QCOMPARE(calm.mostGpuHours.value(), 1.5 * calm.run.seconds / 3600 * plan.gpus());
        }
    }

    void theAutomaticIntervalBeatsFarOffOnes() {
        const Plan plan = changed(training("token_budget: 1T"), {{"gpus", 1024}, {"eval_interval", 500}});
        const WholeRun best = outlookOf(plan).run;
        for (const int interval : {best.saveInterval / 4, best.saveInterval * 4})
            QCOMPARE_GT(outlookOf(changed(plan, {{"checkpoint_interval", interval}})).run.seconds, best.seconds);
    }

    void aBudgetGetsNoBenchmarkShortcuts() {
        const std::string preset = "--model deepseek-v3 --gpu b200 --json";
        EXPECT_JSON(cli("new --token-budget 1T " + preset).json()["plan"]["moe_routing"], Json("natural"));
        const Plan kept = changed(planOf(cli("new " + preset).json()["plan"]), {{"token_budget", "1T"}});
        const std::vector<Issue> issues = check(kept, {}).issues;
        const auto warning = std::ranges::find(issues, "shortcut-in-budget", &Issue::rule);
        QVERIFY(warning != issues.end() && warning->message.contains("Real training"));
    }

    void everyHyperparameterIsAFigureThatReachesTheJob() {
        const Json shown = completeForm(training("steps: 1000"));
        EXPECT_JSON(Json({shown["learning_rate"], shown["warmup_steps"], shown["weight_decay"], shown["lr_schedule"]}),
                    Json({3e-4, 100, 0.033, "cosine"}));
        EXPECT_JSON(completeForm(training("overrides: {optimizer.clip_grad: 0.5}"))["clip_grad"], Json(0.5));
        EXPECT_TEXT(fileOf(training("weight_decay: 0.25"), "train.py"), "end_weight_decay = 0.25\n");
    }

    void firstRecordsAreNamedOrRefusedByLine() {
        const Plan tuning = training("task: sft");
        const auto line = [](const Json& record) { return toJsonText(record); };
        const std::string chat = line({{"messages", Json::array()}});
        EXPECT_TEXT(describeFirstRecords(tuning, {"\xEF\xBB\xBF" + chat + "\r", "", chat}), "chats");
        EXPECT_TEXT(describeFirstRecords(tuning, {line({{"prompt", "a"}, {"completion", "b"}})}), "completion");
        EXPECT_TEXT(refusal([&] { describeFirstRecords(tuning, {chat, "", line({{"text", "a"}})}); }), "line 3");
        EXPECT_TEXT(refusal([&] { describeFirstRecords(training(""), {chat}); }), "Its keys are: messages");
        EXPECT_TEXT(refusal([&] { describeFirstRecords(changed(tuning, {{"target", "nemo2"}}), {chat}); }),
                    "cannot read");
    }
};

const Suite<WholeRunTest> wholeRunSuite("wholerun");

} // namespace meshplan::test

#include "wholeruntest.moc"
