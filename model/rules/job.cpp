// What the generated job needs: a recipe, data, a tokenizer, and settings that take effect.
#include "model/plan/blend.h"
#include "model/plan/fields.h"
#include "model/rules/release.h"
#include "model/rules/rules.h"

#include <cmath>
#include <set>

namespace meshplan {
namespace {

void checkBlend(const Strings& blend, const char* key, bool holdsPrefixes, Findings& f) {
    const long weights = countWeights(blend);
    bool paired = blend.size() == size_t(2 * weights);
    for (size_t i = 0; paired && i < blend.size(); i += 2)
        paired = toNumber<double>(blend[i]).value_or(0) > 0;
    f.errorIf(weights > 0 && !paired, "data-weights", {key},
              "Give a positive weight before every prefix, or before none.");
    const auto file = std::ranges::find_if(blend, isIndexedFile);
    if (holdsPrefixes && file != blend.end())
        f.errorIf(true, "data-prefix", {key},
                  "{} takes the prefix that a .bin and an .idx file share, so leave the ending off '{}'.", key, *file);
    const auto joined = std::ranges::find_if(
        blend, [](const std::string& item) { return contains(item, " /") || contains(item, ",/"); });
    if (joined != blend.end())
        f.warnIf(true, "data-one-path", {key}, "'{}' is read as one path. If it is several, write them as a list.",
                 *joined);
}

void checkData(const Plan& p, Findings& f) {
    const Architecture& a = p.architecture();
    const bool pretrain = p.task == Task::Pretrain;
    const bool vision = a.visionLayers > 0;
    const std::string tokenizer = p.tokenizer();
    f.errorIf(pretrain && p.data() == "squad", "data-for-task", {"data", "task"},
              "SQuAD is for fine-tuning; pre-train on mock data or your own.");
    f.errorIf(p.fineTunesText() && p.data() == "mock" && p.target == Target::Bridge, "data-for-task", {"data", "task"},
              "Megatron-Bridge fine-tunes on squad or your own data, not on mock data.");
    f.errorIf(vision && !p.isBenchmark(), "data-for-task", {"data"},
              "meshplan writes vision-language jobs only on mock data; set your own data module in the profile's "
              "recipe_lines.");
    f.errorIf(!pretrain && p.givenData.size() > 1, "data-for-task", {"data"},
              "Fine-tuning reads one folder, but data lists {} entries.", p.givenData.size());
    checkBlend(p.givenData, "data", pretrain, f);
    checkBlend(p.validationData, "validation_data", pretrain, f);
    f.errorIf(matches(p.dataSplit, R"(\A0+,)"), "data-split", {"data_split"},
              "The split {} leaves no data to train on; its first share must be above 0.", p.dataSplit);
    f.errorIf(tokenizer == "none" && p.fineTunesText() && p.data() != "mock", "tokenizer-needed", {"tokenizer"},
              "Fine-tuning data is text, so it needs a real tokenizer.");
    f.warnIf(!p.givenPackedSequences && p.microBatch > 1 && p.packsByDefault(), "packing-off",
             {"micro_batch", "packed_sequences"},
             "A micro batch of {} turns packing off, so each sequence holds one example, and a step trains on fewer "
             "tokens than estimated.",
             p.microBatch);
}

void checkRealTraining(const Plan& p, Findings& f) {
    const bool routed = p.architecture().experts > 0;
    f.errorIf(routed && p.routing == Routing::ForcedBalance, "forced-balance-on-own-data", {"moe_routing"},
              "Forced balance replaces the router's choices with random ones, so the model would not learn your data.");
    f.warnIf(routed && p.routing == Routing::TokenDrop, "benchmark-shortcut", {"moe_routing"},
             "token-drop throws away your tokens that overflow an expert.");
    f.warnIf(!p.gradReduceInFp32, "benchmark-shortcut", {"grad_reduce_in_fp32"},
             "Summing gradients in BF16 loses small updates in real training.");
    f.warnIf(p.keepsMomentsInBf16(), "benchmark-shortcut", {"adam_moments"},
             "Keeping Adam's moments in BF16 rounds the optimizer's state, which can change what the model learns.");
    f.warnIf(!p.givenGlobalBatch, "default-batch", {"global_batch"},
             "The plan gives no global_batch, so a step trains on {}, one microbatch for each replica, and that "
             "changes with the layout.",
             counted(p.globalBatch(), "sample"));
    f.warnIf(p.graphsWholeIteration(), "benchmark-shortcut", {"cuda_graphs", "cuda_graph_scope"},
             "Whole-iteration graphs turn off the NaN check.");
    f.errorIf(p.quantizedWeights() && !p.shardsOptimizer() && p.task != Task::Lora,
              "quantized-weights-need-distributed", {"distributed_optimizer", "quantized_weights"},
              "Only the distributed optimizer keeps master copies of quantized weights.");
    f.errorIf(p.startStep >= p.steps, "start-step", {"start_step", "steps"},
              "The run starts at step {}, but ends at step {}.", p.startStep, p.steps);
    const long long reach = p.startStep + 1LL * p.chain * p.stepsPerJob.value_or(p.steps);
    f.warnIf(reach < p.steps && !p.mlperf, "chain-too-short", {"steps_per_job", "chain"},
             "The chain reaches step {} of {}; when it has ended, 'meshplan-cli resume RUN' continues the run.", reach,
             p.steps);
    f.warnIf(std::abs(p.stepsForBudget() - p.steps) > std::max(1.0, 0.01 * p.steps), "budget-and-steps",
             {"steps", "token_budget"}, "The token budget takes {:.0f} steps, but the job stops after {}.",
             p.stepsForBudget(), p.steps);
    f.errorIf(p.targetLoss && p.evalBatches == 0, "target-loss-needs-validation", {"eval_batches", "target_loss"},
              "A target loss needs validation, which eval_batches 0 turns off.");
}

void checkTarget(const Plan& p, Findings& f) {
    const bool bridge = p.target == Target::Bridge;
    const Architecture& a = p.architecture();
    f.errorIf(p.mlperf && (bridge || p.task != Task::Pretrain), "mlperf-needs-nemo", {"mlperf", "target", "task"},
              "MLPerf logging is written for NeMo 2 pre-training only.");
    f.errorIf(p.nsys && p.profileEnd < p.profileStart, "profile-steps", {"profile_end_step", "profile_start_step"},
              "Profiling is to end at step {}, before it starts at step {}.", p.profileEnd, p.profileStart);
    f.errorIf(p.release() != p.targetRelease() && !p.release().starts_with(p.targetRelease() + "."), releaseRule,
              {"release", "target"},
              "meshplan writes {} jobs for release {} and its patches, and such a job would refuse to run on {}. "
              "Estimates and searches work for any release.",
              targetNames[size_t(p.target)], p.targetRelease(), p.release());
    f.errorIf(p.learningRate == 0.0 && !p.isBenchmark(), "learning-rate-zero", {"learning_rate"},
              "With a learning rate of 0 the model would learn nothing.");
    f.warnIf(p.learningRate == 0.0 && p.isBenchmark(), "learning-rate-zero", {"learning_rate"},
             "With a learning rate of 0 the weights never change, so the loss will not fall.");
    f.errorIf(std::ranges::count(p.seeds, "0") > 0, "seed-zero", {"seeds"},
              "Megatron refuses the seed 0; seeds start at 1.");
    f.errorIf(p.minLearningRate > p.learningRate.value_or(10), "learning-rates", {"min_learning_rate", "learning_rate"},
              "The final learning rate is above the peak.");
    f.errorIf(p.warmupSteps >= p.steps && !p.mlperf, "warmup-steps", {"warmup_steps", "steps"},
              "A warm-up of {} steps does not end within the run's {}.", p.warmupSteps.value_or(0), p.steps);
    f.errorIf(std::set(p.seeds.begin(), p.seeds.end()).size() < p.seeds.size() || p.seeds.size() > 32, "seeds",
              {"seeds"}, "Give up to 32 seeds, each once: two runs of one seed would share their checkpoints.");
    if (p.task != Task::Lora || !p.givenLoraTargets)
        return;
    using enum Module;
    const ModuleSet& targets = *p.givenLoraTargets;
    f.errorIf(targets.empty() ||
                  !targets.isWithin({Qkv, Projection, Fc1, Fc2, MambaIn, MambaOut, QueryDown, QueryUp, KvDown, KvUp}) ||
                  (a.mla && targets.isWithin({Qkv})) ||
                  (!a.mla && targets.isWithin({QueryDown, QueryUp, KvDown, KvUp})) ||
                  (!a.hybrid && targets.isWithin({MambaIn, MambaOut})),
              "lora-targets", {"lora_targets"},
              "lora_targets must name linear layers that this model has, such as linear_proj; otherwise nothing would "
              "train.");
}

/// Every setting either reaches the job or is reported here.
void reportUnused(const Plan& p, Findings& f) {
    const auto unused = [&](bool idle, std::initializer_list<const char*> keys, const char* reason) {
        for (const char* key : idle ? keys : std::initializer_list<const char*>{}) {
            const Field& field = planTable().at(key);
            const Json value = field.get(&p);
            f.warnIf(value != planTable().defaultOf(field) && value != false, "no-effect", {key},
                     "{} has no effect {}.", key, reason);
        }
    };
    const bool pretrain = p.task == Task::Pretrain;
    unused(p.architecture().experts == 0, {"moe_routing", "moe_dispatcher", "moe_a2a_overlap"},
           "on a model without experts");
    f.warnIf(p.architecture().experts == 0 && !p.permuteFusion, "no-effect", {"moe_permute_fusion"},
             "moe_permute_fusion has no effect on a model without experts.");
    unused(p.task != Task::Lora, {"lora_rank", "lora_alpha", "lora_targets"}, "unless the task is lora");
    unused(p.tp == 1, {"sequence_parallel"}, "at tp = 1");
    unused(!p.sequenceParallel(), {"tp_comm_overlap"}, "without tensor and sequence parallelism");
    unused(p.cp == 1, {"cp_comm_type"}, "at cp = 1");
    unused(p.pp == 1, {"wgrad_deferral_limit", "embedding_in_split", "loss_in_split"}, "at pp = 1");
    unused(p.pp == 1 && p.layout.isExplicit(), {"pipeline_layout"}, "at pp = 1");
    const bool muon = p.recipe().muon;
    unused(muon, {"precision_aware_optimizer", "adam_moments"}, "on a model whose recipe trains with Muon, not Adam");
    f.warnIf(
        muon && !p.distributedOptimizer, "no-effect", {"distributed_optimizer"},
        "distributed_optimizer has no effect on a model whose recipe trains with Muon, which shards its state itself.");
    f.warnIf(p.fsdp && !muon && !p.distributedOptimizer, "no-effect", {"distributed_optimizer"},
             "FSDP shards the optimizer even with distributed_optimizer off.");
    unused(!p.cudaGraphs, {"cuda_graph_scope", "cuda_graph_impl"}, "while CUDA graphs are off");
    unused(!p.fsdp, {"fsdp_keep_transpose_cache"}, "without FSDP");
    unused(p.precision == Precision::Bf16, {"quantized_weights"}, "in BF16");
    unused(!p.nsys, {"profile_start_step", "profile_end_step"}, "while nsys is off");
    unused(p.wandbProject.empty(), {"wandb_name"}, "without a wandb_project");
    unused(!p.fineTunesText(), {"packed_sequences"}, "outside the fine-tuning of text models");
    unused(!pretrain || p.initialCheckpoint.empty(), {"initial_weights_only"},
           "unless pre-training starts from an initial_checkpoint");
    unused(!pretrain || p.isBenchmark(), {"validation_data", "data_split", "index_dir"},
           "unless you pre-train on your own data");
    unused(!p.validationData.empty(), {"data_split"}, "beside validation_data");
    unused(p.isBenchmark(),
           {"checkpoint_dir", "checkpoint_interval", "keep_checkpoints", "chain", "steps_per_job", "start_step",
            "eval_interval", "eval_batches", "target_loss", "mlperf"},
           "in a benchmark, which neither saves nor validates; name your own data");
    unused(!p.stepsPerJob && !p.mlperf && !p.isBenchmark(), {"start_step"}, "without steps_per_job or mlperf");
}

} // namespace

void checkJob(const Plan& plan, Findings& findings) {
    checkModel(plan, findings);
    checkTarget(plan, findings);
    if (!plan.recipe().module.empty())
        checkData(plan, findings);
    if (!plan.isBenchmark())
        checkRealTraining(plan, findings);
    if (findings.wantsAdvice())
        reportUnused(plan, findings);
}

} // namespace meshplan
