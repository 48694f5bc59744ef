#include "model/targets/mcore/weights.h"

#include "model/blocks/blocks.h"
#include "model/targets/mcore/settings.h"

#include <fmt/format.h>

#include <cmath>

namespace meshplan {
namespace {

bool mayStartFromFolder(const Resolved& plan) {
    return plan.weights.source == Resolved::Weights::Source::Checkpoint && plan.architecture().visionLayers == 0;
}

FileTest startIsFolderOfHub(const Resolved& plan) {
    return {.path = plan.initialCheckpoint + "/config.json"};
}

/// A step that holds the whole model in one node's memory, and moves it once over a link that may be slow.
Resources resourcesToConvert(const Resolved& plan) {
    constexpr double bytesPerSecond = 25e6; // an allowance, not a measurement
    constexpr long long startSeconds = 1800;
    const long long minutes = std::llround(2 * parameterCount(*plan.model) / bytesPerSecond / 60);
    return {.needsWholeNodes = true, .wantedSeconds = startSeconds + 60 * minutes};
}

Json rotaryScalingOf(const Architecture& architecture) {
    if (architecture.usesLlama3Scaling())
        return {{"rope_type", "llama3"},
                {"factor", architecture.ropeScaling},
                {"low_freq_factor", architecture.lowFrequencyFactor.value_or(0)},
                {"high_freq_factor", architecture.highFrequencyFactor.value_or(0)},
                {"original_max_position_embeddings", architecture.originalContext.value_or(0)}};
    return architecture.ropeScaling > 1 ? Json{{"factor", architecture.ropeScaling}} : Json::object();
}

/// The model under the names that all Hugging Face configs of its kind share.
PythonScript::Arguments configOf(const Resolved& plan) {
    const Architecture model = withFamilyValues(plan.architecture());
    Json config = {{"hidden_size", model.hidden},
                   {"num_attention_heads", model.heads},
                   {"vocab_size", model.vocab},
                   {"tie_word_embeddings", model.tiedEmbeddings}};
    if (!model.hybrid)
        config.update({{"num_hidden_layers", model.layers},
                       {"rms_norm_eps", model.normEpsilon},
                       {"rope_theta", model.rotaryBase},
                       {"rope_scaling", rotaryScalingOf(model)}});
    if (!model.hybrid && !model.mla)
        config.update({{"num_key_value_heads", model.queryGroups}, {"head_dim", model.headDim}});
    if (model.experts > 0)
        config["num_experts_per_tok"] = model.topK;
    else
        config["intermediate_size"] = model.ffn;
    PythonScript::Arguments arguments;
    for (const auto& [name, value] : config.items())
        arguments.emplace_back(name, pythonLiteral(value));
    return arguments;
}

/// What changes the function of the weights, and has no such shared name. The export compares it.
Json traitsOf(const Resolved& plan) {
    const Architecture model = withFamilyValues(plan.architecture());
    Json traits = {{"window_size", model.hasWindow() ? Json(model.window) : Json()},
                   {"layernorm_zero_centered_gamma", model.zeroCenteredGamma}};
    if (!model.hybrid)
        traits["rotary_percent"] = model.rotaryPercent;
    if (model.experts > 0) {
        traits["moe_router_score_function"] = architectureTable().get(model, "moe_router_score_function");
        if (model.routerScore == RouterScore::Softmax)
            traits["moe_router_pre_softmax"] = model.preSoftmax.value_or(false);
    }
    return traits;
}

/// Code for `name`, or for the starting folder if that has `file`.
std::string preferringStart(PythonScript& script, const Resolved& plan, const char* file, const std::string& name) {
    if (!mayStartFromFolder(plan))
        return pythonLiteral(name);
    return fmt::format("{}({}, {}, otherwise={})", script.use("job", "folder_with"), pythonLiteral(file),
                       pythonLiteral(plan.initialCheckpoint), pythonLiteral(name));
}

std::string exportScript(const Resolved& plan) {
    PythonScript script("Converts a checkpoint to Hugging Face's format: the last, or that of MESHPLAN_EXPORT_STEP.");
    script.call("model = ", "dict", configOf(plan));
    script.line("checkpoints = " + checkpointFolderCode(script, plan));
    PythonScript::Arguments arguments{{"source", preferringStart(script, plan, "config.json", plan.hubName())},
                                      {"config", "model"},
                                      {"traits", pythonLiteral(traitsOf(plan))},
                                      {"seq_len", pythonLiteral(plan.seqLen())},
                                      {"mtp_layers", pythonLiteral(plan.mtpLayers())}};
    if (plan.data.tokenizer != Resolved::Data::Tokenizer::None)
        arguments.emplace_back("tokenizer", tokenizerCode(script, plan));
    if (trustsTokenizerCode(plan))
        arguments.emplace_back("trusts_tokenizer_code", "True");
    if (plan.task == Task::Lora) {
        writeStart(script, plan);
        script.call("adapters = ", script.use("exporting", "Adapters"),
                    {{"base", "start"},
                     {"rank", pythonLiteral(plan.loraRank())},
                     {"alpha", pythonLiteral(plan.loraAlpha())},
                     {"targets", pythonLiteral(plan.loraTargets())},
                     {"are_merged", pythonLiteral(plan.weights.exportedAs == Export::HuggingFace)}});
        arguments.emplace_back("adapters", "adapters");
    }
    script.call("export = ", script.use("exporting", "Export"), arguments);
    script.line("\nif __name__ == \"__main__\":\n    export.write(checkpoints)");
    return script.text();
}

} // namespace

bool mayImport(const Resolved& plan) {
    return plan.weights.areImported() || mayStartFromFolder(plan);
}

Step importStep(const Resolved& plan, const std::string& library, const std::string& convert) {
    PythonScript script("Converts the Hugging Face weights, unless the cache has them already.");
    const std::string name = mayStartFromFolder(plan) ? plan.initialCheckpoint : plan.hubName();
    // With an hf_id the plan says that these are its model's weights, even if it then stretches their context.
    const bool isVouchedFor = name == plan.architecture().hfId || plan.architecture().visionLayers > 0;
    script.set("name", name);
    if (!isVouchedFor)
        script.call("model = ", "dict", configOf(plan));
    script.line("\n\ndef convert(folder):\n" + convert);
    script.line(
        "\n\n# The checkpoint writer starts a process that loads this file again.\nif __name__ == \"__main__\":");
    if (!isVouchedFor)
        script.call("    ", script.use("pretrained", "require_same_model"), {{"", "name"}, {"", "model"}});
    script.call("    ", script.use("inputs", "import_weights"),
                {{"", "name"}, {"", pythonLiteral(library)}, {"", "convert"}});
    Step step{.name = std::string(importStepName),
              .resources = resourcesToConvert(plan),
              .isSharedBySeeds = true,
              .python = script.text()};
    if (mayStartFromFolder(plan))
        step.onlyIfAny = {startIsFolderOfHub(plan)};
    return step;
}

Step importStepOfBridge(const Resolved& plan) {
    return importStep(plan, "megatron-bridge",
                      "    from megatron.bridge import AutoBridge\n\n"
                      "    AutoBridge.import_ckpt(name, folder)");
}

void addExport(Job& job, const Resolved& plan) {
    if (plan.weights.exportedAs == Export::None)
        return;
    Step step{.name = std::string(exportStepName),
              .phase = Step::Phase::After,
              .resources = resourcesToConvert(plan),
              .python = exportScript(plan)};
    const bool lacksConfig = plan.hubName().empty() || plan.architecture().hfTokenizerOnly;
    if (lacksConfig && mayStartFromFolder(plan) && !plan.givenExport)
        step.onlyIfAny = {startIsFolderOfHub(plan)};
    job.steps.push_back(std::move(step));
    job.modules.push_back(jobModule("exporting.py"));
}

void writeStart(PythonScript& script, const Resolved& plan) {
    if (!plan.weights.areLoaded())
        return;
    if (plan.weights.areImported())
        return script.call("start = ", script.use("job", "prepared"), {{"", R"("weights")"}});
    script.call("initial = ", script.use("pathlib", "Path"), {{"", pythonLiteral(plan.initialCheckpoint)}});
    if (mayStartFromFolder(plan))
        script.call("start = ", script.use("job", "starting_weights"), {{"", "initial"}});
    else
        script.line("start = initial");
}

std::string onlyWeightsCode(const Resolved& plan) {
    return plan.weights.takesTrainingState && mayStartFromFolder(plan) ? "start != initial" : "";
}

std::string tokenizerCode(PythonScript& script, const Resolved& plan) {
    if (plan.data.tokenizer != Resolved::Data::Tokenizer::OfModel)
        return pythonLiteral(plan.tokenizerName());
    return preferringStart(script, plan, "tokenizer_config.json", plan.tokenizerName());
}

} // namespace meshplan
