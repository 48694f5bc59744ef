#include "model/job/bridge/bridge.h"

#include "model/plan/fields.h"

#include <fmt/ranges.h>

namespace meshplan {
namespace {

using namespace bridge;

/// A hybrid's pattern carries its stages, separated by bars.
void writePattern(PythonScript& py, const Plan& plan, const Split& split) {
    Strings stages;
    for (const Chunk& chunk : split.chunks())
        stages.push_back(plan.architecture().pattern.substr(chunk.first, chunk.layers));
    py.set("model.hybrid_override_pattern", nullptr);
    py.set("model.hybrid_layer_pattern", fmt::format("{}", fmt::join(stages, "|")));
}

void writePrecision(PythonScript& py, const Plan& plan) {
    constexpr std::array functions{"bf16_mixed",
                                   "bf16_with_fp8_delayed_scaling_mixed",
                                   "bf16_with_fp8_current_scaling_mixed",
                                   "bf16_with_mxfp8_mixed",
                                   "bf16_with_fp8_subchannel_scaling_mixed",
                                   "bf16_with_nvfp4_mixed"};
    py.section("Precision");
    py.call("cfg.mixed_precision = ",
            py.use("megatron.bridge.training.mixed_precision", functions[size_t(plan.precision)]), {});
    py.set("cfg.mixed_precision.grad_reduce_in_fp32", plan.gradReduceInFp32);
    if (plan.precision != Precision::Bf16)
        py.set(plan.isFp8() ? "cfg.mixed_precision.fp8_param_gather" : "cfg.mixed_precision.fp4_param_gather",
               plan.quantizedWeights());
    // Under any other recipe, even in BF16, Megatron keeps whole FP32 master weights.
    if (plan.precision == Precision::Bf16 && plan.usesPrecisionAwareAdam())
        py.set("cfg.mixed_precision.fp8_recipe", "delayed");
    if (plan.precision == Precision::Fp8Mx && !plan.quantizedWeights())
        py.set("cfg.mixed_precision.reuse_grad_buf_for_mxfp8_param_ag", false);
    if (plan.precision == Precision::Fp8Current && (plan.isBenchmark() || plan.architecture().layers < plan.pp))
        py.set("cfg.mixed_precision.first_last_layers_bf16", false);
}

Strings graphedModules(const Plan& plan) {
    if (!plan.wantsGraphsOfDroplessLayers())
        return plan.graphScope.names();
    Strings modules{"attn"};
    if (plan.model->has(Block::Mlp))
        modules.emplace_back("mlp");
    if (plan.model->has(Block::Mamba))
        modules.emplace_back("mamba");
    return modules;
}

void writeGraphs(PythonScript& py, const Plan& plan) {
    const bool whole = plan.graphsWholeIteration();
    const char* const recorder = whole ? "full_iteration" : "transformer_engine";
    py.set("model.cuda_graph_impl", plan.cudaGraphs ? recorder : "none");
    py.set("model.cuda_graph_scope", nullptr);
    py.set("model.cuda_graph_modules", plan.cudaGraphs && !whole ? graphedModules(plan) : Strings());
    py.set("model.use_te_rng_tracker = cfg.rng.te_rng_tracker", plan.cudaGraphs);
    py.set("cfg.rerun_state_machine.check_for_nan_in_loss", !plan.isBenchmark() && !whole);
    if (whole && plan.fsdp) { // a graph cannot wait for a gather that began before it
        py.set("cfg.ddp.megatron_fsdp_cuda_graph_mode", true);
        py.set("cfg.ddp.fsdp_all_gather_in_start_param_sync", false);
    }
    if (plan.architecture().experts == 0)
        return;
    // One graph for the whole step needs fixed shapes: room for each rank's tokens, and a stash for what is kept.
    const bool stashes = whole && plan.dispatcher == Dispatcher::HybridEp && plan.routing != Routing::TokenDrop;
    py.set("model.moe_expert_rank_capacity_factor", stashes ? Json(1.5) : Json());
    py.set("model.moe_paged_stash", stashes);
    if (stashes) {
        py.set("model.use_transformer_engine_op_fuser", true);
        py.set("model.offload_modules", Json::array());
    }
}

void writeCommunication(PythonScript& py, const Plan& plan) {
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
    if (plan.architecture().experts > 0)
        for (const char* name : {"overlap_moe_expert_parallel_comm", "delay_wgrad_compute"})
            overlap.emplace_back(name, pythonLiteral(plan.a2aOverlap &&
                                                     (name[0] == 'o' || (plan.gradientFusion() && !plan.cudaGraphs))));
    py.call("cfg.comm_overlap = ", py.use(module, "CommOverlapConfig"), overlap);
}

std::string trainScript(const Plan& plan, const Split& split, const Profile& profile) {
    const Architecture& a = plan.architecture();
    PythonScript py("The Megatron-Bridge configuration for plan.yaml. Every task of train.sbatch runs this file.");
    writeRecipe(py, plan);
    if (plan.recipe().borrowed)
        writeArchitecture(py, "model", plan);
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
    writeOverrides(py, "cfg", plan, profile);
    py.line("\nif __name__ == \"__main__\":");
    writeStartChecks(py, plan);
    PythonScript::Arguments watch = watchArguments(plan);
    watch.emplace(watch.begin(), "name", pythonLiteral(runName(plan)));
    py.call("    watch = ", py.use("callbacks", "Watch"), watch);
    const std::string entry = plan.task == Task::Pretrain ? "pretrain" : "finetune";
    const std::string step = py.use(
        a.visionLayers > 0 ? "megatron.bridge.training.vlm_step" : "megatron.bridge.training.gpt_step", "forward_step");
    py.call("    ", py.use("megatron.bridge.training." + entry, entry),
            {{"", "cfg"}, {"", step}, {"callbacks", "[watch]"}});
    return py.text();
}

} // namespace

TargetFiles bridgeFiles(const Plan& plan, const Split& split, const Profile& profile) {
    TargetFiles files{.train = trainScript(plan, split, profile), .support = supportFiles(plan, "bridge")};
    if (plan.importsWeights())
        files.preparing.push_back(importStep(plan, "megatron-bridge",
                                             "    from megatron.bridge import AutoBridge\n\n"
                                             "    AutoBridge.import_ckpt(name, folder)"));
    if (preparesData(plan))
        files.preparing.push_back(prepareStep(plan, "cfg"));
    return files;
}

} // namespace meshplan
