// What must divide what: Megatron's parallel_state.py, transformer_config.py, the layers' constructors and
// schedules.py.
#include "model/rules/rules.h"

namespace meshplan {
namespace {

void checkGrid(const Resolved& plan, Findings& findings) {
    const int gpus = plan.gpus();
    const bool routed = plan.architecture().experts > 0;
    const bool stray = findings.errorIf(plan.ep > 1 && !routed, "ep-needs-moe", {"ep"},
                                        "ep is {}, but the model has no experts to spread.", plan.ep);
    const bool noReplicas =
        findings.errorIf(gpus % plan.modelParallel() != 0, "gpus-by-tp-pp-cp", {"cp", "tp", "pp", "gpus"},
                         "{} GPUs cannot be shared into replicas of tp {} x pp {} x cp {} = {}.", gpus, plan.tp,
                         plan.pp, plan.cp, plan.modelParallel());
    // While the expert grid is a part of the dense one, it has nothing to add.
    const bool followsOn = stray || (noReplicas && plan.modelParallel() % plan.expertParallel() == 0) ||
                           (noReplicas && gpus % plan.pp != 0);
    const bool noExpertGrid = gpus % plan.expertParallel() != 0;
    findings.errorIf(noExpertGrid && !followsOn, "gpus-by-etp-ep-pp", {"etp", "ep", "pp", "gpus"},
                     "{} GPUs cannot hold expert groups of {} x {} x {} = {} (etp x ep x pp{}).", gpus, plan.etp(),
                     plan.ep, plan.pp, plan.expertParallel(), plan.givenEtp ? "" : "; etp follows tp");
    if (noReplicas)
        return;
    const int dp = plan.dp();
    findings.errorIf(
        plan.tpPpDpMapping && plan.pp > 1 && !noExpertGrid && !stray && dp != plan.expertDp(), "mapping-dp-mismatch",
        {"use_tp_pp_dp_mapping", "cp", "ep", "etp"},
        "Placing stages before replicas needs equal data-parallel sizes, but dp is {} and expert dp is {}.", dp,
        plan.expertDp());

    const long long batch = plan.globalBatch();
    const long long round = 1LL * plan.microBatch * dp;
    if (findings.errorIf(batch % round != 0, "global-batch-by-dp",
                         {"micro_batch", "global_batch", "tp", "pp", "cp", "gpus"},
                         "A global batch of {} cannot be shared among {} replicas in micro batches of {}: it must be a "
                         "multiple of {}.",
                         batch, dp, plan.microBatch, round))
        return;
    if (plan.vp == 1 || plan.pp == 1)
        return;
    const long long microbatches = batch / round;
    findings.errorIf(
        microbatches < plan.pp, "microbatches-below-pp", {"micro_batch", "vp", "global_batch", "pp"},
        "Interleaving {} stages needs at least {} microbatches, but a global batch of {} gives {}. The smallest "
        "that works is {}.",
        plan.pp, plan.pp, batch, microbatches, round * plan.pp);
    findings.errorIf(
        microbatches > plan.pp && microbatches % plan.pp != 0, "microbatches-by-pp",
        {"micro_batch", "vp", "global_batch", "pp"},
        "Interleaving runs microbatches in groups of pp = {}, but a global batch of {} gives {}. It must be a "
        "multiple of {}.",
        plan.pp, batch, microbatches, round * plan.pp);
}

void checkAttention(const Resolved& plan, Findings& findings) {
    const Architecture& architecture = plan.architecture();
    const bool uneven =
        findings.errorIf(architecture.heads % plan.tp != 0, "heads-by-tp", {"tp"},
                         "{} attention heads cannot be shared among tp = {} GPUs.", architecture.heads, plan.tp);
    if (!uneven && architecture.queryGroups % plan.tp != 0) {
        const bool needsCopies = plan.tp % architecture.queryGroups == 0;
        if (plan.can().copyQueryGroups)
            findings.errorIf(!needsCopies, "query-groups-by-tp", {"tp"},
                             "tp = {} neither divides the {} query groups nor is a multiple of them.", plan.tp,
                             architecture.queryGroups);
        else if (needsCopies)
            findings.errorIf(true, "query-groups-by-tp", {"tp", "target"},
                             "{} cannot copy {} query groups to tp = {} GPUs{}.", plan.knownRelease().core,
                             architecture.queryGroups, plan.tp, WhoCan{&Capabilities::copyQueryGroups});
        else
            findings.errorIf(true, "query-groups-by-tp", {"tp", "target"},
                             "{} query groups cannot be shared among tp = {} GPUs.", architecture.queryGroups, plan.tp);
    }
    findings.errorIf(!architecture.mla && architecture.heads % architecture.queryGroups != 0, "heads-by-query-groups",
                     {"model"}, "{} attention heads cannot be shared among {} query groups.", architecture.heads,
                     architecture.queryGroups);
    findings.errorIf(architecture.visionLayers > 0 && !uneven &&
                         (architecture.visionHeads % plan.tp != 0 || architecture.visionFfn % plan.tp != 0),
                     "vision-by-tp", {"tp"},
                     "The vision tower's {} heads and MLP of {} cannot be shared among tp = {} GPUs.",
                     architecture.visionHeads, architecture.visionFfn, plan.tp);
    if (plan.cp == 1)
        return;
    findings.errorIf(architecture.mla && 4096 % (2 * plan.cp) != 0, "mla-rope-by-cp", {"cp"},
                     "Latent attention's table of 4096 positions cannot be cut into 2 x cp = {} parts.", 2 * plan.cp);
    const int localGroups = std::max(1, (architecture.mla ? architecture.heads : architecture.queryGroups) / plan.tp);
    findings.errorIf(plan.cpComm == CpComm::AllToAll && !uneven && localGroups % plan.cp != 0, "a2a-heads-by-cp",
                     {"cp_comm_type", "cp", "tp"},
                     "a2a shares each GPU's {} key heads among cp = {} GPUs, which does not come out even.",
                     localGroups, plan.cp);
    findings.errorIf(plan.cpComm == CpComm::P2p && !architecture.window.empty() && architecture.window.front() > 0,
                     "window-with-ring", {"cp_comm_type", "cp"},
                     "Transformer Engine cannot run a sliding window around a ring of cp = {} GPUs.", plan.cp);
}

void checkWidths(const Resolved& plan, Findings& findings) {
    const Architecture& architecture = plan.architecture();
    const bool marksFit = architecture.experts == 0 || architecture.hybrid || architecture.moeLayers.marks.empty() ||
                          std::ssize(architecture.moeLayers.marks) == architecture.layers;
    findings.errorIf(!marksFit, "moe-layer-freq-length", {"model"},
                     "moe_layer_freq lists {} layers, but the model has {}.", architecture.moeLayers.marks.size(),
                     architecture.layers);
    // A tp that the heads refuse is reported once, not again for each width.
    const int tp = architecture.heads % plan.tp == 0 ? plan.tp : 1;
    findings.errorIf(plan.model->has(Mlp) && architecture.ffn % tp != 0, "ffn-by-tp", {"tp"},
                     "An MLP of width {} cannot be shared among tp = {} GPUs.", architecture.ffn, tp);
    findings.errorIf(plan.mtpLayers() > 0 && architecture.hidden % tp != 0, "mtp-hidden-by-tp", {"tp"},
                     "The MTP layer's hidden size of {} cannot be shared among tp = {} GPUs.", architecture.hidden, tp);
    findings.errorIf(architecture.fixedVocab && architecture.vocab % tp != 0, "vocab-by-tp", {"tp"},
                     "The unpadded vocabulary of {} cannot be shared among tp = {} GPUs.", architecture.vocab, tp);
    if (architecture.experts == 0)
        return;
    if (architecture.linearBias) {
        const Findings::Keys keys{"etp", "target", "model"};
        if (!findings.errorIf(!plan.can().buildExpertBiases, "moe-with-bias", keys, "{} has no experts with biases.",
                              plan.knownRelease().core))
            findings.errorIf(plan.etp() > 1 || architecture.sharedFfn > 0, "moe-with-bias", keys,
                             "Experts with biases need etp = 1 and no shared expert; etp is {}.", plan.etp());
    }
    findings.errorIf(architecture.topK > architecture.experts, "topk-above-experts", {"model"},
                     "Each token is to visit {} experts, but there are {}.", architecture.topK, architecture.experts);
    if (!plan.model->has(Moe))
        return;
    const int etp = plan.givenEtp.value_or(tp);
    findings.errorIf(architecture.experts % plan.ep != 0, "experts-by-ep", {"ep"},
                     "{} experts cannot be shared among ep = {} GPUs.", architecture.experts, plan.ep);
    findings.errorIf(architecture.expertFfn % etp != 0, "expert-ffn-by-etp", {"etp", "tp"},
                     "Experts of width {} cannot be shared among etp = {} GPUs.", architecture.expertFfn, etp);
    findings.errorIf(architecture.sharedFfn % tp != 0, "shared-ffn-by-tp", {"tp"},
                     "A shared expert of width {} cannot be shared among tp = {} GPUs.", architecture.sharedFfn, tp);
    findings.errorIf(plan.tp > 1 && !plan.sequenceParallel(), "moe-needs-sequence-parallel",
                     {"sequence_parallel", "tp"}, "MoE layers refuse to train at tp = {} without sequence parallelism.",
                     plan.tp);
}

void checkMamba(const Resolved& plan, Findings& findings) {
    const Architecture& architecture = plan.architecture();
    if (findings.errorIf(architecture.mambaHeads % plan.tp != 0 || architecture.mambaGroups % plan.tp != 0,
                         "mamba-by-tp", {"tp"}, "Mamba's {} heads in {} groups cannot be shared among tp = {} GPUs.",
                         architecture.mambaHeads, architecture.mambaGroups, plan.tp))
        return;
    const int heads = architecture.mambaHeads / plan.tp;
    const int groups = architecture.mambaGroups / plan.tp;
    findings.errorIf(heads % plan.cp != 0 || (groups % plan.cp != 0 && plan.cp % groups != 0), "mamba-by-cp",
                     {"cp", "tp"}, "Each GPU's {} Mamba heads in {} groups cannot be shared among cp = {} GPUs.", heads,
                     groups, plan.cp);
    findings.errorIf(architecture.mambaHeads % architecture.mambaGroups != 0, "mamba-heads-by-groups", {"model"},
                     "{} Mamba heads cannot be shared among {} groups.", architecture.mambaHeads,
                     architecture.mambaGroups);
}

void checkSequence(const Resolved& plan, Findings& findings) {
    const int length = plan.seqLen();
    if (findings.errorIf(plan.cp > 1 && length % (2 * plan.cp) != 0, "seq-by-cp", {"cp", "seq_len"},
                         "A sequence of {} tokens cannot be cut into 2 x cp = {} parts.", length, 2 * plan.cp))
        return;
    if (findings.errorIf(plan.sequenceParallel() && plan.architecture().heads % plan.tp == 0 &&
                             length / plan.cp % plan.tp != 0,
                         "seq-by-tp", {"tp", "cp", "sequence_parallel", "seq_len"},
                         "Sequence parallelism cannot share {} tokens (seq_len / cp) among tp = {} GPUs.",
                         length / plan.cp, plan.tp))
        return;
    // Transformer Engine's assert_dim_for_fp8_exec.
    const long long rows = 1LL * (length / plan.cp) * plan.microBatch /
                           (plan.sequenceParallel() && length / plan.cp % plan.tp == 0 ? plan.tp : 1);
    findings.errorIf(plan.precision != Precision::Bf16 && rows % 8 != 0, "quantized-rows",
                     {"micro_batch", "cp", "tp", "precision", "seq_len"},
                     "FP8 and FP4 need a multiple of 8 tokens on each GPU, but this plan gives {}.", rows);
    const Architecture& architecture = plan.architecture();
    findings.errorIf(plan.precision != Precision::Bf16 && plan.model->has(Mlp) && architecture.ffn % plan.tp == 0 &&
                         (architecture.hidden % 16 != 0 || architecture.ffn / plan.tp % 16 != 0),
                     "quantized-widths", {"tp", "precision"},
                     "FP8 and FP4 need widths in multiples of 16, but each GPU's MLP is {} x {}.", architecture.hidden,
                     architecture.ffn / plan.tp);
}

} // namespace

void checkSizes(const Resolved& plan, Findings& findings) {
    checkAttention(plan, findings);
    checkGrid(plan, findings);
    checkWidths(plan, findings);
    if (plan.model->has(Mamba))
        checkMamba(plan, findings);
    checkSequence(plan, findings);
}

} // namespace meshplan
