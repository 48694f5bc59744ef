#include "model/targets/nemo2/presettable.h"

#include "model/base/errors.h"
#include "model/catalog/catalog.h"
#include "model/plan/fields.h"

namespace meshplan::nemo2 {
namespace {

using Row = std::map<std::string, std::string>;

const std::map<std::string, std::string>& keysOfColumns() {
    static const std::map<std::string, std::string> keys{{"num_gpus", "gpus"},
                                                         {"seq_len", "seq_len"},
                                                         {"tp_size", "tp"},
                                                         {"pp_size", "pp"},
                                                         {"cp_size", "cp"},
                                                         {"ep_size", "ep"},
                                                         {"vp_size", "vp"},
                                                         {"etp_size", "etp"},
                                                         {"mbs", "micro_batch"},
                                                         {"gbs", "global_batch"},
                                                         {"cuda_graphs", "cuda_graphs"},
                                                         {"use_mcore_fsdp", "fsdp"},
                                                         {"recompute_layers", "recompute_layers"},
                                                         {"activation_offload_layers", "offload_layers"},
                                                         {"recompute_modules", "recompute_modules"},
                                                         {"keep_fsdp_fp8_transpose_cache", "fsdp_keep_transpose_cache"},
                                                         {"use_user_buffer_registration", "user_buffers"},
                                                         {"use_sharp", "sharp"}};
    return keys;
}

/// The rows from the header on, with the header's names made plain. The header line shows which delimiter is in use.
Rows tableIn(const std::string& text) {
    const std::string plain = replaced(lowered(text), " ", "_");
    const size_t column = plain.find("tp_size");
    if (column == std::string::npos)
        throw InputError("has no header with NeMo's columns (task, model, size, dtype, num_gpus, tp_size, ...)");
    const size_t start = plain.find_last_of("\r\n", column) + 1;
    const size_t delimiter = plain.find_first_of(",;\t|", start);
    Rows rows = parseCsv(std::string_view(text).substr(start), delimiter == std::string::npos ? ',' : text[delimiter]);
    for (std::string& name : rows.front())
        name = replaced(lowered(name), " ", "_");
    return rows;
}

/// NeMo picks a table by its file name, and never reads the system column, which is wrong in some of its own rows.
std::string gpuOf(const Path& file, const std::string& system) {
    const Strings parts = words(lowered(file.stem().string()), "_-. ()");
    for (const GpuPtr& gpu : catalog().gpus())
        if (parts.size() > 2 && parts[0] == "model" && parts[1] == "configs" && parts[2] == gpu->id)
            return gpu->id;
    return system;
}

Json identityOf(Row& row, const Path& file) {
    for (const char* column : {"task", "model", "dtype", "num_gpus"})
        if (row[column].empty())
            throw InputError("has no {}", column);
    std::string task = lowered(row["task"]);
    const std::string model = row["model"] + "-" + row["size"];
    const bool alwaysFinetunes = lowered(row["model"]).starts_with("neva");
    if (task == "finetune" || alwaysFinetunes)
        task = "sft";
    else if (task == "pre_train")
        task = "pretrain";
    return {{"model", row["size"].empty() ? row["model"] : model},
            {"task", task},
            {"target", "nemo2"},
            {"gpu", gpuOf(file, row["system"])},
            {"precision", lowered(row["dtype"]) == "fp8" ? "fp8-ds" : row["dtype"]}};
}

void checkHeader(const Strings& header) {
    std::vector<std::string_view> known{"task", "model", "size", "system", "dtype"};
    for (const auto& [column, key] : keysOfColumns())
        known.emplace_back(column);
    for (const std::string& name : header) {
        if (name.empty())
            continue;
        // Other columns are the user's own remarks, unless they look like a setting or a typo of one.
        const std::string meant = suggestion(name, known);
        const bool isLikeSetting =
            !meant.empty() || planTable().find(name) != nullptr || matches(name, "^use_|_size$|_layers$");
        if (isLikeSetting && !std::ranges::contains(known, name))
            throw InputError("unknown column '{}'.{}", name, meant);
        if (std::ranges::count(header, name) > 1)
            throw InputError("the column '{}' is repeated", name);
    }
}

} // namespace

PresetTable::PresetTable(Path file) : m_file(std::move(file)) {
    const std::string text = readText(m_file);
    within(m_file.string(), [&] {
        m_rows = tableIn(text);
        m_header = m_rows.front();
        m_rows.erase(m_rows.begin());
        checkHeader(m_header);
    });
}

PresetTable::Keys PresetTable::keysOfRow(size_t index) const {
    Row row;
    const Strings& cells = m_rows.at(index);
    for (size_t column = 0; column < cells.size(); ++column) {
        const std::string& cell = cells[column];
        const bool hasDecimalComma = matches(cell, R"(\A\d+,00?\z)");
        if (column < m_header.size())
            row[m_header[column]] = hasDecimalComma ? replaced(cell, ",", ".") : cell;
        else if (!cell.empty())
            throw InputError("has more cells than the header");
    }
    Keys keys;
    keys.identity = identityOf(row, m_file);
    for (const auto& [column, key] : keysOfColumns())
        keys.sizes[key] = row[column];
    return keys;
}

} // namespace meshplan::nemo2
