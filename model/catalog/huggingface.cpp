#include "model/catalog/huggingface.h"

#include "model/base/errors.h"
#include "model/base/files.h"
#include "model/catalog/hfconfig.h"

namespace meshplan {
namespace {

Architecture architectureOf(const Json& fields, const Strings& ignored) {
    const std::string type = lowered(trimmed(plainText(fields.value("model_type", Json()))));
    if (type.empty())
        throw InputError("has no model_type, so it is not a Hugging Face config.json");
    const Json& tables = huggingFaceTables();
    const std::string family = tables.at("aliases").value(type, type);
    if (!tables.at("families").contains(family))
        throw InputError("meshplan cannot represent the architecture {} (model_type '{}'). It reads Llama, Llama 4, "
                         "Mistral, Mixtral, Qwen 2 and 3, DeepSeek-V3, gpt-oss and Nemotron-H",
                         plainText(fields.value("architectures", Json())), type);
    Json table = tables.at("families").at(family);
    table["defaults"]["initializer_range"] = tables.at("initializer_range");
    // Llama 4 keeps its language model one level down, and that part is what trains as a text model.
    if (type == "llama4" && fields.contains("text_config")) {
        HfConfig whole(fields, tables.at("multimodal"), ignored);
        HfConfig text = whole.part("text_config", table);
        whole.finish();
        return readFamily(family, text);
    }
    HfConfig config(fields, table, ignored);
    return readFamily(family, config);
}

std::string quantizationIn(const Json& fields) {
    for (const char* key : {"quantization_config", "compression_config", "quantization"})
        if (const Json found = fields.value(key, Json()); found.is_object() && !found.empty())
            return lowered(plainText(found.value("quant_method", Json(key))));
    return "";
}

/// Few configs hold the model's name, but Hugging Face's cache has it in a folder's.
std::string nameInCache(const Path& file) {
    constexpr std::string_view start = "models--";
    std::string name;
    for (const Path& folder : file)
        if (matches(folder.string(), R"(\Amodels--\w[\w.-]*--[\w.-]+\z)"))
            name = replaced(folder.string().substr(start.size()), "--", "/");
    return name;
}

bool holdsWeights(const Path& folder) {
    return std::ranges::any_of(filesIn(folder), [](const Path& file) {
        return matches(file.filename().string(), R"(\.safetensors(\.index\.json)?\z|\Apytorch_model.*\.bin\z)");
    });
}

} // namespace

bool isHuggingFaceConfig(const Json& value) {
    return value.contains("model_type") || value.contains("architectures");
}

Architecture importHuggingFace(const Path& path, const Strings& ignored) {
    std::error_code absent;
    const bool isFolder = std::filesystem::is_directory(path, absent);
    const Path given = isFolder ? path / "config.json" : path;
    const Json config = readYamlMap(given).value;
    Architecture architecture = within(given.string(), [&] { return architectureOf(config, ignored); });
    architecture.hfQuantization = quantizationIn(config);

    const Path file = std::filesystem::absolute(given).lexically_normal();
    const std::string loadedFrom = plainText(config.value("_name_or_path", Json()));
    if (const std::string name = nameInCache(file); !name.empty()) {
        architecture.hfId = name;
    } else if (file.filename() == "config.json" && holdsWeights(file.parent_path())) {
        architecture.hfId = file.parent_path().string();
    } else if (matches(loadedFrom, R"(\A\w[\w.-]*/[\w.-]+\z)")) {
        // In the folder of a fine-tuned model, this is the model that it started from.
        architecture.hfId = loadedFrom;
        architecture.hfTokenizerOnly = isFolder;
    }
    return architecture;
}

} // namespace meshplan
