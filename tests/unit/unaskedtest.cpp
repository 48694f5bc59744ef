// No fix, preset, search result or recommendation changes the training without saying so.
#include "model/advise/check.h"
#include "model/advise/recommend.h"
#include "model/plan/planfile.h"
#include "model/search/search.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

namespace meshplan::test {

class UnaskedTest : public QObject {
    Q_OBJECT

    /// Spelled out, so that a field with the wrong role is noticed.
    static Strings changedTraining(const Plan& before, const Plan& after) {
        Strings keys =
            words("task precision seq_len global_batch steps data validation_data tokenizer packed_sequences "
                  "learning_rate seeds grad_reduce_in_fp32 precision_aware_optimizer adam_moments "
                  "fp8_activation_input checkpoint_dir initial_checkpoint overrides",
                  " ");
        if (after.task == Task::Lora)
            keys.insert(keys.end(), {"lora_rank", "lora_alpha", "lora_targets"});
        if (after.architecture().experts > 0)
            keys.emplace_back("moe_routing");
        std::erase_if(keys, [&](const std::string& key) {
            return planTable().effective(before, key) == planTable().effective(after, key);
        });
        return keys;
    }

    static bool namesAll(const std::string& text, const Strings& keys) {
        return std::ranges::all_of(keys, [&](const std::string& key) { return text.contains(key); });
    }

    static bool keepsFiles(const Plan& before, const Plan& after) {
        const auto isKept = [&](const std::string& entry) {
            return toNumber<double>(entry) || std::ranges::contains(after.givenData, entry);
        };
        return std::ranges::all_of(before.givenData, isKept) && after.checkpointDir == before.checkpointDir &&
               after.initialCheckpoint == before.initialCheckpoint;
    }

    static Plan onOwnData(Plan plan, Random& random) {
        const bool bf16Moments = random.upTo(3) == 0;
        plan = changed(plan, {{"data", plan.task == Task::Pretrain ? "0.7 /d/a 0.3 /d/b" : "/d/examples"},
                              {"checkpoint_dir", "/d/checkpoints"},
                              {"gpus", std::min(plan.gpus(), 64)},
                              {"global_batch", random.of({Json(), Json(), Json(192)})},
                              {"learning_rate", random.of({Json(), Json(1e-5)})},
                              {"precision_aware_optimizer", bf16Moments},
                              {"adam_moments", bf16Moments ? "bf16" : "fp32"}});
        return plan.task == Task::Lora && random.upTo(1) == 0 ? changed(plan, {{"lora_rank", 128}, {"lora_alpha", 256}})
                                                              : plan;
    }

    static std::vector<Fix> fixesOf(const Plan& plan, std::string_view rule) {
        Verdict verdict = check(plan, {});
        addFixes(verdict, plan, {});
        const auto issue = std::ranges::find(verdict.issues, rule, &Issue::rule);
        if (issue == verdict.issues.end())
            throw std::runtime_error(fmt::format("no issue {}", rule));
        return issue->fixes;
    }

private slots:
    void fixesNameWhatTheyChange() {
        Random random(22);
        int changing = 0;
        for (int round = 0; round < 150; ++round) {
            Plan plan = onOwnData(random.plan(), random);
            plan = changed(plan, random.of<Json>({Json::object(),
                                                  Json::object(),
                                                  {{"seq_len", 3000}},
                                                  {{"data", {0.7, "/d/a", "/d/b"}}},
                                                  {{"data", "~/text"}},
                                                  {{"checkpoint_dir", "~/checkpoints"}},
                                                  {{"initial_checkpoint", "~/start"}}}));
            Verdict verdict = check(plan, {});
            addFixes(verdict, plan, {});
            for (const Issue& issue : verdict.issues) {
                for (const Fix& fix : issue.fixes) {
                    const Plan after = changed(plan, fix.set);
                    const Strings keys = changedTraining(plan, after);
                    changing += keys.empty() ? 0 : 1;
                    EXPECT(keepsFiles(plan, after) && namesAll(fix.label, keys), "'{}' changes {} of {}", fix.label,
                           plainText(keys), toJsonText(savedForm(plan)));
                    const auto isSame = [&](const Issue& left) {
                        return left.rule == issue.rule && left.fields == issue.fields;
                    };
                    EXPECT(std::ranges::none_of(check(after, {}).issues, isSame), "'{}' leaves {} in {}", fix.label,
                           issue.rule, toJsonText(savedForm(plan)));
                }
            }
        }
        QCOMPARE_GT(changing, 100);
    }

