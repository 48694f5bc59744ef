// Reads the table of arguments that Megatron-LM prints when it starts.
#include "model/base/errors.h"
#include "model/import/launch.h"
#include "model/targets/megatron/knownflags.h"

#include <fmt/format.h>

namespace meshplan {
namespace {

constexpr std::string_view heading = "- arguments -";

/// By name. Launchers put a rank or a time before each line.
ArgumentTable tableIn(std::string_view log) {
    const size_t start = log.find(heading);
    const size_t end = log.find("end of arguments", start);
    if (end == std::string::npos)
        throw InputError("the log ends within its table of arguments");
    ArgumentTable table;
    for (const std::string& line : words(log.substr(start, end - start), "\n")) {
        const size_t dots = line.find(" .");
        const size_t value = line.find_first_not_of('.', dots + 1);
        if (dots == std::string::npos || value == std::string::npos || line[value] != ' ')
            continue;
        const size_t name = line.find_last_of(" :]", dots - 1) + 1;
        table.emplace(line.substr(name, dots - name), trimmed(line.substr(value)));
    }
    return table;
}

/// Python's text of a value, as a flag's words.
Strings wordsOf(const std::string& name, const std::string& value) {
    if (name == "moe_layer_freq" || name == "window_attn_skip_freq")
        return {replaced(value, " ", "")};
    if (name == "window_size")
        return {replaced(value.substr(1, value.size() - 2), " ", "")};
    if (!value.starts_with('['))
        return {replaced(replaced(replaced(value, "torch.float32", "fp32"), "torch.bfloat16", "bf16"), "torch.float16",
                         "fp16")};
    Strings items = words(value, "[],'");
    for (std::string& item : items) { // <CudaGraphModule.attn: 2>
        if (item.starts_with('<'))
            item = words(item, ".:").at(std::min<size_t>(1, words(item, ".:").size() - 1));
    }
    return items;
}

bool isDefault(const Strings& given, const Json& usual) {
    const auto isSame = [](const std::string& word, const Json& value) {
        return value.is_number() ? toNumber<double>(word) == value.get<double>() : word == plainText(value);
    };
    return std::ranges::equal(given, usual, isSame);
}

/// Megatron prints its arguments after it has filled some in from others.
void undoDerivations(ArgumentTable& table) {
    for (const char* name : {"encoder_num_layers", "encoder_seq_length", "no_persist_layer_norm", "local_rank"})
        table.erase(name);
    for (const std::string prefix : {"", "expert_"}) {
        const std::string size = table[prefix.empty() ? "tensor_model_parallel_size" : "expert_tensor_parallel_size"];
        for (const char* shards : {"tensor_parallel_num_weight_shards", "tensor_parallel_num_sequence_shards"}) {
            if (table[prefix + shards] == size)
                table.erase(prefix + shards);
        }
    }
    if (table["dataloader_type"] == "single")
        table.erase("dataloader_type");
    if (table["group_query_attention"] != "True")
        table.erase("num_query_groups");
    if (table["accumulate_allreduce_grads_in_fp32"] == "False" && table["bf16"] == "True")
        table["grad_reduce_in_bf16"] = "True";
}

} // namespace

bool hasArgumentTable(std::string_view text) {
    return text.contains(heading) && text.contains(" num_layers ..");
}

Launch launchInLog(std::string_view log) {
    ArgumentTable table = tableIn(log);
    constexpr std::string_view tokenizerLine = "> padded vocab (size: ";
    if (const size_t place = log.find(tokenizerLine); place != std::string::npos) {
        const std::string_view rest = log.substr(place + tokenizerLine.size());
        table["vocab_size"] = rest.substr(0, rest.find(')'));
    }
    return {.words = flagsOfTable(table), .gpus = table["world_size"]};
}

Strings flagsOfTable(ArgumentTable table) {
    Strings flags;
    undoDerivations(table);
    for (const megatron::KnownFlag& flag : megatron::knownFlags()) {
        auto entry = table.find(flag.nameInLog);
        if (entry == table.end() && flag.sets != false) // older releases print the flag's own name
            entry = table.find(replaced(flag.name, "-", "_"));
        if (entry == table.end() || entry->second.empty() || entry->second == "None")
            continue;
        const Strings values = wordsOf(entry->first, entry->second);
        const bool isSwitch = flag.sets.has_value();
        if (isSwitch ? flag.sets != (entry->second == "True") || flag.usual == *flag.sets
                     : isDefault(values, flag.usual))
            continue;
        flags.push_back("--" + flag.name);
        if (!isSwitch)
            flags.insert(flags.end(), values.begin(), values.end());
        table.erase(entry); // a flag may have several spellings
    }
    return flags;
}

} // namespace meshplan
