#include "model/advise/check.h"
#include "model/advise/recommend.h"
#include "model/catalog/catalog.h"
#include "model/catalog/huggingface.h"
#include "model/cluster/slurm/jobfolder.h"
#include "model/plan/planfile.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

namespace meshplan::test {

/// That a job trains the model, and starts from the weights, that the user named.
class ImportTest : public QObject {
    Q_OBJECT

    static Json tiny(const std::string& family, const Json& changes = Json::object()) {
        Json config = fromJsonText(readText(sourcePath("tests/data/tiny-models/" + family + ".json")));
        config.update(changes, true);
        return config;
    }

    static Strings families() {
        Strings names;
        for (const Path& file : filesIn(sourcePath("tests/data/tiny-models")))
            names.push_back(file.stem().string());
        return names;
    }

    static Json imported(const Json& config, const Json& beside = {{"hf_id", "org/model"}}) {
        Json model = {{"hf_config", writeFile(scratch() / "model.json", toJsonText(config)).string()}};
        model.update(beside);
        return model;
    }

    static Plan training(const Json& model, const char* target, const char* task = "pretrain") {
        return changed({}, {{"model", model}, {"gpu", "h100"}, {"target", target}, {"task", task}, {"data", "/d/x"}});
    }

    static std::string script(const Plan& plan) {
        const std::vector<JobFile> files = renderJob(plan, {});
        return std::ranges::find(files, "train.py", &JobFile::name)->text;
    }

    /// The message of the rule; empty if it finds nothing.
    static std::string said(const Plan& plan, std::string_view rule) {
        for (const Issue& issue : check(plan, {}).issues)
            if (issue.rule == rule)
                return issue.message;
        return "";
    }

    /// The script, or why there is none.
    static std::string outcome(const Json& config, const char* target) {
        try {
            return script(training(imported(config), target));
        } catch (const InputError&) {
            return "refused";
        }
    }

    static Json another(const Json& value) {
        if (value.is_boolean())
            return !value.get<bool>();
        return value == 0 ? 1 : 2 * value.get<double>();
    }

private slots:
    void everyFieldReachesTheJobOrIsRefused() {
        // These bound inference or name tokens.
        const std::set<std::string> idle{"max_position_embeddings", "bos_token_id", "eos_token_id"};
        for (const std::string& family : families()) {
            const Json config = tiny(family);
            const Json flat = config.flatten();
            for (const char* target : {"nemo2", "bridge"}) {
                const std::string before = outcome(config, target);
                for (const auto& [place, value] : flat.items()) {
                    if (before == "refused" || idle.contains(place.substr(1)) || value.is_string() || value.is_null())
                        continue;
                    Json other = config;
                    other[Json::json_pointer(place)] = another(value);
                    EXPECT(outcome(other, target) != before, "{} of {} on {}", place, family, target);
                }
            }
        }
    }

    void everyFamilyStartsAndItsSavedPlanIsTheSame() {
        QCOMPARE(families().size(), 11U);
        for (const std::string& family : families()) {
            const Plan plan =
                recommend({{"model", imported(tiny(family))}, {"gpu", "h100"}, {"gpus", 1}, {"data", "/d/x"}}).plan;
            EXPECT(check(plan, {}).valid, "{}: {}", family, check(plan, {}).issues.at(0).message);
            const Plan saved = planFromYaml(planText(plan));
            QCOMPARE(planText(saved), planText(plan));
            QCOMPARE(script(saved), script(plan));
        }
    }

    void refusesAnUnknownFieldUntilItIsIgnored() {
        Random random(11);
        for (const std::string& family : families()) {
            const std::string name = fmt::format("novelty_{}", random.upTo(999));
            const Json field = {{name, random.of<Json>({true, false, 0, 2.5, "text", Json::array({1})})}};
            const bool nested = tiny(family).contains("rope_scaling") && random.upTo(1) == 1;
            const Json config = tiny(family, nested ? Json{{"rope_scaling", field}} : field);
            EXPECT_TEXT(refusal([&] { training(imported(config), "bridge"); }), "hf_ignore: [" + name + "]");
            const Json ignoring = imported(config, {{"hf_id", "org/model"}, {"hf_ignore", {name}}});
            QCOMPARE(planText(training(ignoring, "bridge")), planText(training(imported(tiny(family)), "bridge")));
        }
    }

