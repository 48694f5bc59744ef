// Cutting the layers into stages: Megatron's transformer_config.py, pipeline_parallel_layer_layout.py and
// transformer_block.py, and for hybrids mamba_block.py (0.14) and hybrid_layer_allocation.py (0.19).
#include "model/rules/rules.h"

namespace meshplan {
namespace {

constexpr std::string_view mtpNeedsLayer =
    "{} builds the MTP layer from the last decoder layer of its chunk, and that chunk has none.";

void checkLayoutString(const Resolved& plan, Findings& findings) {
    const Architecture& architecture = plan.architecture();
    const auto& stages = plan.layout.stages();
    const int count = int(stages.size());
    if (!findings.errorIf(count % plan.pp != 0, "layout-stages-by-pp", {"pipeline_layout", "pp"},
                          "The layout's {} stages cannot be shared among pp = {} ranks.", count, plan.pp))
        findings.errorIf(count / plan.pp != plan.vp && (plan.pp > 1 || plan.vp == 1), "layout-vp-mismatch",
                         {"vp", "pipeline_layout", "pp"}, "The layout has {} stages, but pp {} x vp {} = {}.", count,
                         plan.pp, plan.vp, plan.pp * plan.vp);
    findings.errorIf(!plan.layout.isFramed(), "layout-embedding-loss", {"pipeline_layout"},
                     "A layout must start with its only E (embedding) and end with its only L (loss).");
    const LayoutString::Stage& total = plan.layout.total();
    findings.errorIf(total.layers != architecture.layers, "layout-layer-count", {"pipeline_layout"},
                     "The layout holds {} layers (t), but the model has {}.", total.layers, architecture.layers);
    if (findings.errorIf(total.mtp != plan.mtpLayers(), "layout-mtp-count", {"pipeline_layout"},
                         "The layout holds {} MTP layers (m), but the model has {}.", total.mtp, plan.mtpLayers()) ||
        total.mtp == 0)
        return;
    const auto holder = std::ranges::find_if(stages, [](const LayoutString::Stage& stage) { return stage.mtp > 0; });
    if (findings.errorIf(plan.layout.hasLayerAfterMtp() || holder->mtp != total.mtp || stages.end() - holder > plan.pp,
                         "layout-mtp-position", {"pipeline_layout"},
                         "The MTP layers (m) must stand together, after every t, in a rank's last chunk."))
        return;
    findings.errorIf(!plan.can().placeMtpAlone && holder->layers == 0, "mtp-needs-layer", {"pipeline_layout"},
                     mtpNeedsLayer, plan.target->name);
}

void checkUneven(const Resolved& plan, int vp, Findings& findings) {
    const int layers = plan.architecture().layers;
    const int first = plan.firstStageLayers.value_or(0);
    const int last = plan.lastStageLayers.value_or(0);
    const int middleStages = plan.pp - int(first > 0) - int(last > 0);
    const int middleLayers = layers - first - last;
    findings.errorIf(first % vp != 0, "first-stage-by-vp", {"first_stage_layers", "vp", "pipeline_layout"},
                     "The first stage's {} layers cannot be cut into vp = {} chunks.", first, vp);
    findings.errorIf(last % vp != 0, "last-stage-by-vp", {"last_stage_layers", "vp", "pipeline_layout"},
                     "The last stage's {} layers cannot be cut into vp = {} chunks.", last, vp);
    const Findings::Keys keys{"first_stage_layers", "last_stage_layers", "pp", "vp", "pipeline_layout"};
    if (findings.errorIf(
            middleLayers < 0 || middleStages < 0 || (middleStages == 0 && middleLayers != 0), "uneven-layer-sum", keys,
            "{} first and {} last layers on pp = {} stages do not add up to the model's {}; Megatron would "
            "silently build another model.",
            first, last, plan.pp, layers))
        return;
    if (middleStages == 0) {
        findings.errorIf(
            vp > 1, "uneven-vp-needs-middle", {"vp", "first_stage_layers", "last_stage_layers", "pipeline_layout"},
            "Interleaving with given first and last stages needs a stage between them, but pp is {}.", plan.pp);
        return;
    }
    findings.errorIf(middleLayers == 0 && !plan.can().leaveMiddleStagesEmpty, "uneven-empty-middle", keys,
                     "The first and last stages take all {} layers, and {} refuses {} empty stages between them.",
                     layers, plan.knownRelease().core, middleStages);
    if (!findings.errorIf(middleLayers % middleStages != 0, "middle-layers-by-pp", keys,
                          "{} - {} - {} = {} layers cannot be shared among the {} other stages.", layers, first, last,
                          middleLayers, middleStages))
        findings.errorIf(middleLayers / middleStages % vp != 0, "middle-layers-by-vp", keys,
                         "{} layers per middle stage cannot be cut into {} chunks.", middleLayers / middleStages, vp);
}

void checkEven(const Resolved& plan, int vp, Findings& findings) {
    const int layers = plan.architecture().layers;
    const int extra = int(plan.embeddingInSplit) + int(plan.lossInSplit);
    const int slots = layers + extra;
    if (extra == 0) {
        if (!findings.errorIf(layers % plan.pp != 0, "layers-by-pp",
                              {"pipeline_layout", "pp", "embedding_in_split", "loss_in_split"},
                              "{} layers cannot be shared among pp = {} stages.", layers, plan.pp))
            findings.errorIf(layers / plan.pp % vp != 0, "layers-by-vp", {"vp", "pipeline_layout", "pp"},
                             "{} layers per stage cannot be cut into {} chunks.", layers / plan.pp, vp);
        return;
    }
    if (findings.errorIf(slots % plan.pp != 0, "split-layers-by-pp",
                         {"embedding_in_split", "loss_in_split", "pipeline_layout", "pp"},
                         "{} layers + {} for embedding and loss = {} cannot be shared among pp = {} stages.", layers,
                         extra, slots, plan.pp))
        return;
    if (findings.errorIf(slots / plan.pp % vp != 0, "split-layers-by-vp",
                         {"vp", "embedding_in_split", "loss_in_split", "pipeline_layout"},
                         "{} layers per stage, counting embedding and loss, cannot be cut into {} chunks.",
                         slots / plan.pp, vp))
        return;
    findings.errorIf(!plan.can().placeMtpAlone && plan.mtpLayers() > 0 && plan.lossInSplit && slots == plan.pp * vp,
                     "mtp-needs-layer", {"pipeline_layout", "vp", "loss_in_split"}, mtpNeedsLayer, plan.target->name);
}

} // namespace

void checkStages(const Resolved& plan, Findings& findings) {
    const bool counted = plan.embeddingInSplit || plan.lossInSplit;
    if (findings.errorIf(plan.pp * plan.vp > maxChunks, "too-many-chunks", {"vp", "pp"},
                         "pp {} x vp {} is more than meshplan's limit of {} chunks.", plan.pp, plan.vp, maxChunks))
        return;
    const bool hasStrayVp = findings.errorIf(plan.vp > 1 && plan.pp == 1, "vp-needs-pp", {"vp", "pp"},
                                             "vp is {}, but with pp = 1 there is no pipeline to interleave.", plan.vp);
    const int vp = hasStrayVp ? 1 : plan.vp;
    const bool isPlain = vp == 1 && !counted && !plan.isUneven() && !plan.layout.isSet();
    if (findings.errorIf(plan.architecture().hybrid && !isPlain && !plan.can().splitHybridsFreely, "hybrid-even-split",
                         {"vp", "pipeline_layout", "embedding_in_split", "loss_in_split", "first_stage_layers",
                          "last_stage_layers", "target"},
                         "{} cuts a Mamba hybrid only into equal stages, without interleaving.",
                         plan.knownRelease().core))
        return;
    const Findings::Keys ways{"embedding_in_split", "loss_in_split", "first_stage_layers", "last_stage_layers",
                              "pipeline_layout"};
    if (findings.errorIf(
            plan.layout.isSet() && (counted || plan.isUneven()), "layout-with-other-split", ways,
            "A pipeline layout already places every layer; it cannot be combined with another way to split them."))
        return;
    if (findings.errorIf(
            counted && plan.isUneven(), "uneven-with-split", ways,
            "First and last stage sizes cannot be combined with counting the embedding or loss as a layer."))
        return;
    if (plan.layout.isExplicit())
        checkLayoutString(plan, findings);
    else if (plan.isUneven())
        checkUneven(plan, vp, findings);
    else if (!plan.layout.isAuto())
        checkEven(plan, vp, findings);
}

} // namespace meshplan
