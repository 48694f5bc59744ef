#include "model/targets/mcore/settings.h"

#include "model/base/errors.h"
#include "model/blocks/blocks.h"
#include "model/plan/fields.h"

#include <fmt/ranges.h>

#include <cmath>

namespace meshplan {

std::string layoutText(const Resolved& plan, const Split& split) {
    return plan.layout.isAuto() ? split.text() : replaced(plan.layout.text(), " ", "");
}

std::string patternWithStages(const Resolved& plan, const Split& split) {
    Strings stages;
    for (const Chunk& chunk : split.chunks())
        stages.push_back(plan.architecture().pattern.substr(chunk.first, chunk.layers));
    return fmt::to_string(fmt::join(stages, "|"));
}

bool weighsEachToken(const Resolved& plan) {
    return plan.task != Task::Pretrain && (plan.cp > 1 || !plan.isBenchmark());
}

long long builtVocabulary(const Resolved& plan) {
    const Architecture& architecture = plan.architecture();
    if ((plan.task != Task::Pretrain || plan.weights.areImported()) && architecture.vocab % plan.tp == 0)
        return architecture.vocab;
    return std::llround(paddedVocab(architecture, plan.tp));
}

bool averagesInCollective(const Resolved& plan) {
    const bool fsdpSums = plan.fsdp && (plan.gradReduceInFp32 || !plan.can().averageInFsdpCollective);
    return !weighsEachToken(plan) && !fsdpSums;
}

bool keepsOuterLayersInBf16(const Resolved& plan) {
    return plan.precision == Precision::Fp8Current && !plan.isBenchmark() && plan.architecture().layers >= plan.pp;
}

bool trustsTokenizerCode(const Resolved& plan) {
    const std::string& owner = plan.recipe().trustedOwner;
    return !owner.empty() && plan.tokenizerName().starts_with(owner + "/");
}

void writeSizes(PythonScript& script, const std::string& owner, const Resolved& plan, const Split& split) {
    const auto set = [&](const char* name, const Json& value) { script.set(owner + "." + name, value); };
    const auto optional = [](const std::optional<int>& value) { return value ? Json(*value) : Json(); };
    set("tensor_model_parallel_size", plan.tp);
    set("pipeline_model_parallel_size", plan.pp);
    set("virtual_pipeline_model_parallel_size", noneIf(plan.vp, 1));
    set("context_parallel_size", plan.cp);
    set("expert_model_parallel_size", plan.ep);
    set("expert_tensor_parallel_size", plan.etp());
    set("sequence_parallel", plan.sequenceParallel());
    script.useModule("torch");
    script.line(owner + ".pipeline_dtype = torch.bfloat16");
    // One stage has nothing to split, and a hybrid's stages are written into its layer pattern.
    const bool splits = plan.pp > 1 && !plan.architecture().hybrid;
    set("account_for_embedding_in_pipeline_split", splits && plan.embeddingInSplit);
    set("account_for_loss_in_pipeline_split", splits && plan.lossInSplit);
    set("num_layers_in_first_pipeline_stage", splits ? optional(plan.firstStageLayers) : Json());
    set("num_layers_in_last_pipeline_stage", splits ? optional(plan.lastStageLayers) : Json());
    Json layout;
    if (splits && plan.layout.isSet())
        layout = layoutText(plan, split);
    set("pipeline_model_parallel_layout", layout);
}

void writeModelOptions(PythonScript& script, const std::string& config, const Resolved& plan) {
    const auto set = [&](const char* name, const Json& value) { script.set(config + "." + name, value); };
    const bool layers = plan.recomputeLayers > 0;
    const bool modules = !plan.recomputeModules.empty();
    Json granularity;
    if (layers)
        granularity = "full";
    else if (modules)
        granularity = "selective";
    set("recompute_granularity", granularity);
    set("recompute_method", layers ? Json("block") : Json());
    set("recompute_num_layers", noneIf(plan.recomputeLayers, 0));
    if (modules)
        set("recompute_modules", plan.recomputeModules.names());
    if (plan.offloadLayers > 0) {
        set("cpu_offloading", true);
        set("cpu_offloading_weights", false);
        set("cpu_offloading_num_layers", plan.offloadLayers);
    }
    set("cross_entropy_loss_fusion", plan.crossEntropy != CrossEntropy::Unfused);
    set("cross_entropy_fusion_impl", plan.crossEntropy == CrossEntropy::Native ? "native" : "te");
    set("gradient_accumulation_fusion", plan.gradientFusion());
    if (plan.fp8ActivationInput)
        set("activation_func_fp8_input_store", true);
    if (plan.fsdp)
        set("init_model_with_meta_device", true);
    if (plan.cp > 1)
        set("cp_comm_type", planTable().get(plan, "cp_comm_type"));
    if (weighsEachToken(plan))
        set("calculate_per_token_loss", true);
    if (plan.architecture().experts == 0)
        return;
    const bool fused = plan.hasFusedDispatcher();
    set("moe_token_dispatcher_type", fused ? Json("flex") : planTable().get(plan, "moe_dispatcher"));
    if (!plan.can().runHybridEp) // so there is no backend to choose
        set("moe_enable_deepep", fused);
    else if (fused)
        set("moe_flex_dispatcher_backend", planTable().get(plan, "moe_dispatcher"));
    if (plan.dispatcher != Dispatcher::AllToAll || plan.overlap.dispatch ||
        plan.recomputeModules.has(Module::SharedExperts))
        set("moe_shared_expert_overlap", false);
    set("moe_permute_fusion", plan.permuteFusion);
    set("moe_router_force_load_balancing", plan.routing == Routing::ForcedBalance);
    const bool drops = plan.routing == Routing::TokenDrop;
    set("moe_expert_capacity_factor", drops ? Json(1.0) : Json());
    set("moe_pad_expert_input_to_capacity", drops);
}

void writeOptimizer(PythonScript& script, const std::string& optimizer, const Resolved& plan) {

    script.set(optimizer + ".use_distributed_optimizer", plan.optimizer.isDistributed);
    script.set(optimizer + ".use_precision_aware_optimizer", plan.optimizer.isPrecisionAware);
    script.line(fmt::format("{0}.exp_avg_dtype = {0}.exp_avg_sq_dtype = torch.{1}", optimizer,
                            plan.optimizer.hasBf16Moments ? "bfloat16" : "float32"));
    if (!plan.optimizer.isPrecisionAware || plan.gradReduceInFp32) // some recipes keep these in BF16
        script.line(fmt::format("{0}.main_grads_dtype = {0}.main_params_dtype = torch.float32", optimizer));
}

void writeDataParallel(PythonScript& script, const std::string& ddp, const Resolved& plan) {
    const auto set = [&](const char* name, const Json& value) { script.set(ddp + "." + name, value); };

    set("use_distributed_optimizer", plan.optimizer.isDistributed);
    set("grad_reduce_in_fp32", plan.gradReduceInFp32);
    set("overlap_grad_reduce", plan.overlap.gradients);
    set("overlap_param_gather", plan.overlap.weightGather);
    set("check_for_nan_in_grad", !plan.isBenchmark() && !plan.graphs.spanIteration());
    if (!averagesInCollective(plan))
        set("average_in_collective", false);
    if (plan.userBuffers)
        set("nccl_ub", true);
    if (plan.fsdp) {
        set("data_parallel_sharding_strategy", "optim_grads_params");
        set("fsdp_double_buffer", plan.fsdpDoubleBuffer);
        set("keep_fp8_transpose_cache", plan.fsdpKeepTranspose);
        if (plan.gradReduceInFp32 && plan.can().chooseFsdpGradientType)
            script.line(ddp + ".megatron_fsdp_main_grads_dtype = torch.float32");
    }
}

void writeOverrides(PythonScript& script, Misspellings misspellings, const Resolved& plan, const Profile& profile) {
    const std::string& root = plan.knownRelease().rootObject;
    if (!plan.overrides.empty())
        script.section("The plan's overrides");
    for (const auto& [attribute, value] : plan.overrides) {
        const std::string path = attribute.starts_with(root + ".") ? attribute : root + "." + attribute;

        if (misspellings == Misspellings::PassInSilence && !path.ends_with(']'))
            script.call("", script.use("job", "require"),
                        {{"", path.substr(0, path.rfind('.'))}, {"", pythonLiteral(path.substr(path.rfind('.') + 1))}});
        script.set(path, value);
    }
    writeProfileLines(script, profile);
}

void writeProfileLines(PythonScript& script, const Profile& profile) {
    if (!profile.recipeLines.empty())
        script.section("The cluster profile's lines");
    for (const std::string& line : profile.recipeLines)
        script.line(line);
}

std::string precisionRecipe(const Resolved& plan) {
    const Release& release = plan.knownRelease();
    const std::string_view precision = precisionNames[size_t(plan.precision)];
    const auto recipe = release.precisionRecipes.find(precision);
    if (recipe == release.precisionRecipes.end())
        throw InputError("{} has no recipe for {}", release.library, precision);
    return recipe->second;
}

PythonScript::Arguments overlapArguments(const Resolved& plan) {
    PythonScript::Arguments arguments{{"tp_comm_overlap", pythonLiteral(plan.overlap.tensor)}};
    if (plan.deferredOutputGradients() > 0)
        arguments.insert(arguments.end(), {{"defer_embedding_wgrad_compute", "True"},
                                           {"wgrad_deferral_limit", pythonLiteral(plan.deferredOutputGradients())}});
    if (!plan.overlap.gradients)
        arguments.emplace_back("overlap_grad_reduce", "False");
    const bool fsdpGathersItself = plan.fsdp && !plan.overlap.gathersThroughGradientBuffer;
    if (!plan.overlap.weightGather && !fsdpGathersItself)
        arguments.emplace_back("overlap_param_gather", "False");
    // Gathering during the optimizer's step breaks checkpoints, so it is for benchmarks alone.
    const bool mayGatherEarly = plan.can().gatherInOptimizerStep && plan.isBenchmark() && !plan.graphs.spanIteration();
    if (mayGatherEarly && plan.overlap.weightGather && plan.dp() > 1 && plan.vp > 1)
        arguments.emplace_back("overlap_param_gather_with_optimizer_step", "True");
    if (plan.graphs.spanIteration() && plan.pp > 1)
        arguments.emplace_back("batch_p2p_comm", "False");
    return arguments;
}

std::string tunedOverlap(const Resolved& plan) {
    const Architecture& architecture = plan.architecture();
    if (!plan.overlap.tensor || architecture.experts > 0 || architecture.hybrid || architecture.visionLayers > 0)
        return "";
    const std::string key =
        fmt::format("{}_{}_h{}_", plan.isFp8() ? "fp8" : "bf16",
                    plan.gpu->isBlackwell() && plan.task != Task::Lora ? "b200" : "h100", architecture.hidden);
    constexpr std::array<std::string_view, 2> forLora{"fp8_h100_h8192_tp2_mbs1_seqlen4096_lora",
                                                      "fp8_h100_h16384_tp4_mbs1_seqlen2048_lora"};
    constexpr std::array<std::string_view, 15> forPretraining{
        "bf16_h100_h8192_tp4_mbs1_seqlen8192",      "fp8_h100_h8192_tp4_mbs1_seqlen8192",
        "bf16_b200_h8192_tp2_mbs1_seqlen8192",      "fp8_b200_h8192_tp2_mbs1_seqlen8192",
        "bf16_h100_h16384_tp8_cp2_mbs1_seqlen8192", "fp8_h100_h16384_tp8_cp2_mbs1_seqlen8192",
        "bf16_b200_h16384_tp4_cp2_mbs1_seqlen8192", "fp8_b200_h16384_tp4_cp2_mbs1_seqlen8192",
        "bf16_h100_h12288_tp4_mbs1_seqlen2048",     "fp8_h100_h12288_tp4_mbs1_seqlen2048",
        "bf16_b200_h12288_tp4_mbs1_seqlen2048",     "fp8_b200_h12288_tp4_mbs1_seqlen2048",
        "bf16_b200_h18432_tp8_mbs1_seqlen4096",     "fp8_b200_h18432_tp8_mbs1_seqlen4096",
        "bf16_b200_h6144_tp2_mbs1_seqlen4096"};
    using Names = std::span<const std::string_view>;
    // The FP8 tables assume one scale for a whole tensor.
    const bool perTensor = plan.precision == Precision::Bf16 || plan.hasPerTensorScales();
    if (!perTensor || plan.task == Task::Sft)
        return "";
    const Names tuned = plan.task == Task::Lora ? Names(forLora) : Names(forPretraining);
    for (const std::string_view name : tuned)
        if (name.starts_with(key))
            return "userbuffers_" + std::string(name);
    return "";
}

PythonScript::Arguments watchArguments(const Resolved& plan) {
    const Json sizes = {{"gpus", plan.gpus()}, {"tp", plan.tp}, {"pp", plan.pp},    {"cp", plan.cp},
                        {"vp", plan.vp},       {"ep", plan.ep}, {"etp", plan.etp()}};
    const Json batch = {{"micro_batch", plan.microBatch},
                        {"global_batch", plan.globalBatch()},
                        {"seq_len", plan.seqLen()},
                        {"layers", plan.architecture().layers}};
    PythonScript::Arguments arguments{{"sizes", pythonLiteral(sizes)},
                                      {"batch", pythonLiteral(batch)},
                                      {"vocabulary", pythonLiteral(plan.architecture().vocab)},
                                      {"last_step", ScheduleCode(plan).lastStep}};
    if (plan.stepsPerJob && !plan.isBenchmark())
        arguments.insert(arguments.end(), {{"steps_per_job", pythonLiteral(*plan.stepsPerJob)},
                                           {"start_step", pythonLiteral(plan.startStep)}});
    if (const auto target = Learning(plan).targetLoss; target && !plan.isBenchmark())
        arguments.emplace_back("target_loss", pythonLiteral(*target));
    if (plan.stepTimeLimit)
        arguments.emplace_back("step_time_limit", pythonLiteral(*plan.stepTimeLimit));
    return arguments;
}

} // namespace meshplan