    void refusesAValueByItsName() {
        for (const auto& [family, key, value] : std::initializer_list<std::tuple<const char*, const char*, Json>>{
                 {"deepseek_v3", "topk_method", "greedy"},
                 {"deepseek_v3", "norm_topk_prob", false},
                 {"deepseek_v3", "rope_interleave", false},
                 {"mixtral", "router_jitter_noise", 0.1},
                 {"mixtral", "num_experts_per_tok", 1},
                 {"llama", "sliding_window", 64},
                 {"qwen3", "attention_bias", true},
                 {"qwen3", "layer_types", {"full_attention", "sliding_attention"}},
                 {"llama4", "no_rope_layers", {0, 1, 1, 1}},
                 {"nemotron_h", "time_step_limit", {0, 5}}})
            EXPECT_TEXT(refusal([&] { training(imported(tiny(family, {{key, value}})), "bridge"); }), key);
    }

    void readsBothSpellingsAndWhatToolsAdd() {
        Json newer = tiny("qwen3_moe", {{"dtype", "bfloat16"},
                                        {"unsloth_fixed", true},
                                        {"pad_token_id", 0},
                                        {"transformers_version", "5.1.0"},
                                        {"auto_map", {{"AutoConfig", "x.Y"}}},
                                        {"num_local_experts", 4},
                                        {"sliding_window", nullptr},
                                        {"rope_parameters", {{"rope_type", "default"}, {"rope_theta", 3000}}}});
        newer.erase("rope_theta");
        newer.erase("num_experts");
        QCOMPARE(outcome(newer, "bridge"), outcome(tiny("qwen3_moe"), "bridge"));
        Json listed = tiny("nemotron_h", {{"layers_block_type", {"mamba", "attention", "moe", "mlp"}}});
        listed.erase("hybrid_override_pattern");
        listed.erase("num_hidden_layers");
        QCOMPARE(outcome(listed, "bridge"), outcome(tiny("nemotron_h"), "bridge"));
    }

    void aWindowCountsTheTokenItself() {
        for (const char* target : {"nemo2", "bridge"})
            EXPECT_TEXT(outcome(tiny("mistral"), target), ".window_size = (7, 0)");
        const Json earlier = {{"base", "gpt-oss-120b"}, {"window_size", {128, 0}}};
        EXPECT_TEXT(said(training(earlier, "bridge"), "window-too-wide"), "[127, 0]");
    }

    void namesWhatOnlyOneTargetCanBuild() {
        const Json gated = imported(tiny("qwen2_moe"));
        EXPECT_TEXT(said(training(gated, "nemo2"), "no-recipe"), "moe_shared_expert_gate");
        EXPECT_TEXT(script(training(gated, "bridge")), "moe_shared_expert_gate = True");
        const Json scaled = imported(tiny("llama", {{"rope_scaling", {{"high_freq_factor", 2}}}}));
        EXPECT_TEXT(said(training(scaled, "bridge"), "no-recipe"), "high_freq_factor");
        EXPECT_TEXT(script(training(scaled, "nemo2")), "high_freq_factor=2.0");
    }

    void everyMoeBalancesItsLoadOnOwnData() {
        std::vector<Json> models{{{"base", "llama3-8b"}, {"num_moe_experts", 8}}};
        for (const ModelPtr& model : catalog().models())
            if (model->architecture().experts > 0)
                models.emplace_back(model->id());
        for (const Json& model : models)
            for (const char* target : {"nemo2", "bridge"})
                if (const Plan plan = training(model, target); plan.recipe().exists())
                    EXPECT(
                        matches(script(plan), R"(balancing_type = "\w*aux_loss"\n\w+\.moe_aux_loss_coeff = 0\.0*1\n)"),
                        "{} on {}", toJsonText(model), target);
        const Json off = {{"base", "mixtral-8x7b"}, {"moe_aux_loss_coeff", 0}};
        EXPECT_TEXT(said(training(off, "nemo2"), "no-load-balancing"), "moe_aux_loss_coeff");
    }

    void anEarlierImportGetsItsFamilysValues() {
        const auto spelledOut = [](const char* id) {
            return script(training(architectureTable().changes(catalog().model(id)->architecture()), "bridge"));
        };
        for (const char* line : {"multi_latent_attention = True", "mscale_all_dim = 1.0", "beta_fast = 32.0",
                                 "moe_router_enable_expert_bias = True", "moe_router_dtype = \"fp32\"",
                                 "\"seq_aux_loss\"", "moe_aux_loss_coeff = 0.0001", "init_method_std = 0.02"})
            EXPECT_TEXT(spelledOut("deepseek-v3"), line);
        EXPECT_TEXT(spelledOut("kimi-k2"), "beta_fast = 1.0");
        EXPECT_TEXT(spelledOut("qwen3-30b-a3b"), "moe_aux_loss_coeff = 0.001");
    }

    void nemoScalesScoutsPositions() {
        EXPECT(matches(script(training("llama4-e16", "nemo2", "sft")), R"(factor=16.0,[^)]*high_freq_factor=1.0)"),
               "the published config has these");
    }

