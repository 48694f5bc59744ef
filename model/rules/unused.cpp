// Every setting either reaches the job or is reported here.
#include "model/plan/fields.h"
#include "model/plan/formatone.h"
#include "model/rules/rules.h"

namespace meshplan {

void reportUnused(const Resolved& plan, Findings& findings) {
    const Json migrated = defaultsOfFormatOne(plan); // the user did not write these
    const auto unused = [&](bool idle, std::initializer_list<const char*> keys, const char* reason) {
        if (!idle)
            return;
        for (const char* key : keys) {
            const Field& field = planTable().at(key);
            const Json value = field.get(&plan.asked());
            findings.warnIf(value != planTable().defaultOf(field) && value != false &&
                                value != migrated.value(key, Json()),
                            "no-effect", {key}, "{} has no effect {}.", key, reason);
        }
    };
    const bool pretrain = plan.task == Task::Pretrain;
    unused(plan.architecture().experts == 0, {"moe_routing", "moe_dispatcher", "moe_a2a_overlap"},
           "on a model without experts");
    findings.warnIf(plan.architecture().experts == 0 && !plan.permuteFusion, "no-effect", {"moe_permute_fusion"},
                    "moe_permute_fusion has no effect on a model without experts.");
    unused(plan.task != Task::Lora, {"lora_rank", "lora_alpha", "lora_targets"}, "unless the task is lora");
    unused(plan.tp == 1, {"sequence_parallel"}, "at tp = 1");
    unused(!plan.sequenceParallel(), {"tp_comm_overlap"}, "without tensor and sequence parallelism");
    unused(plan.cp == 1, {"cp_comm_type"}, "at cp = 1");
    unused(plan.pp == 1, {"wgrad_deferral_limit", "embedding_in_split", "loss_in_split"}, "at pp = 1");
    unused(plan.pp == 1 && plan.layout.isExplicit(), {"pipeline_layout"}, "at pp = 1");
    const bool muon = plan.optimizer.algorithm == Algorithm::Muon;
    unused(muon, {"precision_aware_optimizer", "adam_moments"}, "with Muon in the place of Adam");
    findings.warnIf(muon && !plan.asked().distributedOptimizer, "no-effect", {"distributed_optimizer"},
                    "distributed_optimizer has no effect with Muon, which shards its state itself.");
    findings.warnIf(plan.fsdp && !muon && !plan.asked().distributedOptimizer, "no-effect", {"distributed_optimizer"},
                    "FSDP shards the optimizer even with distributed_optimizer off.");
    unused(!plan.asked().cudaGraphs, {"cuda_graph_scope", "cuda_graph_impl"}, "while CUDA graphs are off");
    unused(!plan.fsdp, {"fsdp_keep_transpose_cache"}, "without FSDP");
    unused(plan.precision == Precision::Bf16, {"quantized_weights"}, "in BF16");
    unused(plan.givenSchedule != RateSchedule::Wsd, {"wsd_decay_steps"}, "unless the lr_schedule is wsd");
    unused(plan.givenSchedule == RateSchedule::Constant, {"min_learning_rate"}, "on a constant schedule");
    unused(!plan.nsys, {"profile_start_step", "profile_end_step"}, "while nsys is off");
    unused(plan.wandbProject.empty(), {"wandb_name"}, "without a wandb_project");
    unused(!plan.fineTunesText(), {"packed_sequences"}, "outside the fine-tuning of text models");
    unused(!pretrain || plan.initialCheckpoint.empty(), {"initial_weights_only"},
           "unless pre-training starts from an initial_checkpoint");
    unused(!pretrain || plan.isBenchmark(), {"validation_data", "data_split", "index_dir"},
           "unless you pre-train on your own data");
    unused(!plan.validationData.empty(), {"data_split"}, "beside validation_data");
    unused(plan.isBenchmark(),
           {"checkpoint_dir", "checkpoint_interval", "keep_checkpoints", "chain", "steps_per_job", "start_step",
            "eval_interval", "eval_batches", "target_loss", "mlperf", "epochs", "export"},
           "in a benchmark, which neither saves nor validates; name your own data");
    unused(!plan.stepsPerJob && !plan.mlperf && !plan.isBenchmark(), {"start_step"}, "without steps_per_job or mlperf");
}

} // namespace meshplan
