// What must divide what: Megatron's parallel_state.py, transformer_config.py, the layers' constructors and
// schedules.py.
#include "model/rules/rules.h"

namespace meshplan {
namespace {

void checkGrid(const Plan& p, Findings& f) {
    const int gpus = p.gpus();
    const bool routed = p.architecture().experts > 0;
    const bool stray = f.errorIf(p.ep > 1 && !routed, "ep-needs-moe", {"ep"},
                                 "ep is {}, but the model has no experts to spread.", p.ep);
    const bool noReplicas = f.errorIf(gpus % p.modelParallel() != 0, "gpus-by-tp-pp-cp", {"cp", "tp", "pp", "gpus"},
                                      "{} GPUs cannot be shared into replicas of tp {} x pp {} x cp {} = {}.", gpus,
                                      p.tp, p.pp, p.cp, p.modelParallel());
    // While the expert grid is a part of the dense one, it has nothing to add.
    const bool followsOn =
        stray || (noReplicas && p.modelParallel() % p.expertParallel() == 0) || (noReplicas && gpus % p.pp != 0);
    const bool noExpertGrid = gpus % p.expertParallel() != 0;
    f.errorIf(noExpertGrid && !followsOn, "gpus-by-etp-ep-pp", {"etp", "ep", "pp", "gpus"},
              "{} GPUs cannot hold expert groups of {} x {} x {} = {} (etp x ep x pp{}).", gpus, p.etp(), p.ep, p.pp,
              p.expertParallel(), p.givenEtp ? "" : "; etp follows tp");
    if (noReplicas)
        return;
    const int dp = p.dp();
    f.errorIf(p.tpPpDpMapping && p.pp > 1 && !noExpertGrid && !stray && dp != p.expertDp(), "mapping-dp-mismatch",
              {"use_tp_pp_dp_mapping", "cp", "ep", "etp"},
              "Placing stages before replicas needs equal data-parallel sizes, but dp is {} and expert dp is {}.", dp,
              p.expertDp());

    const long long batch = p.globalBatch();
    const long long round = 1LL * p.microBatch * dp;
    if (f.errorIf(batch % round != 0, "global-batch-by-dp", {"micro_batch", "global_batch", "tp", "pp", "cp", "gpus"},
                  "A global batch of {} cannot be shared among {} replicas in micro batches of {}: it must be a "
                  "multiple of {}.",
                  batch, dp, p.microBatch, round))
        return;
    if (p.vp == 1 || p.pp == 1)
        return;
    const long long microbatches = batch / round;
    f.errorIf(microbatches < p.pp, "microbatches-below-pp", {"micro_batch", "vp", "global_batch", "pp"},
              "Interleaving {} stages needs at least {} microbatches, but a global batch of {} gives {}. The smallest "
              "that works is {}.",
              p.pp, p.pp, batch, microbatches, round * p.pp);
    f.errorIf(microbatches > p.pp && microbatches % p.pp != 0, "microbatches-by-pp",
              {"micro_batch", "vp", "global_batch", "pp"},
              "Interleaving runs microbatches in groups of pp = {}, but a global batch of {} gives {}. It must be a "
              "multiple of {}.",
              p.pp, batch, microbatches, round * p.pp);
}

void checkAttention(const Plan& p, Findings& f) {
    const Architecture& a = p.architecture();
    const bool uneven = f.errorIf(a.heads % p.tp != 0, "heads-by-tp", {"tp"},
                                  "{} attention heads cannot be shared among tp = {} GPUs.", a.heads, p.tp);
    if (!uneven && a.queryGroups % p.tp != 0) {
        f.errorIf(p.target == Target::Nemo2, "query-groups-by-tp", {"tp", "target"},
                  "{} query groups cannot be shared among tp = {} GPUs in Megatron-Core 0.14.{}", a.queryGroups, p.tp,
                  p.tp % a.queryGroups == 0 ? " Megatron-Bridge's 0.19 can copy them." : "");
        f.errorIf(p.target == Target::Bridge && p.tp % a.queryGroups != 0, "query-groups-by-tp", {"tp"},
                  "tp = {} neither divides the {} query groups nor is a multiple of them.", p.tp, a.queryGroups);
    }
    f.errorIf(!a.mla && a.heads % a.queryGroups != 0, "heads-by-query-groups", {"model"},
              "{} attention heads cannot be shared among {} query groups.", a.heads, a.queryGroups);
    f.errorIf(a.visionLayers > 0 && !uneven && (a.visionHeads % p.tp != 0 || a.visionFfn % p.tp != 0), "vision-by-tp",
              {"tp"}, "The vision tower's {} heads and MLP of {} cannot be shared among tp = {} GPUs.", a.visionHeads,
              a.visionFfn, p.tp);
    if (p.cp == 1)
        return;
    f.errorIf(a.mla && 4096 % (2 * p.cp) != 0, "mla-rope-by-cp", {"cp"},
              "Latent attention's table of 4096 positions cannot be cut into 2 x cp = {} parts.", 2 * p.cp);
    const int localGroups = std::max(1, (a.mla ? a.heads : a.queryGroups) / p.tp);
    f.errorIf(p.cpComm == CpComm::AllToAll && !uneven && localGroups % p.cp != 0, "a2a-heads-by-cp",
              {"cp_comm_type", "cp", "tp"},
              "a2a shares each GPU's {} key heads among cp = {} GPUs, which does not come out even.", localGroups,
              p.cp);
    f.errorIf(p.cpComm == CpComm::P2p && !a.window.empty() && a.window.front() > 0, "window-with-ring",
              {"cp_comm_type", "cp"}, "Transformer Engine cannot run a sliding window around a ring of cp = {} GPUs.",
              p.cp);
}

void checkWidths(const Plan& p, Findings& f) {
    const Architecture& a = p.architecture();
    const bool marksFit =
        a.experts == 0 || a.hybrid || a.moeLayers.marks.empty() || std::ssize(a.moeLayers.marks) == a.layers;
    f.errorIf(!marksFit, "moe-layer-freq-length", {"model"}, "moe_layer_freq lists {} layers, but the model has {}.",
              a.moeLayers.marks.size(), a.layers);
    // A tp that the heads refuse is reported once, not again for each width.
    const int tp = a.heads % p.tp == 0 ? p.tp : 1;
    f.errorIf(p.model->has(Mlp) && a.ffn % tp != 0, "ffn-by-tp", {"tp"},
              "An MLP of width {} cannot be shared among tp = {} GPUs.", a.ffn, tp);
    f.errorIf(p.mtpLayers() > 0 && a.hidden % tp != 0, "mtp-hidden-by-tp", {"tp"},
              "The MTP layer's hidden size of {} cannot be shared among tp = {} GPUs.", a.hidden, tp);
    f.errorIf(a.fixedVocab && a.vocab % tp != 0, "vocab-by-tp", {"tp"},
              "The unpadded vocabulary of {} cannot be shared among tp = {} GPUs.", a.vocab, tp);
    if (a.experts == 0)
        return;
    f.errorIf(a.linearBias && (p.target == Target::Nemo2 || p.etp() > 1 || a.sharedFfn > 0), "moe-with-bias",
              {"etp", "target", "model"},
              p.target == Target::Nemo2 ? "Megatron-Core 0.14 has no experts with biases."
                                        : "Experts with biases need etp = 1 and no shared expert; etp is {}.",
              p.etp());
    f.errorIf(a.topK > a.experts, "topk-above-experts", {"model"},
              "Each token is to visit {} experts, but there are {}.", a.topK, a.experts);
    if (!p.model->has(Moe))
        return;
    const int etp = p.givenEtp.value_or(tp);
    f.errorIf(a.experts % p.ep != 0, "experts-by-ep", {"ep"}, "{} experts cannot be shared among ep = {} GPUs.",
              a.experts, p.ep);
    f.errorIf(a.expertFfn % etp != 0, "expert-ffn-by-etp", {"etp", "tp"},
              "Experts of width {} cannot be shared among etp = {} GPUs.", a.expertFfn, etp);
    f.errorIf(a.sharedFfn % tp != 0, "shared-ffn-by-tp", {"tp"},
              "A shared expert of width {} cannot be shared among tp = {} GPUs.", a.sharedFfn, tp);
    f.errorIf(p.tp > 1 && !p.sequenceParallel(), "moe-needs-sequence-parallel", {"sequence_parallel", "tp"},
              "MoE layers refuse to train at tp = {} without sequence parallelism.", p.tp);
}

void checkMamba(const Plan& p, Findings& f) {
    const Architecture& a = p.architecture();
    if (f.errorIf(a.mambaHeads % p.tp != 0 || a.mambaGroups % p.tp != 0, "mamba-by-tp", {"tp"},
                  "Mamba's {} heads in {} groups cannot be shared among tp = {} GPUs.", a.mambaHeads, a.mambaGroups,
                  p.tp))
        return;
    const int heads = a.mambaHeads / p.tp;
    const int groups = a.mambaGroups / p.tp;
    f.errorIf(heads % p.cp != 0 || (groups % p.cp != 0 && p.cp % groups != 0), "mamba-by-cp", {"cp", "tp"},
              "Each GPU's {} Mamba heads in {} groups cannot be shared among cp = {} GPUs.", heads, groups, p.cp);
    f.errorIf(a.mambaHeads % a.mambaGroups != 0, "mamba-heads-by-groups", {"model"},
              "{} Mamba heads cannot be shared among {} groups.", a.mambaHeads, a.mambaGroups);
}

void checkSequence(const Plan& p, Findings& f) {
    const int length = p.seqLen();
    if (f.errorIf(p.cp > 1 && length % (2 * p.cp) != 0, "seq-by-cp", {"cp", "seq_len"},
                  "A sequence of {} tokens cannot be cut into 2 x cp = {} parts.", length, 2 * p.cp))
        return;
    if (f.errorIf(p.sequenceParallel() && p.architecture().heads % p.tp == 0 && length / p.cp % p.tp != 0, "seq-by-tp",
                  {"tp", "cp", "sequence_parallel", "seq_len"},
                  "Sequence parallelism cannot share {} tokens (seq_len / cp) among tp = {} GPUs.", length / p.cp,
                  p.tp))
        return;
    // Transformer Engine's assert_dim_for_fp8_exec.
    const long long rows =
        1LL * (length / p.cp) * p.microBatch / (p.sequenceParallel() && length / p.cp % p.tp == 0 ? p.tp : 1);
    f.errorIf(p.precision != Precision::Bf16 && rows % 8 != 0, "quantized-rows",
              {"micro_batch", "cp", "tp", "precision", "seq_len"},
              "FP8 and FP4 need a multiple of 8 tokens on each GPU, but this plan gives {}.", rows);
    const Architecture& a = p.architecture();
    f.errorIf(p.precision != Precision::Bf16 && p.model->has(Mlp) && a.ffn % p.tp == 0 &&
                  (a.hidden % 16 != 0 || a.ffn / p.tp % 16 != 0),
              "quantized-widths", {"tp", "precision"},
              "FP8 and FP4 need widths in multiples of 16, but each GPU's MLP is {} x {}.", a.hidden, a.ffn / p.tp);
}

} // namespace

void checkSizes(const Plan& plan, Findings& findings) {
    checkAttention(plan, findings);
    checkGrid(plan, findings);
    checkWidths(plan, findings);
    if (plan.model->has(Mamba))
        checkMamba(plan, findings);
    checkSequence(plan, findings);
}

} // namespace meshplan
