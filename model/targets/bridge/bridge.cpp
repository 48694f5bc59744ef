#include "model/targets/bridge/bridge.h"

#include "model/catalog/limits.h"
#include "model/plan/fields.h"
#include "model/targets/mcore/architecture.h"

#include <fmt/ranges.h>

namespace meshplan::bridge {
namespace {

void leaveQueryNormOut(PythonScript& script) {
    const std::string module = "megatron.bridge.models.deepseek.attention";
    script.call("model.transformer_layer_spec = ", script.use("functools", "partial"),
                {{"", script.use(module, "get_deepseek_decoder_block_spec")}, {"use_transformer_engine", "True"}});
    script.line("model.mtp_layer_spec_transform = " + script.use(module, "replace_mla_self_attention"));
}

/// A hybrid's pattern carries its stages, separated by bars.
void writePattern(PythonScript& script, const Resolved& plan, const Split& split) {

    script.set("model.hybrid_override_pattern", nullptr);
    script.set("model.hybrid_layer_pattern", patternWithStages(plan, split));
}

void writePrecision(PythonScript& script, const Resolved& plan) {
    script.section("Precision");
    script.call("cfg.mixed_precision = ", script.use("megatron.bridge.training.mixed_precision", precisionRecipe(plan)),
                {});
    script.set("cfg.mixed_precision.grad_reduce_in_fp32", plan.gradReduceInFp32);
    if (plan.precision != Precision::Bf16)
        script.set(plan.isFp8() ? "cfg.mixed_precision.fp8_param_gather" : "cfg.mixed_precision.fp4_param_gather",
                   plan.weights.areQuantized);
    // Under any other recipe, even in BF16, Megatron keeps whole FP32 master weights.
    if (plan.precision == Precision::Bf16 && plan.optimizer.isPrecisionAware)
        script.set("cfg.mixed_precision.fp8_recipe", "delayed");
    if (plan.precision == Precision::Fp8Mx && !plan.weights.areQuantized)
        script.set("cfg.mixed_precision.reuse_grad_buf_for_mxfp8_param_ag", false);
    if (plan.precision == Precision::Fp8Current && !keepsOuterLayersInBf16(plan))
        script.set("cfg.mixed_precision.first_last_layers_bf16", false);
}

void writeGraphs(PythonScript& script, const Resolved& plan) {
    const bool whole = plan.graphs.spanIteration();
    const char* const recorder = whole ? "full_iteration" : "transformer_engine";
    script.set("model.cuda_graph_impl", plan.graphs.areOn() ? recorder : "none");
    script.set("model.cuda_graph_scope", nullptr);
    script.set("model.cuda_graph_modules", plan.graphs.scope.names());
    script.set("model.use_te_rng_tracker = cfg.rng.te_rng_tracker", plan.graphs.areOn());
    script.set("cfg.rerun_state_machine.check_for_nan_in_loss", !plan.isBenchmark() && !whole);
    if (whole && plan.fsdp) { // a graph cannot wait for a gather that began before it
        script.set("cfg.ddp.megatron_fsdp_cuda_graph_mode", true);
        script.set("cfg.ddp.fsdp_all_gather_in_start_param_sync", false);
    }
    if (plan.architecture().experts == 0)
        return;
    const bool stashes = plan.graphs.stashesTokens;
    script.set("model.moe_expert_rank_capacity_factor", stashes ? Json(1.5) : Json());
    script.set("model.moe_paged_stash", stashes);
    if (stashes) {
        script.set("model.use_transformer_engine_op_fuser", true);
        script.set("model.offload_modules", Json::array());
    }
}

void writeCommunication(PythonScript& script, const Resolved& plan) {
    script.section("Optimizer and communication");
    writeOptimizer(script, "cfg.optimizer", plan);

    writeDataParallel(script, "cfg.ddp", plan);
    const bool isStatedTwice = plan.knownRelease().quirks.at("states_fsdp_twice");
    script.set(isStatedTwice ? "cfg.ddp.use_megatron_fsdp = cfg.dist.use_megatron_fsdp" : "cfg.ddp.use_megatron_fsdp",
               plan.fsdp);
    for (const auto& [name, on] :
         {std::pair{"cfg.dist.use_sharp", plan.sharp}, {"cfg.dist.use_tp_pp_dp_mapping", plan.tpPpDpMapping}})
        if (on)
            script.set(name, true);
    if (!plan.ncclConfig.empty())
        script.set("cfg.dist.nccl_communicator_config_path", plan.ncclConfig);
    const std::string module = "megatron.bridge.training.comm_overlap";
    PythonScript::Arguments overlap = overlapArguments(plan);
    if (const std::string tuned = tunedOverlap(plan); !tuned.empty())
        overlap.emplace_back("tp_comm_overlap_cfg", script.use(module, tuned));
    if (plan.architecture().experts > 0) {
        overlap.emplace_back("overlap_moe_expert_parallel_comm", pythonLiteral(plan.overlap.dispatch));
        overlap.emplace_back("delay_wgrad_compute", pythonLiteral(plan.overlap.delaysExpertGradients));
    }
    script.call("cfg.comm_overlap = ", script.use(module, "CommOverlapConfig"), overlap);
}

std::string trainScript(const Resolved& plan, const Split& split, const Profile& profile) {
    const Architecture& architecture = plan.architecture();
    PythonScript script("The Megatron-Bridge configuration for plan.yaml. Every task of train.sbatch runs this file.");
    writeRecipe(script, plan);
    if (plan.recipe().borrowed)
        writeArchitecture(script, {.name = "model", .hasRopeScaling = true, .hasVariants = true}, plan);
    if (lacksQueryNorm(architecture))
        leaveQueryNormOut(script);
    script.section("Parallelism");
    writeSizes(script, "model", plan, split);
    if (architecture.hybrid)
        writePattern(script, plan, split);
    writePrecision(script, plan);
    script.section("Model");
    script.set("model.mtp_num_layers", architecture.hybrid ? Json(plan.mtpLayers()) : noneIf(plan.mtpLayers(), 0));
    script.set("model.fine_grained_activation_offloading", false);
    if (architecture.visionLayers > 0)
        script.set("model.freeze_vision_model", architecture.visionFrozen);
    writeModelOptions(script, "model", plan);
    writeGraphs(script, plan);
    if (plan.task == Task::Lora) {
        script.set("cfg.peft.dim", plan.loraRank());
        script.set("cfg.peft.alpha", plan.loraAlpha());
        script.set("cfg.peft.target_modules", plan.loraTargets());
    }
    writeCommunication(script, plan);
    writeData(script, plan);
    writeSchedule(script, plan);
    writeCheckpoints(script, plan);
    writeLogging(script, plan);
    writeOverrides(script, Misspellings::PassInSilence, plan, profile);
    script.line("\nif __name__ == \"__main__\":");
    writeStartChecks(script, plan);
    PythonScript::Arguments watch = watchArguments(plan);
    watch.emplace(watch.begin(), "name", pythonLiteral(plan.runName()));
    if (!plan.isBenchmark() && plan.keepCheckpoints != allCheckpoints)
        watch.emplace_back("kept_checkpoints", pythonLiteral(plan.keepCheckpoints));
    script.call("    watch = ", script.use("callbacks", "Watch"), watch);
    const std::string entry = plan.task == Task::Pretrain ? "pretrain" : "finetune";
    const std::string step = script.use(architecture.visionLayers > 0 ? "megatron.bridge.training.vlm_step"
                                                                      : "megatron.bridge.training.gpt_step",
                                        "forward_step");
    script.call("    ", script.use("megatron.bridge.training." + entry, entry),
                {{"", "cfg"}, {"", step}, {"callbacks", "[watch]"}});
    return script.text();
}

} // namespace

Job writeJob(const Resolved& plan, const Split& split, const Profile& profile) {
    Job job{.modules = jobModules(plan, "bridge", "data")};
    job.modules.push_back(jobModule("saving.py"));
    if (mayImport(plan))
        job.steps.push_back(importStepOfBridge(plan));
    addDataSteps(job, plan, "cfg", "data");
    job.steps.push_back(trainingStep(plan, trainScript(plan, split, profile)));
    addExport(job, plan);
    return job;
}

} // namespace meshplan::bridge
