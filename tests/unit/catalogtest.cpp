#include "model/catalog/catalog.h"
#include "model/advise/check.h"
#include "model/advise/examples.h"
#include "model/advise/recommend.h"
#include "model/blocks/blocks.h"
#include "model/catalog/huggingface.h"
#include "model/plan/fields.h"
#include "model/plan/planfile.h"
#include "model/search/search.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

namespace meshplan::test {

class CatalogTest : public QObject {
    Q_OBJECT

    static Path configOf(const std::string& name, const Json& changes = Json::object()) {
        Json config = fromJsonText(readText(sourcePath("tests/data/huggingface.json")))[name];
        config.update(changes);
        return writeFile(scratch() / "config.json", toJsonText(config));
    }

    static Strings userPresets(const std::string& table) {
        const Path folder = scratch();
        writeFile(folder / "presets/ours.csv", table);
        const Presets loaded(folder);
        Strings texts = loaded.problems();
        for (const Preset& preset : loaded.all())
            if (!preset.source.empty())
                texts.push_back(planText(preset.plan()));
        return texts;
    }

private slots:
    void parametersAreTheLibraries() {
        const Json counts = fromJsonText(readText(sourcePath("tests/data/parameters.json")));
        QVERIFY(counts.size() > 30);
        for (const auto& [id, count] : counts.items())
            EXPECT(parameterCount(*catalog().model(id)) == count.get<double>(), "{} has {}", id,
                   parameterCount(*catalog().model(id)));
    }

    void everyPresetAndExampleStarts() {
        QVERIFY(presets().all().size() > 400);
        for (const Preset& preset : presets().all())
            EXPECT(check(preset.plan(), {}).valid, "{} on {}, {}", preset.model, preset.gpu, preset.label());
        for (const Example& example : examples()) {
            const Verdict verdict = check(example.plan(), {});
            EXPECT(verdict.valid && !verdict.overflows(), "{}", example.name);
        }
    }

    void recommendsWithoutAPreset() {
        Random random(4);
        for (const ModelPtr& model : catalog().models()) {
            const Json values = {
                {"model", model->id()},
                {"gpu", random.of({"a100", "h200", "b300", "gb300"})},
                {"task", !model->supportIn(*targetNamed("bridge").defaultRelease).recipes.front().exists() &&
                                 !model->supportIn(*targetNamed("nemo2").defaultRelease).recipes.front().exists()
                             ? "sft"
                             : "pretrain"}};
            const Recommendation found = recommend(values);
            const Verdict verdict = check(found.plan, {});
            EXPECT(verdict.valid && (found.exact || (!verdict.overflows() && found.note.contains("No preset matches"))),
                   "{}: {}", toJsonText(values), found.note);
        }
    }

    void recommendsDespiteAnErrorThatNoLayoutMends() {
        const Json model = {{"hf_config", configOf("qwen3-30b-a3b", {{"_name_or_path", ""}}).string()}};
        const Plan plan = changed({}, {{"model", model}, {"task", "sft"}, {"gpu", "h100"}, {"gpus", 16}});
        const Plan found = recommendInstead(plan, {}, {}).plan;
        const Verdict verdict = check(found, {});
        QVERIFY(found.gpus() == 16 && !verdict.overflows());
        QCOMPARE(verdict.issues.at(0).rule, "weights-needed");
        QCOMPARE(search(plan, {}, {}).obstacle, verdict.issues.at(0).message);
    }

    void valuesGoOnTopOfThePreset() {
        const Recommendation found = recommend({{"model", "llama3-70b"}, {"gpu", "h100"}, {"pp", 1}});
        QVERIFY(found.exact);
        EXPECT_JSON(Json({found.plan.gpus(), found.plan.tp, found.plan.pp, found.plan.vp}), Json({64, 4, 1, 1}));
    }

    void presetsWithExpertsGraphOnlyWhatHasFixedShapes() {
        for (const Preset& preset : presets().all())
            if (const Plan plan = preset.plan(); plan.architecture().hybrid && plan.model->has(Moe) && plan.cudaGraphs)
                EXPECT(!plan.graphScope.empty(), "{} on {}, {}", preset.model, preset.gpu, preset.label());
    }