    void keepsTheNameThatWasTyped() {
        for (const char* name : {"Qwen/Qwen3-30B-A3B-Base", "Qwen/Qwen3-30B-A3B", "deepseek-ai/DeepSeek-V3"}) {
            const Plan plan = planFromYaml(planText(training(name, "bridge", "sft")));
            QCOMPARE(plan.architecture().hfId, name);
            EXPECT_TEXT(said(plan, "weights"), fmt::format("weights of {}.", name));
            QVERIFY(recommend({{"model", name}, {"gpu", "h100"}}).exact);
        }
        QCOMPARE(catalog().model("Qwen3-30B-A3B-Base")->architecture().hfId, "Qwen/Qwen3-30B-A3B-Base");
        QVERIFY(!training("Qwen/Qwen3-30B-A3B-Base", "bridge").recipe().borrowed);
    }

    void aFolderDoesNotStandForItsParent() {
        const Path folder = scratch();
        writeFile(folder / "config.json", toJsonText(tiny("llama", {{"_name_or_path", "org/parent"}})));
        const Json model = {{"hf_config", folder.string()}};
        const Plan saved = planFromYaml(planText(training(model, "bridge", "lora")));
        EXPECT_TEXT(said(saved, "weights-do-not-fit"), "org/parent");
        QVERIFY(check(training(model, "bridge"), {}).valid); // pre-training needs only the tokenizer
        writeFile(folder / "model.safetensors", "");
        EXPECT_TEXT(said(training(model, "bridge", "lora"), "weights"), folder.string());
    }

    void aChangedShapeCannotTakeTheWeightsItInherited() {
        const Json narrow = {{"base", "llama3-8b"}, {"hidden_size", 2048}};
        const Json shorter = imported(tiny("llama", {{"_name_or_path", "org/model"}}), {{"num_layers", 1}});
        for (const char* target : {"nemo2", "bridge"}) {
            EXPECT_TEXT(said(training(narrow, target, "sft"), "weights-do-not-fit"), "differs in hidden_size");
            for (Json model : {narrow, shorter}) {
                const Plan plan = planFromYaml(planText(training(model, target, "sft")));
                QVERIFY(!said(plan, "weights-do-not-fit").empty());
                QCOMPARE(said(changed(plan, {{"initial_checkpoint", "/c"}}), "weights-do-not-fit"), "");
                model["hf_id"] = "org/own";
                EXPECT_TEXT(said(training(model, target, "sft"), "weights"), "org/own");
            }
        }
        QCOMPARE(said(training({{"base", "llama3-8b"}, {"rotary_base", 1e6}}, "nemo2", "sft"), "weights-do-not-fit"),
                 "");
    }

    void refusesWeightsThatTheConverterWouldSpoil() {
        const auto limit = [](const Json& model, const char* target) {
            return said(training(model, target, "lora"), "weights-not-importable");
        };
        for (const auto& [model, cause] : std::initializer_list<std::pair<Json, const char*>>{
                 {imported(tiny("qwen3_moe")), "num_experts"},
                 {imported(tiny("qwen3", {{"head_dim", 64}})), "head_dim"},
                 {"deepseek-v3", "quantized (fp8)"}}) {
            EXPECT_TEXT(limit(model, "nemo2"), cause);
            EXPECT_TEXT(said(training(model, "bridge", "lora"), "weights"), "Fine-tuning starts");
        }
        QCOMPARE(limit({{"base", "deepseek-v3"}, {"hf_id", "/weights/bf16"}}, "nemo2"), "");
        EXPECT_TEXT(limit(imported(tiny("llama", {{"quantization_config", {{"quant_method", "awq"}}}})), "bridge"),
                    "awq");
        EXPECT_TEXT(limit(imported(tiny("gpt_oss", {{"intermediate_size", 32}})), "bridge"), "square");
    }

    void aSmallNodeIsNoRack() {
        const Path folder = scratch();
        writeFile(folder / "gpus/h100x4.yaml", "like: h100\ngpus_per_node: 4\n");
        writeFile(folder / "gpus/rack.yaml", "like: gb200\ngpus_per_node: 2\n");
        writeFile(folder / "gpus/nvl4.yaml", "like: gb200\nnvlink_domain: 4\n");
        const Catalog own(folder);
        QVERIFY(own.gpu("h100x4")->nvlinkDomain == 4 && !own.gpu("h100x4")->isRackScale());
        QVERIFY(own.gpu("rack")->isRackScale());
        QVERIFY(own.gpu("nvl4")->graceCpu && !own.gpu("nvl4")->isRackScale());
    }
};

const Suite<ImportTest> importSuite("import");

} // namespace meshplan::test

#include "importtest.moc"
