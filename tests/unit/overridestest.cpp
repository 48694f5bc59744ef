#include "model/plan/overrides.h"
#include "model/advise/check.h"
#include "model/plan/coreattributes.h"
#include "model/plan/planfile.h"
#include "tests/support/harness.h"

namespace meshplan::test {

class OverridesTest : public QObject {
    Q_OBJECT

    static Plan planWith(const std::string& keys) {
        return planFromYaml("{model: qwen3-30b-a3b, gpu: h100, gpus: 64, ep: 8, global_batch: 64, " + keys + "}");
    }
    static std::vector<Fix> fixesOfOverride(const Plan& plan, std::string_view key) {
        Verdict verdict = check(plan, {});
        std::erase_if(verdict.issues, [&](const Issue& issue) {
            return issue.rule != "override-of-a-key" || issue.fields.front() != key;
        });
        addFixes(verdict, plan, {});
        return verdict.valid || verdict.issues.empty() ? std::vector<Fix>() : verdict.issues.front().fixes;
    }

private slots:
    void aGovernedOverrideIsRefusedAndMigrates_data() {
        QTest::addColumn<QString>("target");
        QTest::addColumn<QString>("overrides");
        QTest::addColumn<QString>("keys");
        const auto row = [](const char* target, const char* overrides, const char* keys) {
            QTest::newRow(overrides) << target << overrides << keys;
        };
        row("nemo2", "{trainer.strategy.tensor_model_parallel_size: 2}", "{tp: 2}");
        row("nemo2", "{recipe.optim.config.lr: 1.0e-4, optim.config.clip_grad: 0.5}",
            "{learning_rate: 1.0e-4, overrides: {optim.config.clip_grad: 0.5}}");
        row("nemo2", "{trainer: {max_steps: 7}}", "{steps: 7}");
        row("nemo2", "{model.config.moe_enable_deepep: true, model.config.moe_token_dispatcher_type: flex}",
            "{moe_dispatcher: deepep}");
        row("bridge", "{train.global_batch_size: 128}", "{global_batch: 128}");
        row("bridge", "{mixed_precision: bf16_with_fp8_current_scaling_mixed}", "{precision: fp8-cs}");
        row("bridge",
            "{model.recompute_method: uniform, model.recompute_granularity: full, model.recompute_num_layers: 1}",
            "{recompute_layers: 48}");
        row("bridge", "{model.recompute_granularity: selective, model.recompute_modules: [moe]}",
            "{recompute_modules: [moe]}");
        row("bridge", "{model.moe_router_force_load_balancing: true}", "{moe_routing: forced-balance}");
        row("bridge", "{model.moe_aux_loss_coeff: 0.02}", "{model: {base: qwen3-30b-a3b, moe_aux_loss_coeff: 0.02}}");
    }

    void aGovernedOverrideIsRefusedAndMigrates() {
        QFETCH(QString, target);
        QFETCH(QString, overrides);
        QFETCH(QString, keys);
        const Json meantKeys = parseYaml(keys.toStdString()).value;
        const std::string meant = planText(changed(planWith("target: " + target.toStdString()), meantKeys));
        const Plan typed =
            planWith(fmt::format("target: {}, overrides: {}", target.toStdString(), overrides.toStdString()));
        const std::vector<Fix> fixes = fixesOfOverride(typed, meantKeys.begin().key());
        QCOMPARE(fixes.size(), 1U);
        QCOMPARE(planText(changed(typed, fixes.front().set)), meant);
        QCOMPARE(planText(planFromYaml(planText(typed))), meant);
    }

    void aValueThatNoKeyCanSayIsKeptButRefused() {
        const Plan stored =
            planWith("version: 1, target: bridge, overrides: {model.moe_expert_capacity_factor: 1.25, a.b: 1}");
        QCOMPARE(stored.overrides.size(), 2U);
        EXPECT_JSON(fixesOfOverride(stored, "moe_routing").at(0).set, Json({{"overrides", {{"a.b", 1}}}}));
        QCOMPARE(planWith("version: 1, overrides: {optim.config.lr: fast}").overrides.size(), 1U);
    }

    void otherObjectsMayUseTheSameNames() {
        QVERIFY(
            check(planWith("target: bridge, overrides: {model.vision_config.num_layers: 2, optimizer.clip_grad: 2}"),
                  {})
                .valid);
    }

    void everyGoverningKeyExists() {
        for (const CoreAttribute& attribute : coreAttributes())
            EXPECT(planTable().find(attribute.key) != nullptr, "{}", attribute.name);
        for (const Target& target : targets()) {
            for (const Release& release : target.releases) {
                for (const auto* attributes : {&release.attributeKeys, &release.attributeOwners}) {
                    for (const auto& [attribute, key] : *attributes)
                        EXPECT(planTable().find(key) != nullptr, "{}", attribute);
                }
            }
        }
    }
};

const Suite<OverridesTest> overridesSuite("overrides");

} // namespace meshplan::test

#include "overridestest.moc"
