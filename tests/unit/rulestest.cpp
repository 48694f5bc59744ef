#include "model/rules/rules.h"
#include "model/advise/alternatives.h"
#include "model/advise/check.h"
#include "model/plan/fields.h"
#include "model/plan/planfile.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

namespace meshplan::test {

class RulesTest : public QObject {
    Q_OBJECT

    static std::set<std::string> rulesBroken(const Plan& plan, Severity severity = Severity::Error,
                                             const Site& site = {}) {
        std::set<std::string> rules;
        for (const Issue& issue : findIssues(plan, site))
            if (issue.severity == severity)
                rules.emplace(issue.rule);
        return rules;
    }

private slots:
    void agreesWithBothMegatrons() {
        Strings wrong;
        for (int line = 0; const Json& row : referenceRows("verdicts")) {
            ++line;
            for (const std::string suffix : {"", "_0_19"}) {
                const Plan plan = changed(planOf(row["plan"]), {{"target", suffix.empty() ? "nemo2" : "bridge"}});
                const std::set<std::string> rules = rulesBroken(plan);
                if (row["valid" + suffix] == true ? !rules.empty() : !rules.contains(row["rule" + suffix]))
                    wrong.push_back(fmt::format("line {}{}: {} for {}", line, suffix, plainText(rules),
                                                row.value("rule" + suffix, "valid")));
                if (row["valid"] == true)
                    EXPECT_JSON(Json({plan.dp(), plan.expertDp(), plan.microbatches()}),
                                Json({row["dp"], row["expert_dp"], row["microbatches"]}));
            }
        }
        EXPECT(wrong.empty(), "{} differ: {}", wrong.size(), plainText(wrong));
    }

    void judgesReportedFailures() {
        for (const Json& row : referenceRows("reports")) {
            const Verdict verdict = check(planOf(row["plan"]), {});
            EXPECT(verdict.valid == (row["expect"] != "invalid"), "{}", plainText(row["source"]));
            if (row["firm"] == true && row["expect"] == "ok")
                EXPECT(!verdict.overflows(), "{}", plainText(row["source"]));
        }
    }

    void addedRules_data() {
        QTest::addColumn<QString>("plan");
        QTest::addColumn<bool>("error");
        const auto row = [](const char* rule, const char* plan, bool error = true) {
            QTest::newRow(rule) << plan << error;
        };
        row("precision-needs-gpu", "{model: llama3-8b, gpu: h100, precision: fp8-mx}");
        row("precision-needs-target", "{model: llama3-8b, gpu: b200, precision: nvfp4}");
        row("fsdp-with-cuda-graphs", "{model: llama3-8b, gpu: h100, fsdp: true, cuda_graphs: true}");
        row("fsdp-with-pp", "{model: llama3-8b, gpu: h100, fsdp: true, pp: 2}");
        row("user-buffers-with-expandable-segments",
            "{model: llama3-8b, gpu: h100, user_buffers: true, expandable_segments: true}");
        row("a2a-overlap", "{model: qwen3-30b-a3b, gpu: h100, target: bridge, moe_a2a_overlap: true}");
        row("lora-targets", "{model: llama3-8b, gpu: h100, task: lora, lora_targets: [in_proj]}");
        row("no-recipe", "{model: gpt3-175b, gpu: h100, task: lora, target: nemo2}");
        row("forced-balance-on-own-data",
            "{model: mixtral-8x7b, gpu: h100, moe_routing: forced-balance, data: /d/text}");
        row("quantized-experts-cannot-resume",
            "{model: mixtral-8x7b, gpu: h100, precision: fp8-ds, data: /d/text, quantized_weights: true}");
        row("fsdp-with-weights", "{model: llama3-8b, gpu: h100, target: bridge, task: sft, fsdp: true}");
        row("fsdp-without-checkpoints", "{model: llama3-8b, gpu: h100, fsdp: true, data: /d/text}");
        row("fsdp-with-precision-aware", "{model: llama3-8b, gpu: h100, fsdp: true, precision_aware_optimizer: true}");
        row("packing-with-cp", "{model: llama3-8b, gpu: h100, task: lora, cp: 2}");
        row("precision-aware-with-delayed-scaling",
            "{model: llama3-8b, gpu: h100, precision: fp8-ds, precision_aware_optimizer: true}");
        row("cuda-graphs-with-packing", "{model: llama3-8b, gpu: h100, target: bridge, task: lora, cuda_graphs: true}");
        row("cuda-graphs-with-dropless", "{model: mixtral-8x7b, gpu: h100, cuda_graphs: true}", false);
        row("cuda-graphs-need-fixed-shapes", "{model: qwen3-30b-a3b, gpu: gb200, target: bridge, gpus: 8, ep: 8, "
                                             "cuda_graphs: true, cuda_graph_scope: [full_iteration]}");
        row("iteration-graph-with-examples",
            "{model: llama3-8b, gpu: h100, task: sft, cuda_graphs: true, cuda_graph_scope: [full_iteration]}");
        row("iteration-graph-with-validation", "{model: llama3-8b, gpu: h100, target: bridge, data: /d/text, "
                                               "cuda_graphs: true, cuda_graph_scope: [full_iteration]}");
        row("tp-leaves-nvlink", "{model: llama3-8b, gpu: h100, gpus: 8, gpus_per_node: 4, tp: 8}", false);
        row("ep-leaves-nvlink", "{model: qwen3-30b-a3b, gpu: h100, gpus: 32, ep: 32}", false);
        row("pipeline-bubble", "{model: llama3-8b, gpu: h100, pp: 8, global_batch: 8}", false);
        row("partial-node", "{model: llama3-8b, gpu: h100, gpus: 4}", false);
    }

