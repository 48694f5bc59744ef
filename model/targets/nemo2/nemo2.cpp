#include "model/targets/nemo2/nemo2.h"
#include "model/targets/mcore/architecture.h"

#include <fmt/format.h>

namespace meshplan::nemo2 {
void addCallback(PythonScript& script, const std::string& module, const std::string& name,
                 PythonScript::Arguments arguments) {
    arguments.insert(arguments.begin(), {"", script.use(module, name)});
    script.call("", "add_callback", arguments);
}

namespace {

bool savesInterleavedAdapters(const Resolved& plan) {
    return plan.task == Task::Lora && plan.vp > 1 && !plan.isBenchmark();
}

void writePrecision(PythonScript& script, const Resolved& plan) {
    script.section("Precision");
    script.call("trainer.plugins = ",
                script.use("nemo.collections.llm.recipes.precision.mixed_precision", precisionRecipe(plan)), {});
    script.set("trainer.plugins.grad_reduce_in_fp32", plan.gradReduceInFp32);
    if (plan.isFp8())
        script.set("trainer.plugins.fp8_param_gather", plan.weights.areQuantized);
    if (plan.precision == Precision::Fp8Mx && (!plan.weights.areQuantized || plan.fsdp))
        script.set("trainer.plugins.reuse_grad_buf_for_mxfp8_param_ag", false);
    // The recipe keeps two layers in BF16, which is safer, but a stage needs a layer for each.
    if (plan.precision == Precision::Fp8Current && (plan.isBenchmark() || plan.architecture().layers < plan.pp))
        script.set("trainer.plugins.first_last_layers_bf16", false);
}

void writeGraphs(PythonScript& script, const Resolved& plan) {
    script.set("config.enable_cuda_graph", plan.graphs.areOn());
    script.set("strategy.use_te_rng_tracker", plan.graphs.areOn());
    if (!plan.graphs.spanIteration())
        return;
    script.set("config.cuda_graph_scope", "full_iteration");
    if (plan.pp > 1) {
        script.set("config.variable_seq_lengths", false);
        script.set("config.batch_p2p_sync", false);
    }
}

void writeCommunication(PythonScript& script, const Resolved& plan) {
    script.section("Optimizer and communication");
    writeOptimizer(script, "recipe.optim.config", plan);
    // NeMo tells only the model, and the optimizer would take the FP8 weights to have delayed scales.
    if (plan.optimizer.isPrecisionAware && plan.isFp8())
        script.line("recipe.optim.config.fp8_recipe = trainer.plugins.fp8_recipe");
    script.call("strategy.ddp = ", "run.Config",
                {{"", script.use("megatron.core.distributed", "DistributedDataParallelConfig")},
                 {"average_in_collective", "True"}});
    writeDataParallel(script, "strategy.ddp", plan);
    if (plan.fsdp) {
        script.set("strategy.fsdp", "megatron");
        script.set("strategy.ddp.use_megatron_fsdp", true);
    }
    for (const auto& [name, on] :
         {std::pair{"strategy.use_sharp", plan.sharp}, {"strategy.use_tp_pp_dp_mapping", plan.tpPpDpMapping}})
        if (on)
            script.set(name, true);
    if (!plan.ncclConfig.empty())
        script.set("strategy.nccl_communicator_config_path", plan.ncclConfig);
    PythonScript::Arguments overlap = overlapArguments(plan);
    if (plan.overlap.tensor) // Transformer Engine would otherwise start MPI, which srun has not been asked for
        overlap.emplace_back("tp_comm_bootstrap_backend", R"("nccl")");
    if (const std::string tuned = tunedOverlap(plan); !tuned.empty())
        overlap.emplace_back("tp_comm_overlap_cfg",
                             script.use("nemo.collections.llm.recipes.tp_overlap_configs.userbuffers", tuned));
    addCallback(script, "nemo.lightning.pytorch.callbacks.megatron_comm_overlap", "MegatronCommOverlapCallback",
                overlap);
    if (plan.task == Task::Lora && plan.overlap.tensor) { // an adapter needs the QKV input whole
        script.set("config.tp_comm_overlap_disable_qkv", true);
        script.set("config.tp_comm_bulk_dgrad", false);
        script.set("config.tp_comm_overlap_rs_dgrad", true);
    }
    if (plan.architecture().mla && plan.task == Task::Pretrain) { // its fused rotary kernel counts as experimental
        script.set("config.apply_rope_fusion", true);
        addCallback(script, "nemo.lightning.pytorch.callbacks.megatron_enable_experimental_callback",
                    "MegatronEnableExperimentalCallback");
    }
    addCallback(script, "nemo.lightning.pytorch.callbacks.garbage_collection", "GarbageCollectionCallback",
                {{"gc_interval_train", "100"}, {"gc_interval_val", "100"}});
}

/// NeMo hands its strategy and precision to the wrapper of a vision-language model, which passes on only a few of them.
void writeVision(PythonScript& script, const Resolved& plan, const Split& split) {
    script.section("The wrapper passes on only some settings, so the language model gets the rest itself");
    writeSizes(script, "config", plan, split);
    script.line("config.bf16 = True\nconfig.params_dtype = torch.bfloat16");
    script.set("config.use_te_rng_tracker", plan.graphs.areOn());
    if (plan.isFp8()) {
        script.line("for name in (\"fp8\", \"fp8_recipe\", \"fp8_amax_history_len\", \"fp8_amax_compute_algo\"):\n    "
                    "setattr(config, name, getattr(trainer.plugins, name))");
        script.set("config.fp8_param", plan.weights.areQuantized);
    }
    script.line("wrapper = recipe.model.config");
    script.line("for name in (\"enable_cuda_graph\", \"use_te_rng_tracker\", \"gradient_accumulation_fusion\", "
                "\"cross_entropy_loss_fusion\"):\n    setattr(wrapper, name, getattr(config, name))");
    if (plan.recipe().quirks.value("tower_is_reachable", true)) {
        script.line("tower = wrapper.vision_transformer_config");
        script.set("tower.enable_cuda_graph", plan.graphs.areOn() && !plan.graphs.spanIteration());
        script.set("tower.gradient_accumulation_fusion", plan.gradientFusion());
    }
}

std::string trainScript(const Resolved& plan, const Split& split, const Profile& profile) {
    const Architecture& architecture = plan.architecture();
    PythonScript script("The NeMo 2 recipe for plan.yaml. Every task of train.sbatch runs this file.");
    script.useModule("fiddle");
    script.useModule("nemo_run as run");
    writeRecipe(script, plan);
    if (plan.recipe().borrowed)
        writeArchitecture(script, {.name = "config", .isDeferred = true, .hasPattern = true}, plan);
    script.section("Parallelism");
    script.set("trainer.num_nodes", plan.nodes());
    script.set("trainer.devices", plan.ranksPerNode());
    writeSizes(script, "strategy", plan, split);
    if (architecture.hybrid ||
        architecture.mla) // these classes have a split of their own, which is checked before the strategy's arrives
        script.line("config.num_layers_in_first_pipeline_stage = config.num_layers_in_last_pipeline_stage = None");
    writePrecision(script, plan);
    script.section("Model");
    if (architecture.mtpLayers > 0 || architecture.mla)
        script.set("config.mtp_num_layers", noneIf(plan.mtpLayers(), 0));
    if (plan.mtpLayers() > 0)
        script.set("config.mtp_loss_scaling_factor", 0.1);
    writeModelOptions(script, "config", plan);
    // The recipes of these models leave the fused kernels to NVIDIA's performance scripts.
    if (architecture.experts > 0 && !architecture.mla && architecture.positions == Positions::Rope &&
        architecture.gated && architecture.activation == Activation::Silu)
        script.set("config.apply_rope_fusion = config.bias_activation_fusion = config.bias_dropout_fusion", true);
    if (plan.task != Task::Pretrain)
        script.set("config.disable_parameter_transpose_cache", true);
    writeGraphs(script, plan);
    if (plan.task == Task::Lora) {
        if (savesInterleavedAdapters(plan))
            script.call("", "fiddle.update_callable",
                        {{"", "recipe.peft"}, {"", script.use("adapters", "InterleavedLora")}});
        script.set("recipe.peft.dim", plan.loraRank());
        script.set("recipe.peft.alpha", plan.loraAlpha());
        Strings targets = plan.loraTargets();
        for (std::string& target : targets)
            target.insert(0, architecture.visionLayers > 0 ? "*.language_model.*." : "");
        script.set("recipe.peft.target_modules", targets);
    }
    if (architecture.visionLayers > 0)
        writeVision(script, plan, split);
    writeCommunication(script, plan);
    writeData(script, plan);
    writeSchedule(script, plan);
    writeCheckpoints(script, plan);
    writeLogging(script, plan);
    writeOverrides(script, Misspellings::AreRefused, plan, profile);
    script.line("\nif __name__ == \"__main__\":");
    writeStartChecks(script, plan);
    script.line("    fiddle.build(recipe)()");
    return script.text();
}

} // namespace

Job writeJob(const Resolved& plan, const Split& split, const Profile& profile) {
    Job job{.modules = jobModules(plan, "nemo2", "data")};
    if (mayImport(plan))
        job.steps.push_back(importStep(
            plan, "nemo-toolkit",
            "    import fiddle\n    from nemo.collections import llm\n\n    from train import recipe\n\n"
            "    llm.import_ckpt(fiddle.build(recipe.model), f\"hf://{name}\", output_path=folder, overwrite=True)"));
    addDataSteps(job, plan, "recipe", "data");
    if (savesInterleavedAdapters(plan))
        job.modules.push_back(jobModule("nemo2/adapters.py"));
    if (plan.mlperf && !plan.isBenchmark())
        job.modules.push_back(jobModule("nemo2/mlperf.py"));
    job.steps.push_back(trainingStep(plan, trainScript(plan, split, profile)));
    return job;
}

} // namespace meshplan::nemo2
