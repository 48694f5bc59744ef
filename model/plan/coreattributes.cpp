#include "model/plan/coreattributes.h"

#include "model/plan/fields.h"

namespace meshplan {
namespace {

using Changes = std::optional<Json>;

Changes setting(const char* key, const Json& value) {
    return Json::object({{key, value}});
}

/// For a value that may only repeat what the plan says.
Changes nothingIf(bool agrees) {
    return agrees ? Changes(Json::object()) : std::nullopt;
}

Changes untranslatable(const Json& /*value*/, const Plan& /*plan*/) {
    return std::nullopt;
}

Changes fromGranularity(const Json& value, const Plan& plan) {
    Json changes = {{"recompute_layers", 0}, {"recompute_modules", nullptr}};
    if (value == "full")
        changes["recompute_layers"] = plan.recomputeLayers > 0 ? plan.recomputeLayers : plan.architecture().layers;
    else if (value == "selective")
        changes["recompute_modules"] =
            plan.recomputeModules.empty() ? Strings{"core_attn"} : plan.recomputeModules.names();
    else if (!value.is_null())
        return std::nullopt;
    return changes;
}

/// uniform recomputes every layer, and takes the number as the size of a group.
Changes fromMethod(const Json& value, const Plan& plan) {
    if (value == "uniform" && plan.recomputeLayers > 0)
        return setting("recompute_layers", plan.architecture().layers);
    return nothingIf(value == "block" || plan.recomputeLayers == 0);
}

Changes fromOffloading(const Json& value, const Plan& plan) {
    return value == false ? setting("offload_layers", 0) : nothingIf(plan.offloadLayers > 0);
}

Changes fromDeferral(const Json& value, const Plan& plan) {
    return value == false ? setting("wgrad_deferral_limit", 0) : nothingIf(plan.wgradDeferralLimit > 0);
}

Changes fromShardingStrategy(const Json& value, const Plan& plan) {
    return nothingIf(!plan.fsdp || value == "optim_grads_params");
}

Changes fromGraphImpl(const Json& value, const Plan& /*plan*/) {
    if (value == "none")
        return withoutGraphs();
    if (value == "full_iteration")
        return Json{{"cuda_graphs", true}, {"cuda_graph_scope", value}, {"cuda_graph_impl", nullptr}};
    return Json{{"cuda_graphs", true}, {"cuda_graph_impl", value}};
}

Changes fromLossFusion(const Json& value, const Plan& plan) {
    if (value == false)
        return setting("cross_entropy", "unfused");
    return plan.crossEntropy == CrossEntropy::Unfused ? setting("cross_entropy", "te") : Json::object();
}

Changes fromDispatcherType(const Json& value, const Plan& plan) {
    if (value != "flex")
        return setting("moe_dispatcher", value);
    return plan.hasFusedDispatcher() ? Json::object() : setting("moe_dispatcher", "deepep");
}

Changes fromDeepEp(const Json& value, const Plan& plan) {
    return value == true ? setting("moe_dispatcher", "deepep") : nothingIf(plan.dispatcher != Dispatcher::DeepEp);
}

Changes fromForcedBalance(const Json& value, const Plan& plan) {
    if (value == true)
        return plan.routing == Routing::TokenDrop ? std::nullopt : setting("moe_routing", "forced-balance");
    return plan.routing == Routing::ForcedBalance ? setting("moe_routing", "natural") : Json::object();
}

Changes fromCapacity(const Json& value, const Plan& plan) {
    if (value.is_null())
        return plan.routing == Routing::TokenDrop ? setting("moe_routing", "natural") : Json::object();
    return value == 1 ? setting("moe_routing", "token-drop") : std::nullopt;
}

Changes fromPadding(const Json& value, const Plan& plan) {
    return nothingIf(value == (plan.routing == Routing::TokenDrop));
}

constexpr auto attributes = std::to_array<CoreAttribute>({
    {"tensor_model_parallel_size", "tp"},
    {"pipeline_model_parallel_size", "pp"},
    {"virtual_pipeline_model_parallel_size", "vp"},
    {"context_parallel_size", "cp"},
    {"expert_model_parallel_size", "ep"},
    {"expert_tensor_parallel_size", "etp"},
    {"sequence_parallel", "sequence_parallel"},
    {"seq_length", "seq_len"},
    {"account_for_embedding_in_pipeline_split", "embedding_in_split"},
    {"account_for_loss_in_pipeline_split", "loss_in_split"},
    {"num_layers_in_first_pipeline_stage", "first_stage_layers"},
    {"num_layers_in_last_pipeline_stage", "last_stage_layers"},
    {"pipeline_model_parallel_layout", "pipeline_layout"},
    {"recompute_num_layers", "recompute_layers"},
    {"recompute_modules", "recompute_modules"},
    {"cpu_offloading_num_layers", "offload_layers"},
    {"use_megatron_fsdp", "fsdp"},
    {"fsdp_double_buffer", "fsdp_double_buffer"},
    {"keep_fp8_transpose_cache", "fsdp_keep_transpose_cache"},
    {"use_distributed_optimizer", "distributed_optimizer"},
    {"grad_reduce_in_fp32", "grad_reduce_in_fp32"},
    {"use_precision_aware_optimizer", "precision_aware_optimizer"},
    {"fp8_param", "quantized_weights"},
    {"fp8_param_gather", "quantized_weights"},
    {"fp4_param_gather", "quantized_weights"},
    {"activation_func_fp8_input_store", "fp8_activation_input"},
    {"tp_comm_overlap", "tp_comm_overlap"},
    {"overlap_grad_reduce", "overlap_grad_reduce"},
    {"overlap_param_gather", "overlap_grad_reduce"},
    {"use_tp_pp_dp_mapping", "use_tp_pp_dp_mapping"},
    {"cp_comm_type", "cp_comm_type"},
    {"wgrad_deferral_limit", "wgrad_deferral_limit"},
    {"nccl_ub", "user_buffers"},
    {"use_sharp", "sharp"},
    {"nccl_communicator_config_path", "nccl_config"},
    {"enable_cuda_graph", "cuda_graphs"},
    {"cuda_graph_scope", "cuda_graph_scope"},
    {"cuda_graph_modules", "cuda_graph_scope"},
    {"cross_entropy_fusion_impl", "cross_entropy"},
    {"gradient_accumulation_fusion", "gradient_accumulation_fusion"},
    {"moe_flex_dispatcher_backend", "moe_dispatcher"},
    {"overlap_moe_expert_parallel_comm", "moe_a2a_overlap"},
    {"moe_permute_fusion", "moe_permute_fusion"},
    {"lr", "learning_rate"},
    {"min_lr", "min_learning_rate"},
    {"recompute_granularity", "recompute_layers", fromGranularity},
    {"recompute_method", "recompute_layers", fromMethod},
    {"cpu_offloading", "offload_layers", fromOffloading},
    {"defer_embedding_wgrad_compute", "wgrad_deferral_limit", fromDeferral},
    {"data_parallel_sharding_strategy", "fsdp", fromShardingStrategy},
    {"cuda_graph_impl", "cuda_graph_impl", fromGraphImpl},
    {"cross_entropy_loss_fusion", "cross_entropy", fromLossFusion},
    {"moe_token_dispatcher_type", "moe_dispatcher", fromDispatcherType},
    {"moe_enable_deepep", "moe_dispatcher", fromDeepEp},
    {"moe_router_force_load_balancing", "moe_routing", fromForcedBalance},
    {"moe_expert_capacity_factor", "moe_routing", fromCapacity},
    {"moe_pad_expert_input_to_capacity", "moe_routing", fromPadding},
    {"exp_avg_dtype", "adam_moments", untranslatable},
    {"exp_avg_sq_dtype", "adam_moments", untranslatable},
    {"bf16", "precision", untranslatable},
    {"fp16", "precision", untranslatable},
    {"fp8", "precision", untranslatable},
    {"fp4", "precision", untranslatable},
    {"fp8_recipe", "precision", untranslatable},
    {"hybrid_layer_pattern", "model", untranslatable},
});

} // namespace

std::span<const CoreAttribute> coreAttributes() {
    return attributes;
}

} // namespace meshplan