    void addedRules() {
        QFETCH(const QString, plan);
        QFETCH(const bool, error);
        QCOMPARE(plainText(rulesBroken(planFromYaml(plan.toStdString()), error ? Severity::Error : Severity::Warning)),
                 QTest::currentDataTag());
    }

    void knowsTheCluster() {
        const Site site{{.timeLimit = {7200}, .gpu = "a100", .maxNodes = 2, .maxTime = {3600}}};
        QCOMPARE(plainText(rulesBroken(planFromYaml("{model: llama3-8b, gpu: h100, gpus: 64}"), Severity::Error, site)),
                 "cluster-gpu, cluster-nodes, cluster-time");
    }

    void spellsOutTheArithmeticOnce() {
        const Verdict verdict =
            check(planFromYaml(
                      "{model: qwen3-235b-a22b, gpu: gb200, gpus: 64, pp: 8, ep: 32, etp: 1, pipeline_layout: auto}"),
                  {});
        QCOMPARE(verdict.issues.size(), 1U);
        EXPECT_TEXT(verdict.issues.front().message, "1 x 32 x 8 = 256");
    }

    void theFirstFixMendsASingleProblem() {
        std::vector<Plan> plans;
        for (const Json& row : referenceRows("verdicts"))
            for (const char* target : {"nemo2", "bridge"})
                plans.push_back(changed(planOf(row["plan"]), {{"target", target}}));
        Random random(1);
        std::generate_n(std::back_inserter(plans), 400, [&] { return random.plan(); });
        int single = 0;
        for (const Plan& plan : plans) {
            if (countErrors(plan, {}) != 1)
                continue;
            ++single;
            Verdict verdict = check(plan, {});
            verdict.issues.resize(1);
            addFixes(verdict, plan, {});
            const Issue& issue = verdict.issues.front();
            if (issue.fixes.empty() || countErrors(changed(plan, issue.fixes.front().set), {}) > 0)
                QTest::qFail((issue.message + toJsonText(savedForm(plan))).c_str(), __FILE__, __LINE__);
        }
        QVERIFY(single > 500);
    }

    void fixesLeaveTheTrainingAloneFirst() {
        const Plan plan =
            planFromYaml("{model: llama3-70b, gpu: h100, gpus: 64, tp: 4, pp: 8, vp: 3, global_batch: 128}");
        Verdict verdict = check(plan, {});
        addFixes(verdict, plan, {});
        EXPECT_JSON(verdict.issues.front().fixes.front().set,
                    Json({{"vp", 1}})); // 2 and 5 would be nearer, but would not fit
    }

    void memoryFixesFit() {
        const Plan plan = planFromYaml("{model: llama3-70b, gpu: h100, gpus: 64, tp: 2, global_batch: 128}");
        Verdict verdict = check(plan, {});
        QVERIFY(verdict.valid && verdict.overflows());
        addFixes(verdict, plan, {});
        QVERIFY(!verdict.issues.front().fixes.empty());
        for (const Fix& fix : verdict.issues.front().fixes) {
            const Verdict after = check(changed(plan, fix.set), {});
            QVERIFY(after.valid && !after.overflows() && !fix.set.contains("global_batch"));
        }
    }

    void pickersMarkWhatWorks() {
        std::vector<int> working;
        for (const SizeChoice& choice : sizeChoices(
                 planFromYaml("{model: llama3-70b, gpu: h100, gpus: 64, tp: 4, pp: 8, global_batch: 128}"), "vp"))
            if (choice.works)
                working.push_back(choice.value);
        QCOMPARE(plainText(working), "1, 2, 5, 10");
    }
};

const Suite<RulesTest> rulesSuite("rules");

} // namespace meshplan::test

#include "rulestest.moc"