    void ownDataTakesNoShortcuts() {
        for (const Preset& preset : presets().all()) {
            const Plan plan = applyPreset(preset, {{"data", "/data/text"}});
            QVERIFY(plan.routing == Routing::Natural && plan.gradReduceInFp32 && !resolve(plan).graphs.spanIteration());
        }
    }

    void importsHuggingFaceConfigs() {
        const Json configs = fromJsonText(readText(sourcePath("tests/data/huggingface.json")));
        QVERIFY(configs.size() >= 7);
        for (const auto& [id, config] : configs.items()) {
            const Plan plan = planOf({{"model", {{"hf_config", configOf(id).string()}}}, {"gpu", "h100"}});
            EXPECT(parameterCount(*plan.model) == parameterCount(*catalog().model(id)), "{} has {}", id,
                   parameterCount(*plan.model));
            QVERIFY(!planText(plan).contains("hf_config")); // the saved plan stands alone
            QCOMPARE(parameterCount(*planFromYaml(planText(plan)).model), parameterCount(*plan.model));
        }
    }

    void takesTheNameFromHuggingFacesCache() {
        const Path folder = scratch() / "models--Org--Model-8B/snapshots/1";
        writeFile(folder / "config.json", readText(configOf("llama3-8b")));
        QCOMPARE(importHuggingFace(folder).hfId, "Org/Model-8B");
    }

    void refusesWhatItCannotRepresent() {
        EXPECT_TEXT(refusal([] { importHuggingFace(configOf("llama3-8b", {{"model_type", "gemma3"}})); }), "gemma3");
        EXPECT_TEXT(refusal([] { importHuggingFace(configOf("llama3-8b", {{"hidden_act", "relu"}})); }),
                    "the activation relu");
        EXPECT_TEXT(refusal([] { importHuggingFace(configOf("llama3-8b", {{"hidden_size", nullptr}})); }),
                    "'hidden_size' is missing");
    }

    void takesTheUsersModelsAndGpus() {
        const Path folder = scratch();
        writeFile(folder / "models/short.yaml", "base: llama3-8b\nnum_layers: 4\n");
        writeFile(folder / "models/broken.yaml", "base: llama3-8b\nnum_layer: 4\n");
        writeFile(folder / "gpus/h100-nvl.yaml", "like: h100\nmemory_gib: 93\n");
        const Catalog own(folder);
        QCOMPARE(own.model("short")->architecture().layers, 4);
        QCOMPARE(own.gpu("H100-NVL")->memoryGib, 93);
        EXPECT_TEXT(refusal([&] { std::ignore = own.model("broken"); }), "Did you mean 'num_layers'");
    }

    void readsTablesAsSpreadsheetsSaveThem() {
        const std::string clean =
            "task,model,size,system,dtype,num_gpus,seq_len,tp_size,pp_size,cp_size,ep_size,vp_size,mbs,gbs\n"
            "pre_train,llama3,8b,h200,fp8,24,4096,2,1,1,1,1,2,96\n";
        const Strings expected = userPresets(clean);
        QCOMPARE(expected.size(), 1U);
        EXPECT_TEXT(expected.front(), "global_batch: 96");
        for (const std::string& saved :
             {replaced(clean, ",", ";"), replaced(clean, "\n", "\r\n"), "\xEF\xBB\xBF" + clean,
              "Our presets,,,\n,,,\n" + clean + ",,,\n\n", replaced(clean, ",24,", ",\"24.0\","),
              replaced(replaced(clean, ",", ";"), ";24;", ";24,0;"), replaced(clean, "h200", "H200"),
              replaced(clean, "\n", ",remarks\n")})
            QCOMPARE(plainText(userPresets(saved)), plainText(expected));
        EXPECT_TEXT(plainText(userPresets(replaced(clean, "seq_len", "seq_lenn"))), "Did you mean 'seq_len'");
        EXPECT_TEXT(plainText(userPresets(replaced(clean, ",24,", ",many,"))),
                    "row 1 below the header: gpus: expected a whole number");
    }
};

const Suite<CatalogTest> catalogSuite("catalog");

} // namespace meshplan::test

#include "catalogtest.moc"
