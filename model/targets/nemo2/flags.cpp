#include "model/targets/nemo2/flags.h"

#include "model/base/errors.h"
#include "model/plan/fields.h"

namespace meshplan::nemo2 {
namespace {

enum class Takes : std::uint8_t { Value, OptionalNumber, Boolean, Nothing, Modules, Refusal };

struct Flag {
    std::string_view brief;
    std::string_view name;
    Takes takes;
    std::string_view key; ///< for a refusal, what to do instead; empty where translate() decides
    std::string_view meaning;
};

constexpr auto flags = std::to_array<Flag>({
    {"-a", "--account", Takes::Value, "account"},
    {"-p", "--partition", Takes::Value, "partition"},
    {"-g", "--gpu", Takes::Value, "gpu"},
    {"-l", "--log_dir", Takes::Value, "job_dir"},
    {"-t", "--time_limit", Takes::Value, "time_limit"},
    {"-i", "--container_image", Takes::Value, "image"},
    {"-nh", "--nemo_home", Takes::Value, "", "the variable `NEMO_HOME`, and a mount of that folder"},
    {"-cm", "--custom_mounts", Takes::Value, "mounts"},
    {"-c", "--compute_dtype", Takes::Value, "", "`precision`"},
    {"-fr", "--fp8_recipe", Takes::Value, "", "`precision`, with `-c fp8`"},
    {"-f", "--finetuning", Takes::Value, "task"},
    {"-gn", "--gpus_per_node", Takes::Value, "gpus_per_node"},
    {"-ms", "--max_steps", Takes::Value, "steps"},
    {"", "--detach", Takes::Boolean, "", "true is how `submit` works; for false use `logs RUN --follow`"},
    {"", "--act_func_fp8_input_store", Takes::Boolean, "fp8_activation_input"},
    {"-ng", "--num_gpus", Takes::Value, "gpus"},
    {"-tp", "--tensor_parallel_size", Takes::Value, "tp"},
    {"-pp", "--pipeline_parallel_size", Takes::Value, "pp"},
    {"-cp", "--context_parallel_size", Takes::Value, "cp"},
    {"-vp", "--virtual_pipeline_parallel_size", Takes::Value, "vp"},
    {"-ep", "--expert_parallel_size", Takes::Value, "ep"},
    {"-et", "--expert_tensor_parallel_size", Takes::OptionalNumber, "etp"},
    {"-mb", "--micro_batch_size", Takes::Value, "micro_batch"},
    {"-gb", "--global_batch_size", Takes::Value, "global_batch"},
    {"-cg", "--cuda_graphs", Takes::Boolean, "cuda_graphs"},
    {"-fsdp", "--use_mcore_fsdp", Takes::Boolean, "fsdp"},
    {"-ubr", "--use_user_buffer_registration", Takes::Boolean, "user_buffers"},
    {"-sharp", "--use_sharp", Takes::Boolean, "sharp"},
    {"", "--keep_fsdp_fp8_transpose_cache", Takes::Boolean, "fsdp_keep_transpose_cache"},
    {"-rl", "--recompute_layers", Takes::Value, "recompute_layers"},
    {"-ol", "--activation_offload_layers", Takes::Value, "offload_layers"},
    {"-rm", "--recompute_modules", Takes::Modules, "recompute_modules"},
    {"-fsdp_db", "--use_fsdp_double_buffer", Takes::Boolean, "fsdp_double_buffer"},
    {"-vb", "--enable_vboost", Takes::Boolean, "vboost"},
    {"", "--use_te_op_fuser", Takes::Refusal, "use --overrides '{model.config.use_transformer_engine_op_fuser: true}'"},
    {"", "--use_te_act_func", Takes::Refusal,
     "Megatron-Core 0.14 lacks it; with --target bridge use --overrides '{model.use_te_activation_func: true}'"},
    {"", "--additional_slurm_params", Takes::Value, "", "`directives`"},
    {"-mp", "--memory_profile_out_path", Takes::Refusal, "use --memory-profile, which writes into the run's folder"},
    {"-wdk", "--wandb_key", Takes::Refusal, "a key on a command line leaks; use 'meshplan-cli secret WANDB_API_KEY'"},
    {"-wdp", "--wandb_prj_name", Takes::Value, "wandb_project"},
    {"-wdj", "--wandb_job_name", Takes::Value, "wandb_name"},
    {"-hf", "--hf_token", Takes::Refusal, "a token on a command line leaks; use 'meshplan-cli secret HF_TOKEN'"},
    {"", "--nccl_communicator_config_path", Takes::Value, "nccl_config"},
    {"-en", "--enable_nsys", Takes::Nothing, "nsys"},
    {"-em", "--enable_memory_profile", Takes::Nothing, "memory_profile"},
    {"-tb", "--tensorboard", Takes::Nothing, "tensorboard"},
    {"-wd", "--wandb", Takes::Nothing, "", "implied by `wandb_project`, which it needs"},
    {"-d", "--dryrun", Takes::Refusal, "use the verb render, or submit --test-only"},
    {"", "--use_hf_tokenizer", Takes::Nothing, "", "`tokenizer: model`"},
    {"-dcdfr", "--dump_config_diff_from_base_recipe", Takes::Refusal,
     "use the verb render: train.py is the difference from the recipe"},
});

Json precisionOf(const std::string& type, const std::string& recipe) {
    if (type != "fp8" && !recipe.empty())
        throw InputError("-fr needs -c fp8; or use --precision alone");
    if (type != "fp8")
        return type;
    if (recipe.empty())
        return "fp8-ds";
    return recipe == "mxfp8" ? "fp8-mx" : "fp8-" + recipe;
}

} // namespace

bool Flags::read(const std::string& flag, const NextIf& nextIf) {
    const std::string name = flag.starts_with("--") ? "--" + replaced(flag.substr(2), "-", "_") : flag;
    const auto* const found =
        std::ranges::find_if(flags, [&](const Flag& each) { return each.brief == name || each.name == name; });
    if (found == flags.end())
        return false;
    Json& value = m_values[std::string(found->key.empty() ? found->name : found->key)];
    switch (found->takes) {
    case Takes::Refusal: throw InputError("{} has no counterpart: {}", flag, found->key);
    case Takes::Nothing: value = true; break;
    case Takes::Boolean: value = nextIf(booleanWords).value_or("true"); break;
    case Takes::OptionalNumber: value = replaced(nextIf(R"(\A(\d+|None)\z)").value_or(""), "None", ""); break;
    case Takes::Modules:
        value = "";
        while (const auto module = nextIf(R"(\A[a-z_,]+\z)"))
            value = plainText(value) + " " + *module;
        break;
    case Takes::Value:
        const auto text = nextIf("");
        if (!text)
            throw InputError("{} needs a value", flag);
        value = *text == "None" ? Json() : Json(*text);
    }
    return true;
}

void Flags::translate(Json& planKeys, Json& profileKeys) const {
    const auto text = [&](const char* name) { return m_values.contains(name) ? plainText(m_values.at(name)) : ""; };
    const auto set = [&](const std::string& key, const Json& value) {
        Json& keys = planTable().find(key) != nullptr ? planKeys : profileKeys;
        if (keys.contains(key) && keys[key] != value)
            throw InputError("{} is given twice, by its own flag and by NeMo's", key);
        keys[key] = value;
    };
    const std::string home = text("--nemo_home");
    for (const auto& [key, value] : m_values)
        if (!key.starts_with("--") && (key != "mounts" || home.empty()))
            set(key, value);
    if (!home.empty()) {
        set("env", {{"NEMO_HOME", home}});
        set("mounts", home + "," + text("mounts"));
    }
    if (!text("--compute_dtype").empty() || !text("--fp8_recipe").empty())
        set("precision", precisionOf(lowered(text("--compute_dtype")), lowered(text("--fp8_recipe"))));
    if (m_values.contains("--use_hf_tokenizer"))
        set("tokenizer", "model");
    if (const std::string options = text("--additional_slurm_params"); !options.empty()) {
        Strings directives = words(options, options.contains(';') ? ";" : ",");
        for (std::string& directive : directives)
            directive.insert(0, "--");
        set("directives", directives);
    }
    if (m_values.contains("--wandb") && !planKeys.contains("wandb_project"))
        throw InputError("-wd needs a project: add -wdp NAME");
    if (Field{.kind = Kind::Flag}.coerce(text("--detach")) == false)
        throw InputError("submit always detaches; to wait, use 'meshplan-cli logs RUN --follow'");
}

Json Flags::impliedKeys() const {
    return m_values.empty() ? Json::object() : Json{{"target", "nemo2"}};
}

std::string Flags::reference() {
    std::string table = "| NeMo's flag | In meshplan |\n|---|---|\n";
    for (const Flag& flag : flags) {
        std::string meaning = flag.key.empty() ? std::string(flag.meaning) : fmt::format("`{}`", flag.key);
        if (flag.takes == Takes::Refusal)
            meaning = fmt::format("refused: {}", flag.key);
        const std::string brief = flag.brief.empty() ? "" : fmt::format("`{}`, ", flag.brief);
        table += fmt::format("| {}`{}` | {} |\n", brief, flag.name, meaning);
    }
    return table;
}

} // namespace meshplan::nemo2