    void aFixKeepsTheDefaultBatchWhereItCan() {
        const Plan plan = planFromYaml("{model: llama3-8b, gpu: h100, gpus: 16, tp: 16, data: /d/x}");
        EXPECT_JSON(fixesOf(plan, "default-batch").at(0).set, Json({{"global_batch", 1}}));
        const Plan packed =
            planFromYaml("{model: llama3-8b, gpu: h100, task: sft, tp: 2, seq_len: 2048, micro_batch: 2, data: /d/x}");
        QCOMPARE(fixesOf(packed, "packing-off").at(0).label,
                 "Use micro_batch 1, global_batch 8, which makes packed_sequences on");
        const Plan staged = planFromYaml("{model: llama3-8b, gpu: h100, gpus: 16, tp: 2, pp: 2, data: /d/x}");
        QCOMPARE(fixesOf(staged, "pipeline-bubble").back().label, "Use pp 1, which makes global_batch 8");
        EXPECT_JSON(fixesOf(staged, "pipeline-bubble").back().set, Json({{"pp", 1}, {"global_batch", 8}}));
    }

    void searchResultsTrainTheSame() {
        Random random(23);
        int results = 0;
        for (int round = 0; round < 25; ++round) {
            const Plan plan = onOwnData(random.validPlan(), random);
            for (const Candidate& found : search(plan, {}, {.top = 5}).best) {
                ++results;
                QCOMPARE(plainText(changedTraining(plan, found.plan)), "");
            }
        }
        QCOMPARE_GT(results, 30);
    }

    void recommendationsKeepOwnTraining() {
        Random random(24);
        for (int round = 0; round < 30; ++round) {
            const Plan plan = onOwnData(random.validPlan(), random);
            QCOMPARE(plainText(changedTraining(plan, recommendInstead(plan, {}).plan)), "");
        }
        const Plan tuned =
            planFromYaml("{model: llama3-8b, task: lora, gpu: h100, lora_rank: 128, lora_alpha: 256, global_batch: 7}");
        const Recommendation found = recommendInstead(tuned, {});
        EXPECT_JSON(Json({found.plan.loraRank(), found.plan.loraAlpha()}), Json({128, 256}));
        EXPECT_TEXT(found.note, "global_batch from 7 to "); // a benchmark takes the preset's
    }

    void presetsNameWhatTheyChange() {
        Random random(25);
        const std::vector<Preset>& all = presets().all();
        for (int round = 0; round < 400; ++round) {
            const Preset& preset = all[random.upTo(int(all.size()) - 1)];
            Plan plan = changed(random.plan(), {{"model", preset.model}});
            if (random.upTo(2) > 0)
                plan = onOwnData(plan, random);
            const Recommendation switched = switchToPreset(plan, preset);
            const Strings keys = changedTraining(plan, switched.plan);
            EXPECT(keepsFiles(plan, switched.plan) && namesAll(switched.note, keys), "'{}' changes {}", switched.note,
                   plainText(keys));
            if (!plan.isBenchmark() && plan.task == preset.task && plan.target == preset.target &&
                plan.precision == preset.precision)
                QCOMPARE(plainText(keys), "");
        }
    }

    void presetsStillFitOnOwnData() {
        int searched = 0;
        for (const Preset& preset : presets().all()) {
            const Plan own = applyPreset(preset, {{"data", "/d/x"}});
            QVERIFY(own.adamMoments == Moments::Fp32);
            if (const Verdict asItIs = check(own, {}); !preset.variant.empty() || !asItIs.valid || !asItIs.overflows())
                continue;
            ++searched;
            Json values = {{"data", "/d/x"}};
            for (const char* key : {"model", "task", "target", "gpu", "gpus", "precision"})
                values[key] = planTable().get(own, key);
            const Recommendation found = recommend(values);
            const Verdict verdict = check(found.plan, {});
            EXPECT(verdict.valid && !verdict.overflows(), "{}: {}", toJsonText(values), found.note);
            QCOMPARE(plainText(changedTraining(own, found.plan)), "");
        }
        QCOMPARE_GT(searched, 0);
    }

    void aLongBlendGetsFewFixes() {
        for (const char* start : {"/d/", "~/d/"}) {
            Json blend = Json::array({"/d/unweighted"});
            for (int i = 0; i < 5000; ++i)
                blend.insert(blend.end(), {1, start + std::to_string(i)});
            const Plan plan =
                changed(planFromYaml("{model: llama3-8b, gpu: h100, global_batch: 8}"), {{"data", blend}});
            QCOMPARE_LT(check(plan, {}).issues.size(), 12U);
            for (const Fix& fix : fixesOf(plan, "data-weights"))
                QVERIFY(fix.label.size() < 100 && fix.set.at("data").size() == 5001);
        }
    }
};

const Suite<UnaskedTest> unaskedSuite("unasked");

} // namespace meshplan::test

#include "unaskedtest.moc"
