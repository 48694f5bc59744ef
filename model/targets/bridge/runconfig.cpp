#include "model/targets/bridge/runconfig.h"

#include "model/plan/learning.h"

#include <fmt/ranges.h>

namespace meshplan::bridge {
namespace {

using Arguments = std::map<std::string, std::string>;

Json at(const Json& config, const std::string& path) {
    const Json* value = &config;
    for (const std::string& name : split(path, '.')) {
        if (!value->is_object() || !value->contains(name))
            return {};
        value = &value->at(name);
    }
    return *value;
}

/// As Python prints it. An object stands for what it names: an enumerator, a function or a type.
std::string printed(const Json& value) {
    if (value.is_boolean())
        return value == true ? "True" : "False";
    if (value.is_object())
        return value.contains("_name_") ? plainText(value["_name_"]) : plainText(at(value, "_target_"));
    if (!value.is_array())
        return plainText(value);
    Strings items;
    std::ranges::transform(value, std::back_inserter(items), printed);
    return fmt::format("[{}]", fmt::join(items, ", "));
}

/// The settings outside the model that bear on a plan, as patterns by section.
const std::map<std::string, std::string_view>& sections() {
    static const std::map<std::string, std::string_view> all{
        {"checkpoint", R"(\A(save|load|save_interval|pretrained_checkpoint)\z)"},
        {"comm_overlap", R"(\A(tp_comm_overlap|overlap_grad_reduce|overlap_moe_expert_parallel_comm)\z)"},
        {"dataset", R"(\A(split|eod_mask_loss|reset_.*|data_parallel_size)\z)"},
        {"ddp", R"(\A(overlap_grad_reduce|use_megatron_fsdp|fsdp_double_buffer|nccl_ub|fp._param_gather)\z)"},
        {"dist", R"(\A(use_sharp|use_tp_pp_dp_mapping|use_torch_fsdp2|nccl_communicator_config_path)\z)"},
        {"optimizer",
         R"(\A(optimizer(_cpu_offload)?|(decoupled_)?(min_)?lr|adam_.*|clip_grad|use_.*_optimizer|exp_avg.*)\z)"},
        {"rng", R"(\Aseed\z)"},
        {"scheduler", R"(\A(lr_(decay|warmup|wsd_decay)_(style|iters|samples|fraction|init)|.*weight_decay.*)\z)"},
        {"tokenizer", R"(\A(tokenizer_type|tokenizer_model|vocab_file|merge_file)\z)"},
        {"train", R"(batch_size|\Atrain_(iters|samples)\z)"},
        {"validation", R"(\Aeval_(interval|iters)\z)"},
    };
    return all;
}

/// Bridge holds a layout as the names of each chunk's layers.
std::string layoutOf(const Json& layout) {
    static const std::map<std::string, std::string> letters{
        {"embedding", "E"}, {"decoder", "t"}, {"mtp", "m"}, {"loss", "L"}};
    if (!layout.is_array())
        return printed(layout);
    Strings chunks;
    for (const Json& chunk : layout) {
        chunks.emplace_back();
        for (const Json& layer : chunk)
            chunks.back() += letters.contains(plainText(layer)) ? letters.at(plainText(layer)) : "?";
    }
    return fmt::to_string(fmt::join(chunks, "|"));
}

void readModel(Arguments& table, const Json& model) {
    for (const auto& [name, value] : model.items())
        table[name] = printed(value);
    const std::map<std::string, std::string> renamed{
        {"num_moe_experts", "num_experts"},
        {"rope_scaling", "use_rope_scaling"},
        {"yarn_rotary_scaling_factor", "rotary_scaling_factor"},
        {"yarn_mscale", "mscale"},
        {"yarn_mscale_all_dim", "mscale_all_dim"},
        {"beta_fast", "yarn_beta_fast"},
        {"beta_slow", "yarn_beta_slow"},
        {"num_layers_in_first_pipeline_stage", "decoder_first_pipeline_num_layers"},
        {"num_layers_in_last_pipeline_stage", "decoder_last_pipeline_num_layers"},
        {"virtual_pipeline_model_parallel_size", "num_virtual_stages_per_pipeline_rank"},
        {"vocab_size", "padded_vocab_size"}};
    for (const auto& [own, ofMegatron] : renamed) {
        if (!table[own].empty())
            table[ofMegatron] = table[own];
    }
    const std::string activation = table["activation_func"];
    table["swiglu"] = printed(activation.ends_with("silu"));
    table["squared_relu"] = printed(activation.ends_with("squared_relu"));
    table["quick_geglu"] = printed(activation.ends_with("quick_gelu"));
    table["untie_embeddings_and_output_weights"] = printed(table["share_embeddings_and_output_weights"] != "True");
    table["group_query_attention"] = printed(table["multi_latent_attention"] != "True");
    table["pipeline_model_parallel_layout"] = layoutOf(at(model, "pipeline_model_parallel_layout"));
    // Bridge fills these in from other settings.
    for (const char* name : {"microbatch_group_size_per_vp_stage", "attention_backend", "cuda_graph_scope"})
        table.erase(name);
    if (table["embedding_init_method_std"] == table["init_method_std"])
        table.erase("embedding_init_method_std");
    if (table["first_last_layers_bf16"] != "True") {
        table.erase("num_layers_at_start_in_bf16");
        table.erase("num_layers_at_end_in_bf16");
    }
}

/// A blend is a list of prefixes and a list of their weights, or none.
std::string blendOf(const Json& blend) {
    if (!blend.is_array() || blend.size() != 2 || !blend[0].is_array())
        return "";
    Json items = Json::array();
    for (size_t i = 0; i < blend[0].size(); ++i) {
        if (blend[1].is_array() && i < blend[1].size())
            items.push_back(blend[1][i]);
        items.push_back(blend[0][i]);
    }
    return printed(items);
}

bool isPretraining(const Json& config) {
    return at(config, "peft").is_null() && plainText(at(config, "dataset._target_")).contains("GPTDataset");
}

void readData(Arguments& table, const Json& config) {
    table["data_path"] = blendOf(at(config, "dataset.blend"));
    if (const Json parts = at(config, "dataset.blend_per_split"); parts.is_array() && parts.size() > 1) {
        table["train_data_path"] = blendOf(parts[0]);
        table["valid_data_path"] = blendOf(parts[1]);
    }
    table["mock_data"] =
        printed(isPretraining(config) && table["data_path"].empty() && table["train_data_path"].empty());
}

} // namespace

bool isRunConfig(std::string_view text) {
    return matches(text, R"((?m)^_target_: megatron\.bridge\.\S*ConfigContainer)");
}

Arguments argumentsOf(const Json& config) {
    Arguments table;
    readModel(table, at(config, "model"));
    for (const auto& [section, pattern] : sections()) {
        const Json settings = at(config, section);
        for (const auto& [name, value] : settings.items()) {
            if (!value.is_null() && matches(name, pattern))
                table[name] = printed(value);
        }
    }
    readData(table, config);
    table["grad_reduce_in_bf16"] = printed(at(config, "ddp.grad_reduce_in_fp32") == false);
    table["weight_decay"] = table["end_weight_decay"]; // the schedule's, which wins over the optimizer's
    if (table["start_weight_decay"] == table["end_weight_decay"]) {
        table.erase("start_weight_decay");
        table.erase("end_weight_decay");
    }
    if (table["lr_decay_style"] != "WSD")
        table.erase("lr_wsd_decay_style");
    double gpus = 1;
    for (const char* size :
         {"data_parallel_size", "tensor_model_parallel_size", "pipeline_model_parallel_size", "context_parallel_size"})
        gpus *= toNumber<int>(table[size]).value_or(0);
    table["world_size"] = gpus > 0 ? fmt::format("{:.0f}", gpus) : "";
    return table;
}

Json keysOf(const Json& config) {
    if (isPretraining(config))
        return Json::object();
    if (at(config, "peft").is_null())
        return {{"task", "sft"}};
    return {{"task", "lora"},
            {"lora_rank", at(config, "peft.dim")},
            {"lora_alpha", at(config, "peft.alpha")},
            {"lora_targets", at(config, "peft.target_modules")}};
}

void moveToBridge(Plan& plan, const Json& config) {
    plan.target = &targetNamed("bridge");
    // A saved config names no version, but only Bridge 0.6 has this setting.
    const bool isOld = !at(config, "dist.use_megatron_fsdp").is_null();
    plan.givenRelease = isOld ? plan.target->releases.front().tag : plan.target->releases.back().tag;
    Strings names;
    for (const auto& [name, value] : plan.overrides)
        names.push_back(name);
    plan.overrides.clear();
    for (const std::string& name : names) {
        for (const std::string section : {"model", "optimizer", "scheduler", "dataset", "tokenizer"}) {
            const std::string path = fmt::format("{}.{}", section, name);
            if (const Json value = at(config, path); value.is_primitive() && !value.is_null())
                plan.overrides.emplace_back(path, value);
        }
    }
    if (overrideInPlaceOf(plan, "weight_decay") != nullptr) // a weight decay that changes over the run
        plan.weightDecay.reset();
}

} // namespace meshplan::bridge
