// The flags about how the work is done that are more than one key's value.
#include "model/targets/megatron/reading.h"

#include <fmt/format.h>

#include <cmath>

namespace meshplan::megatron {
namespace {

void readChunks(Reading& reading) {
    const Plan& plan = reading.plan;
    const int layers = plan.architecture().layers + int(plan.embeddingInSplit) + int(plan.lossInSplit);
    if (const auto each = reading.takeNumber("num-layers-per-virtual-pipeline-stage", "vp"); each > 0.0) {
        if (std::fmod(layers, plan.pp * *each) == 0)
            reading.set("vp", layers / (plan.pp * *each));
        else
            reading.refuse("--num-layers-per-virtual-pipeline-stage",
                           fmt::format("Chunks of {} do not divide {} layers over {} stages.", *each, layers, plan.pp));
    }
    if (plan.layout.isExplicit())
        reading.set("vp", std::max(1, int(plan.layout.stages().size()) / plan.pp));
    const Strings chunks =
        split(split(reading.take("hybrid-layer-pattern", "pipeline_layout") + "/", '/').front(), '|');
    if (chunks.size() < 2)
        return;
    reading.set("vp", std::max(1, int(chunks.size()) / plan.pp));
    if (std::ranges::all_of(chunks, [&](const std::string& chunk) { return chunk.size() == chunks.front().size(); }))
        return;
    std::string layout = "E";
    for (const std::string& chunk : chunks)
        layout += (&chunk == &chunks.front() ? "" : "|") + std::string(chunk.size(), 't');
    reading.set("pipeline_layout", layout + std::string(plan.mtpLayers(), 'm') + "L");
}

void readPrecision(Reading& reading) {
    const bool isHalf = reading.takeSwitch("fp16");
    if (!reading.takeSwitch("bf16") && !reading.isSupplied("precision"))
        reading.refuse(isHalf ? "--fp16" : "no --bf16",
                       fmt::format("The file trains in {}, and the plan in BF16.", isHalf ? "FP16" : "FP32"));
    const std::string fp8Recipe = reading.take("fp8-recipe", "precision");
    const std::string fp4Recipe = reading.take("fp4-recipe", "precision");
    const bool gathersFp8 = reading.takeSwitch("fp8-param-gather");
    const bool gathersFp4 = reading.takeSwitch("fp4-param-gather");
    std::string recipe;
    if (reading.has("fp8-format")) // which is compared with the job's later
        recipe = fp8Recipe.empty() ? "delayed" : fp8Recipe;
    else if (reading.has("fp4-format"))
        recipe = fp4Recipe.empty() ? "nvfp4" : fp4Recipe;
    for (const auto& [precision, name] : reading.plan.knownRelease().precisionRecipes) {
        if (name == recipe)
            reading.set("precision", precision);
    }
    if (reading.plan.precision != Precision::Bf16)
        reading.set("quantized_weights", gathersFp8 || gathersFp4);
    if (reading.has("exp-avg-dtype") && reading.untaken().at("exp-avg-dtype") == Strings{"bf16"})
        reading.set("adam_moments", "bf16");
}

void readRecompute(Reading& reading) {
    std::string granularity = reading.take("recompute-granularity", "recompute_layers");
    if (reading.takeSwitch("recompute-activations"))
        granularity = "selective";
    const std::string method = reading.take("recompute-method", "recompute_layers");
    const std::string layers = reading.take("recompute-num-layers", "recompute_layers");
    Strings modules = reading.takeAll("recompute-modules", "recompute_modules");
    if (granularity == "selective" && modules.empty())
        modules = {"core_attn"};
    if (reading.takeSwitch("moe-layer-recompute") && granularity != "full") {
        granularity = "selective";
        modules.emplace_back("moe");
    }
    const int chunks = reading.plan.pp * reading.plan.vp;
    const int layersOfChunk = (reading.plan.architecture().layers + chunks - 1) / chunks;
    if (granularity == "selective")
        reading.set("recompute_modules", modules);
    else if (granularity == "full") // uniform recomputes every layer
        reading.set("recompute_layers", method == "block" ? Json(layers) : Json(layersOfChunk));
}

void readGraphs(Reading& reading) {
    const std::string recorder = reading.take("cuda-graph-impl", "cuda_graphs");
    const bool isOnByOldFlag = reading.takeSwitch("enable-cuda-graph") || reading.takeSwitch("external-cuda-graph");
    Strings scope = reading.takeAll(reading.has("cuda-graph-scope") ? "cuda-graph-scope" : "cuda-graph-modules",
                                    "cuda_graph_scope");
    if (!isOnByOldFlag && (recorder.empty() || recorder == "none"))
        return;
    std::erase(scope, "full");
    reading.set("cuda_graphs", true);
    reading.set("cuda_graph_scope", recorder == "full_iteration" ? Strings{recorder} : scope);
}

void readExperts(Reading& reading) {
    std::string dispatcher = reading.take("moe-token-dispatcher-type", "moe_dispatcher");
    const std::string backend = reading.take("moe-flex-dispatcher-backend", "moe_dispatcher");
    reading.takeSwitch("moe-enable-deepep");
    if (dispatcher == "flex")
        dispatcher = backend.empty() ? "deepep" : backend;
    if (reading.plan.architecture().experts == 0) {
        for (const char* key : {"etp", "moe_permute_fusion"})
            reading.set(key, nullptr);
        return;
    }
    reading.set("moe_dispatcher", dispatcher);
    if (reading.takeSwitch("moe-router-force-load-balancing"))
        reading.set("moe_routing", "forced-balance");
    else if (reading.has("moe-expert-capacity-factor")) // whose value is compared with the job's later
        reading.set("moe_routing", "token-drop");
}

} // namespace

void readLayout(Reading& reading) {
    readChunks(reading);
    readPrecision(reading);
    readRecompute(reading);
    readGraphs(reading);
    readExperts(reading);
    const std::string loss = reading.take("cross-entropy-fusion-impl", "cross_entropy");
    reading.set("cross_entropy", "unfused");
    if (reading.takeSwitch("cross-entropy-loss-fusion"))
        reading.set("cross_entropy", loss.empty() ? "native" : loss);
    if (reading.takeSwitch("use-custom-fsdp"))
        reading.set("fsdp", true);
    const std::string deferred = reading.take("wgrad-deferral-limit", "wgrad_deferral_limit");
    if (reading.takeSwitch("defer-embedding-wgrad-compute"))
        reading.set("wgrad_deferral_limit", deferred);
}

} // namespace meshplan::megatron
