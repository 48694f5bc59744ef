// Cutting the layers into stages: Megatron's transformer_config.py, pipeline_parallel_layer_layout.py and
// transformer_block.py, and for hybrids mamba_block.py (0.14) and hybrid_layer_allocation.py (0.19).
#include "model/rules/rules.h"

namespace meshplan {
namespace {

void checkLayoutString(const Plan& p, Findings& f) {
    const Architecture& a = p.architecture();
    const auto& stages = p.layout.stages();
    const int count = int(stages.size());
    if (!f.errorIf(count % p.pp != 0, "layout-stages-by-pp", {"pipeline_layout", "pp"},
                   "The layout's {} stages cannot be shared among pp = {} ranks.", count, p.pp))
        f.errorIf(count / p.pp != p.vp && (p.pp > 1 || p.vp == 1), "layout-vp-mismatch",
                  {"vp", "pipeline_layout", "pp"}, "The layout has {} stages, but pp {} x vp {} = {}.", count, p.pp,
                  p.vp, p.pp * p.vp);
    f.errorIf(!p.layout.isFramed(), "layout-embedding-loss", {"pipeline_layout"},
              "A layout must start with its only E (embedding) and end with its only L (loss).");
    const LayoutString::Stage& total = p.layout.total();
    f.errorIf(total.layers != a.layers, "layout-layer-count", {"pipeline_layout"},
              "The layout holds {} layers (t), but the model has {}.", total.layers, a.layers);
    if (f.errorIf(total.mtp != p.mtpLayers(), "layout-mtp-count", {"pipeline_layout"},
                  "The layout holds {} MTP layers (m), but the model has {}.", total.mtp, p.mtpLayers()) ||
        total.mtp == 0)
        return;
    const auto holder = std::ranges::find_if(stages, [](const LayoutString::Stage& stage) { return stage.mtp > 0; });
    if (f.errorIf(p.layout.hasLayerAfterMtp() || holder->mtp != total.mtp || stages.end() - holder > p.pp,
                  "layout-mtp-position", {"pipeline_layout"},
                  "The MTP layers (m) must stand together, after every t, in a rank's last chunk."))
        return;
    f.errorIf(p.target == Target::Nemo2 && holder->layers == 0, "mtp-needs-layer", {"pipeline_layout"},
              "NeMo 2 builds the MTP layer from the last decoder layer of its chunk, and that chunk has none.");
}

void checkUneven(const Plan& p, int vp, Findings& f) {
    const int layers = p.architecture().layers;
    const int first = p.firstStageLayers.value_or(0);
    const int last = p.lastStageLayers.value_or(0);
    const int middleStages = p.pp - int(first > 0) - int(last > 0);
    const int middleLayers = layers - first - last;
    f.errorIf(first % vp != 0, "first-stage-by-vp", {"first_stage_layers", "vp", "pipeline_layout"},
              "The first stage's {} layers cannot be cut into vp = {} chunks.", first, vp);
    f.errorIf(last % vp != 0, "last-stage-by-vp", {"last_stage_layers", "vp", "pipeline_layout"},
              "The last stage's {} layers cannot be cut into vp = {} chunks.", last, vp);
    const Findings::Keys keys{"first_stage_layers", "last_stage_layers", "pp", "vp", "pipeline_layout"};
    if (f.errorIf(middleLayers < 0 || middleStages < 0 || (middleStages == 0 && middleLayers != 0), "uneven-layer-sum",
                  keys,
                  "{} first and {} last layers on pp = {} stages do not add up to the model's {}; Megatron would "
                  "silently build another model.",
                  first, last, p.pp, layers))
        return;
    if (middleStages == 0) {
        f.errorIf(vp > 1, "uneven-vp-needs-middle",
                  {"vp", "first_stage_layers", "last_stage_layers", "pipeline_layout"},
                  "Interleaving with given first and last stages needs a stage between them, but pp is {}.", p.pp);
        return;
    }
    f.errorIf(
        middleLayers == 0 && p.target == Target::Bridge, "uneven-empty-middle", keys,
        "The first and last stages take all {} layers, and Megatron-Core 0.19 refuses {} empty stages between them.",
        layers, middleStages);
    if (!f.errorIf(middleLayers % middleStages != 0, "middle-layers-by-pp", keys,
                   "{} - {} - {} = {} layers cannot be shared among the {} other stages.", layers, first, last,
                   middleLayers, middleStages))
        f.errorIf(middleLayers / middleStages % vp != 0, "middle-layers-by-vp", keys,
                  "{} layers per middle stage cannot be cut into {} chunks.", middleLayers / middleStages, vp);
}

void checkEven(const Plan& p, int vp, Findings& f) {
    const int layers = p.architecture().layers;
    const int extra = int(p.embeddingInSplit) + int(p.lossInSplit);
    const int slots = layers + extra;
    if (extra == 0) {
        if (!f.errorIf(layers % p.pp != 0, "layers-by-pp",
                       {"pipeline_layout", "pp", "embedding_in_split", "loss_in_split"},
                       "{} layers cannot be shared among pp = {} stages.", layers, p.pp))
            f.errorIf(layers / p.pp % vp != 0, "layers-by-vp", {"vp", "pipeline_layout", "pp"},
                      "{} layers per stage cannot be cut into {} chunks.", layers / p.pp, vp);
        return;
    }
    if (f.errorIf(slots % p.pp != 0, "split-layers-by-pp",
                  {"embedding_in_split", "loss_in_split", "pipeline_layout", "pp"},
                  "{} layers + {} for embedding and loss = {} cannot be shared among pp = {} stages.", layers, extra,
                  slots, p.pp))
        return;
    if (f.errorIf(slots / p.pp % vp != 0, "split-layers-by-vp",
                  {"vp", "embedding_in_split", "loss_in_split", "pipeline_layout"},
                  "{} layers per stage, counting embedding and loss, cannot be cut into {} chunks.", slots / p.pp, vp))
        return;
    f.errorIf(p.target == Target::Nemo2 && p.mtpLayers() > 0 && p.lossInSplit && slots == p.pp * vp, "mtp-needs-layer",
              {"pipeline_layout", "vp", "loss_in_split"},
              "NeMo 2 builds the MTP layer from the last decoder layer of its chunk, and that chunk has none.");
}

} // namespace

void checkStages(const Plan& plan, Findings& findings) {
    const Plan& p = plan;
    Findings& f = findings;
    const bool counted = p.embeddingInSplit || p.lossInSplit;
    if (f.errorIf(p.pp * p.vp > maxChunks, "too-many-chunks", {"vp", "pp"},
                  "pp {} x vp {} is more than meshplan's limit of {} chunks.", p.pp, p.vp, maxChunks))
        return;
    const int vp = f.errorIf(p.vp > 1 && p.pp == 1, "vp-needs-pp", {"vp", "pp"},
                             "vp is {}, but with pp = 1 there is no pipeline to interleave.", p.vp)
                       ? 1
                       : p.vp;
    if (f.errorIf(p.architecture().hybrid && p.target == Target::Nemo2 &&
                      (vp > 1 || counted || p.isUneven() || p.layout.isSet()),
                  "hybrid-even-split",
                  {"vp", "pipeline_layout", "embedding_in_split", "loss_in_split", "first_stage_layers",
                   "last_stage_layers", "target"},
                  "Megatron-Core 0.14 cuts a Mamba hybrid only into equal stages, without interleaving."))
        return;
    const Findings::Keys ways{"embedding_in_split", "loss_in_split", "first_stage_layers", "last_stage_layers",
                              "pipeline_layout"};
    if (f.errorIf(
            p.layout.isSet() && (counted || p.isUneven()), "layout-with-other-split", ways,
            "A pipeline layout already places every layer; it cannot be combined with another way to split them."))
        return;
    if (f.errorIf(counted && p.isUneven(), "uneven-with-split", ways,
                  "First and last stage sizes cannot be combined with counting the embedding or loss as a layer."))
        return;
    if (p.layout.isExplicit())
        checkLayoutString(p, f);
    else if (p.isUneven())
        checkUneven(p, vp, f);
    else if (!p.layout.isAuto())
        checkEven(p, vp, f);
}

} // namespace meshplan
