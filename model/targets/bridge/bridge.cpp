#include "model/targets/bridge/bridge.h"

#include "model/plan/fields.h"
#include "model/targets/mcore/architecture.h"

#include <fmt/ranges.h>

namespace meshplan::bridge {
namespace {

/// A hybrid's pattern carries its stages, separated by bars.
void writePattern(PythonScript& py, const Resolved& plan, const Split& split) {
    Strings stages;
    for (const Chunk& chunk : split.chunks())
        stages.push_back(plan.architecture().pattern.substr(chunk.first, chunk.layers));
    py.set("model.hybrid_override_pattern", nullptr);
    py.set("model.hybrid_layer_pattern", fmt::format("{}", fmt::join(stages, "|")));
}

void writePrecision(PythonScript& py, const Resolved& plan) {
    py.section("Precision");
    py.call("cfg.mixed_precision = ", py.use("megatron.bridge.training.mixed_precision", precisionRecipe(plan)), {});
    py.set("cfg.mixed_precision.grad_reduce_in_fp32", plan.gradReduceInFp32);
    if (plan.precision != Precision::Bf16)
        py.set(plan.isFp8() ? "cfg.mixed_precision.fp8_param_gather" : "cfg.mixed_precision.fp4_param_gather",
               plan.weights.areQuantized);
    // Under any other recipe, even in BF16, Megatron keeps whole FP32 master weights.
    if (plan.precision == Precision::Bf16 && plan.optimizer.isPrecisionAware)
        py.set("cfg.mixed_precision.fp8_recipe", "delayed");
    if (plan.precision == Precision::Fp8Mx && !plan.weights.areQuantized)
        py.set("cfg.mixed_precision.reuse_grad_buf_for_mxfp8_param_ag", false);
    if (plan.precision == Precision::Fp8Current && (plan.isBenchmark() || plan.architecture().layers < plan.pp))
        py.set("cfg.mixed_precision.first_last_layers_bf16", false);
}

void writeGraphs(PythonScript& py, const Resolved& plan) {
    const bool whole = plan.graphs.spanIteration();
    const char* const recorder = whole ? "full_iteration" : "transformer_engine";
    py.set("model.cuda_graph_impl", plan.graphs.areOn() ? recorder : "none");
    py.set("model.cuda_graph_scope", nullptr);
    py.set("model.cuda_graph_modules", plan.graphs.scope.names());
    py.set("model.use_te_rng_tracker = cfg.rng.te_rng_tracker", plan.graphs.areOn());
    py.set("cfg.rerun_state_machine.check_for_nan_in_loss", !plan.isBenchmark() && !whole);
    if (whole && plan.fsdp) { // a graph cannot wait for a gather that began before it
        py.set("cfg.ddp.megatron_fsdp_cuda_graph_mode", true);
        py.set("cfg.ddp.fsdp_all_gather_in_start_param_sync", false);
    }
    if (plan.architecture().experts == 0)
        return;
    const bool stashes = plan.graphs.stashesTokens;
    py.set("model.moe_expert_rank_capacity_factor", stashes ? Json(1.5) : Json());
    py.set("model.moe_paged_stash", stashes);
    if (stashes) {
        py.set("model.use_transformer_engine_op_fuser", true);
        py.set("model.offload_modules", Json::array());
    }
}

void writeCommunication(PythonScript& py, const Resolved& plan) {
    py.section("Optimizer and communication");
    writeOptimizer(py, "cfg.optimizer", plan);

    writeDataParallel(py, "cfg.ddp", plan);
    py.set("cfg.ddp.use_megatron_fsdp = cfg.dist.use_megatron_fsdp", plan.fsdp);
    for (const auto& [name, on] :
         {std::pair{"cfg.dist.use_sharp", plan.sharp}, {"cfg.dist.use_tp_pp_dp_mapping", plan.tpPpDpMapping}})
        if (on)
            py.set(name, true);
    if (!plan.ncclConfig.empty())
        py.set("cfg.dist.nccl_communicator_config_path", plan.ncclConfig);
    const std::string module = "megatron.bridge.training.comm_overlap";
    PythonScript::Arguments overlap = overlapArguments(plan);
    if (const std::string tuned = tunedOverlap(plan); !tuned.empty())
        overlap.emplace_back("tp_comm_overlap_cfg", py.use(module, tuned));
    if (plan.architecture().experts > 0) {
        overlap.emplace_back("overlap_moe_expert_parallel_comm", pythonLiteral(plan.overlap.dispatch));
        overlap.emplace_back("delay_wgrad_compute", pythonLiteral(plan.overlap.delaysExpertGradients));
    }
    py.call("cfg.comm_overlap = ", py.use(module, "CommOverlapConfig"), overlap);
}

std::string trainScript(const Resolved& plan, const Split& split, const Profile& profile) {
    const Architecture& a = plan.architecture();
    PythonScript py("The Megatron-Bridge configuration for plan.yaml. Every task of train.sbatch runs this file.");
    writeRecipe(py, plan);
    if (plan.recipe().borrowed)
        writeArchitecture(py, {.name = "model", .hasRopeScaling = true, .hasVariants = true}, plan);
    py.section("Parallelism");
    writeSizes(py, "model", plan, split);
    if (a.hybrid)
        writePattern(py, plan, split);
    writePrecision(py, plan);
    py.section("Model");
    py.set("model.mtp_num_layers", a.hybrid ? Json(plan.mtpLayers()) : noneIf(plan.mtpLayers(), 0));
    py.set("model.fine_grained_activation_offloading", false);
    if (a.visionLayers > 0)
        py.set("model.freeze_vision_model", a.visionFrozen);
    writeModelOptions(py, "model", plan);
    writeGraphs(py, plan);
    if (plan.task == Task::Lora) {
        py.set("cfg.peft.dim", plan.loraRank());
        py.set("cfg.peft.alpha", plan.loraAlpha());
        py.set("cfg.peft.target_modules", plan.loraTargets());
    }
    writeCommunication(py, plan);
    writeData(py, plan);
    writeSchedule(py, plan);
    writeCheckpoints(py, plan);
    writeLogging(py, plan);
    writeOverrides(py, "cfg", Misspellings::PassInSilence, plan, profile);
    py.line("\nif __name__ == \"__main__\":");
    writeStartChecks(py, plan);
    PythonScript::Arguments watch = watchArguments(plan);
    watch.emplace(watch.begin(), "name", pythonLiteral(plan.runName()));
    py.call("    watch = ", py.use("callbacks", "Watch"), watch);
    const std::string entry = plan.task == Task::Pretrain ? "pretrain" : "finetune";
    const std::string step = py.use(
        a.visionLayers > 0 ? "megatron.bridge.training.vlm_step" : "megatron.bridge.training.gpt_step", "forward_step");
    py.call("    ", py.use("megatron.bridge.training." + entry, entry),
            {{"", "cfg"}, {"", step}, {"callbacks", "[watch]"}});
    return py.text();
}

} // namespace

Job writeJob(const Resolved& plan, const Split& split, const Profile& profile) {
    Job job{.modules = jobModules(plan, "bridge")};
    if (plan.weights.areImported())
        job.steps.push_back(importStep(plan, "megatron-bridge",
                                       "    from megatron.bridge import AutoBridge\n\n"
                                       "    AutoBridge.import_ckpt(name, folder)"));
    if (plan.data.isPrepared)
        job.steps.push_back(prepareStep(plan, "cfg"));
    job.steps.push_back(trainingStep(plan, trainScript(plan, split, profile)));
    return job;
}

} // namespace meshplan::bridge
