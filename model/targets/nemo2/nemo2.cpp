#include "model/targets/nemo2/nemo2.h"
#include "model/targets/mcore/architecture.h"

#include <fmt/format.h>

namespace meshplan::nemo2 {
void addCallback(PythonScript& py, const std::string& module, const std::string& name,
                 PythonScript::Arguments arguments) {
    arguments.insert(arguments.begin(), {"", py.use(module, name)});
    py.call("", "add_callback", arguments);
}

namespace {

bool savesInterleavedAdapters(const Resolved& plan) {
    return plan.task == Task::Lora && plan.vp > 1 && !plan.isBenchmark();
}

void writePrecision(PythonScript& py, const Resolved& plan) {
    py.section("Precision");
    py.call("trainer.plugins = ",
            py.use("nemo.collections.llm.recipes.precision.mixed_precision", precisionRecipe(plan)), {});
    py.set("trainer.plugins.grad_reduce_in_fp32", plan.gradReduceInFp32);
    if (plan.isFp8())
        py.set("trainer.plugins.fp8_param_gather", plan.weights.areQuantized);
    if (plan.precision == Precision::Fp8Mx && (!plan.weights.areQuantized || plan.fsdp))
        py.set("trainer.plugins.reuse_grad_buf_for_mxfp8_param_ag", false);
    // The recipe keeps two layers in BF16, which is safer, but a stage needs a layer for each.
    if (plan.precision == Precision::Fp8Current && (plan.isBenchmark() || plan.architecture().layers < plan.pp))
        py.set("trainer.plugins.first_last_layers_bf16", false);
}

void writeGraphs(PythonScript& py, const Resolved& plan) {
    py.set("config.enable_cuda_graph", plan.graphs.areOn());
    py.set("strategy.use_te_rng_tracker", plan.graphs.areOn());
    if (!plan.graphs.spanIteration())
        return;
    py.set("config.cuda_graph_scope", "full_iteration");
    if (plan.pp > 1) {
        py.set("config.variable_seq_lengths", false);
        py.set("config.batch_p2p_sync", false);
    }
}

void writeCommunication(PythonScript& py, const Resolved& plan) {
    py.section("Optimizer and communication");
    writeOptimizer(py, "recipe.optim.config", plan);
    // NeMo tells only the model, and the optimizer would take the FP8 weights to have delayed scales.
    if (plan.optimizer.isPrecisionAware && plan.isFp8())
        py.line("recipe.optim.config.fp8_recipe = trainer.plugins.fp8_recipe");
    py.call("strategy.ddp = ", "run.Config",
            {{"", py.use("megatron.core.distributed", "DistributedDataParallelConfig")},
             {"average_in_collective", "True"}});
    writeDataParallel(py, "strategy.ddp", plan);
    if (plan.fsdp) {
        py.set("strategy.fsdp", "megatron");
        py.set("strategy.ddp.use_megatron_fsdp", true);
    }
    for (const auto& [name, on] :
         {std::pair{"strategy.use_sharp", plan.sharp}, {"strategy.use_tp_pp_dp_mapping", plan.tpPpDpMapping}})
        if (on)
            py.set(name, true);
    if (!plan.ncclConfig.empty())
        py.set("strategy.nccl_communicator_config_path", plan.ncclConfig);
    PythonScript::Arguments overlap = overlapArguments(plan);
    if (plan.overlap.tensor) // Transformer Engine would otherwise start MPI, which srun has not been asked for
        overlap.emplace_back("tp_comm_bootstrap_backend", R"("nccl")");
    if (const std::string tuned = tunedOverlap(plan); !tuned.empty())
        overlap.emplace_back("tp_comm_overlap_cfg",
                             py.use("nemo.collections.llm.recipes.tp_overlap_configs.userbuffers", tuned));
    addCallback(py, "nemo.lightning.pytorch.callbacks.megatron_comm_overlap", "MegatronCommOverlapCallback", overlap);
    if (plan.task == Task::Lora && plan.overlap.tensor) { // an adapter needs the QKV input whole
        py.set("config.tp_comm_overlap_disable_qkv", true);
        py.set("config.tp_comm_bulk_dgrad", false);
        py.set("config.tp_comm_overlap_rs_dgrad", true);
    }
    if (plan.architecture().mla && plan.task == Task::Pretrain) { // its fused rotary kernel counts as experimental
        py.set("config.apply_rope_fusion", true);
        addCallback(py, "nemo.lightning.pytorch.callbacks.megatron_enable_experimental_callback",
                    "MegatronEnableExperimentalCallback");
    }
    addCallback(py, "nemo.lightning.pytorch.callbacks.garbage_collection", "GarbageCollectionCallback",
                {{"gc_interval_train", "100"}, {"gc_interval_val", "100"}});
}

/// NeMo hands its strategy and precision to the wrapper of a vision-language model, which passes on only a few of them.
void writeVision(PythonScript& py, const Resolved& plan, const Split& split) {
    py.section("The wrapper passes on only some settings, so the language model gets the rest itself");
    writeSizes(py, "config", plan, split);
    py.line("config.bf16 = True\nconfig.params_dtype = torch.bfloat16");
    py.set("config.use_te_rng_tracker", plan.graphs.areOn());
    if (plan.isFp8()) {
        py.line("for name in (\"fp8\", \"fp8_recipe\", \"fp8_amax_history_len\", \"fp8_amax_compute_algo\"):\n    "
                "setattr(config, name, getattr(trainer.plugins, name))");
        py.set("config.fp8_param", plan.weights.areQuantized);
    }
    py.line("wrapper = recipe.model.config");
    py.line("for name in (\"enable_cuda_graph\", \"use_te_rng_tracker\", \"gradient_accumulation_fusion\", "
            "\"cross_entropy_loss_fusion\"):\n    setattr(wrapper, name, getattr(config, name))");
    if (plan.recipe().quirks.value("tower_is_reachable", true)) {
        py.line("tower = wrapper.vision_transformer_config");
        py.set("tower.enable_cuda_graph", plan.graphs.areOn() && !plan.graphs.spanIteration());
        py.set("tower.gradient_accumulation_fusion", plan.gradientFusion());
    }
}

std::string trainScript(const Resolved& plan, const Split& split, const Profile& profile) {
    const Architecture& a = plan.architecture();
    PythonScript py("The NeMo 2 recipe for plan.yaml. Every task of train.sbatch runs this file.");
    py.useModule("fiddle");
    py.useModule("nemo_run as run");
    writeRecipe(py, plan);
    if (plan.recipe().borrowed)
        writeArchitecture(py, {.name = "config", .isDeferred = true, .hasPattern = true}, plan);
    py.section("Parallelism");
    py.set("trainer.num_nodes", plan.nodes());
    py.set("trainer.devices", plan.ranksPerNode());
    writeSizes(py, "strategy", plan, split);
    if (a.hybrid || a.mla) // these classes have a split of their own, which is checked before the strategy's arrives
        py.line("config.num_layers_in_first_pipeline_stage = config.num_layers_in_last_pipeline_stage = None");
    writePrecision(py, plan);
    py.section("Model");
    if (a.mtpLayers > 0 || a.mla)
        py.set("config.mtp_num_layers", noneIf(plan.mtpLayers(), 0));
    if (plan.mtpLayers() > 0)
        py.set("config.mtp_loss_scaling_factor", 0.1);
    writeModelOptions(py, "config", plan);
    // The recipes of these models leave the fused kernels to NVIDIA's performance scripts.
    if (a.experts > 0 && !a.mla && a.positions == Positions::Rope && a.gated && a.activation == Activation::Silu)
        py.set("config.apply_rope_fusion = config.bias_activation_fusion = config.bias_dropout_fusion", true);
    if (plan.task != Task::Pretrain)
        py.set("config.disable_parameter_transpose_cache", true);
    writeGraphs(py, plan);
    if (plan.task == Task::Lora) {
        if (savesInterleavedAdapters(plan))
            py.call("", "fiddle.update_callable", {{"", "recipe.peft"}, {"", py.use("adapters", "InterleavedLora")}});
        py.set("recipe.peft.dim", plan.loraRank());
        py.set("recipe.peft.alpha", plan.loraAlpha());
        Strings targets = plan.loraTargets();
        for (std::string& target : targets)
            target.insert(0, a.visionLayers > 0 ? "*.language_model.*." : "");
        py.set("recipe.peft.target_modules", targets);
    }
    if (a.visionLayers > 0)
        writeVision(py, plan, split);
    writeCommunication(py, plan);
    writeData(py, plan);
    writeSchedule(py, plan);
    writeCheckpoints(py, plan);
    writeLogging(py, plan);
    writeOverrides(py, "recipe", Misspellings::AreRefused, plan, profile);
    py.line("\nif __name__ == \"__main__\":");
    writeStartChecks(py, plan);
    py.line("    fiddle.build(recipe)()");
    return py.text();
}

} // namespace

Job writeJob(const Resolved& plan, const Split& split, const Profile& profile) {
    Job job{.modules = jobModules(plan, "nemo2")};
    if (plan.weights.areImported())
        job.steps.push_back(importStep(
            plan, "nemo-toolkit",
            "    import fiddle\n    from nemo.collections import llm\n\n    from train import recipe\n\n"
            "    llm.import_ckpt(fiddle.build(recipe.model), f\"hf://{name}\", output_path=folder, overwrite=True)"));
    if (plan.data.isPrepared)
        job.steps.push_back(prepareStep(plan, "recipe"));
    if (savesInterleavedAdapters(plan))
        job.modules.push_back(jobModule("nemo2/adapters.py"));
    if (plan.mlperf && !plan.isBenchmark())
        job.modules.push_back(jobModule("nemo2/mlperf.py"));
    job.steps.push_back(trainingStep(plan, trainScript(plan, split, profile)));
    return job;
}

} // namespace meshplan::nemo2
