// What must divide what: Megatron's parallel_state.py, transformer_config.py and schedules.py.
#include "model/blocks/blocks.h"
#include "model/rules/rules.h"

namespace meshplan {
namespace {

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
    const int tokens = length / plan.cp;
    const int sharers = plan.sequenceParallel() && tokens % plan.tp == 0 ? plan.tp : 1;
    const long long rows = 1LL * tokens * plan.microBatch / sharers;
    findings.errorIf(plan.precision != Precision::Bf16 && rows % 8 != 0, "quantized-rows",
                     {"micro_batch", "cp", "tp", "precision", "seq_len"},
                     "FP8 and FP4 need a multiple of 8 tokens on each GPU, but this plan gives {}.", rows);
}

} // namespace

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

void checkSizes(const Resolved& plan, Findings& findings) {
    checkBlocks(plan, findings);
    checkGrid(plan, findings);
    checkSequence(plan, findings);
}

} // namespace meshplan
