#include "model/catalog/catalog.h"

#include "model/base/errors.h"
#include "model/catalog/huggingface.h"

namespace meshplan {
namespace {

Recipes readRecipes(const Json& entry) {
    Recipes recipes;
    for (size_t target = 0; target < targetNames.size(); ++target) {
        const auto found = entry.find(std::string(targetNames[target]));
        for (size_t task = 0; found != entry.end() && task < taskNames.size(); ++task) {
            const std::string name(taskNames[task]);
            if (!found->contains(name))
                continue;
            Recipe& recipe = recipes[target][task];
            recipe.module = found->at("module");
            recipe.function = found->at(name);
            recipe.performanceMode = contains(found->value("performance_mode", ""), name);
            recipe.borrowed = found->value("borrowed", false);
            recipe.muon = found->value("muon", false);
            recipe.loraRank = found->value("lora_rank", recipe.loraRank);
            recipe.loraAlpha = found->value("lora_alpha", recipe.loraAlpha);
            recipe.loraTargets = found->value("lora_targets", recipe.loraTargets);
        }
    }
    return recipes;
}

/// Letters and digits alone, so that "Llama-3-8B", "llama3_8b" and "Llama 3 8B" are one name.
std::string bareName(std::string_view name) {
    std::string bare = lowered(name);
    std::erase_if(bare, [](char c) { return contains(" _-.", {&c, 1}); });
    return bare;
}

std::string familyByShape(const Architecture& a) {
    if (a.hybrid)
        return "nemotron_h";
    return a.mla ? "deepseek_v3" : "";
}

} // namespace

Catalog::Catalog(const Path& userFolder) {
    const Json models = fromJsonText(resource("catalog/models.json"));
    for (const auto& [id, entry] : models.at("models").items()) {
        Architecture architecture;
        architectureTable().read(architecture, {entry.at("config")});
        m_models.push_back(
            std::make_shared<Model>(Model::Identity{id, entry.at("name"), id}, architecture, readRecipes(entry)));
    }
    for (const auto& [family, entry] : models.at("families").items())
        m_families[family] = readRecipes(entry);
    const Json gpus = fromJsonText(resource("catalog/gpus.json"));
    for (const auto& [id, entry] : gpus.at("gpus").items())
        gpuTable().read(m_gpus.emplace_back(Gpu{.id = id, .like = id}), {entry});

    for (const auto& [folder, add] : {std::pair{"models", &Catalog::addUserModel}, {"gpus", &Catalog::addUserGpu}}) {
        for (const Path& file : filesIn(userFolder / folder)) {
            try {
                (this->*add)(file);
            } catch (const InputError& error) {
                m_problems.emplace_back(error.what());
            }
        }
    }
}

void Catalog::addUserModel(const Path& file) {
    Document document = readYamlMap(file);
    within(file.string(), [&] {
        const std::string id = lowered(file.stem().string());
        if (std::ranges::any_of(m_models, [&](const ModelPtr& model) { return model->id() == id; }))
            throw InputError("there is already a model '{}'; rename the file", id);
        if (isHuggingFaceConfig(document.value))
            document = {{{"hf_config", file.filename().string()}}};
        const ModelPtr model = readModel(document, "", file.parent_path());
        m_models.push_back(customModel(model->architecture(), model->base(), id));
    });
}

void Catalog::addUserGpu(const Path& file) {
    const Document document = readYamlMap(file);
    within(file.string(), [&] {
        const std::string id = lowered(file.stem().string());
        if (std::ranges::find(m_gpus, id, &Gpu::id) != m_gpus.end())
            throw InputError("there is already a GPU '{}'; rename the file", id);
        if (!document.value.contains("like"))
            throw InputError("needs 'like', the built-in GPU that it is closest to");
        const Gpu& like = gpu(plainText(document.value["like"]));
        Gpu added = like;
        added.id = added.name = id;
        Document stated{Json::object(), document.sources};
        for (const auto& [key, value] : document.value.items())
            if (!plainText(value).empty())
                stated.value[key] = value;
        gpuTable().read(added, stated);
        added.like = like.like;

        m_gpus.push_back(added);
    });
}

std::string Catalog::unknown(std::string_view name, const std::vector<std::string_view>& ids) const {
    for (const std::string& problem : m_problems)
        if (contains(lowered(problem), "/" + lowered(name) + "."))
            return fmt::format("'{}' was not loaded: {}", name, problem);
    return fmt::format("'{}' is not in the catalogue.{}", name.substr(0, 100), suggestion(name, ids));
}

ModelPtr Catalog::findModel(std::string_view name) const {
    for (const ModelPtr& model : m_models)
        if (model->id() == name)
            return model;
    const auto repository = [](std::string_view hfId) {
        std::string bare = bareName(hfId.substr(hfId.rfind('/') + 1));
        for (const std::string_view filler : {"meta", "base"})
            bare = replaced(bare, filler, "");
        return bare;
    };
    const std::string wanted = bareName(trimmed(name));
    for (const ModelPtr& model : m_models) {
        const std::string& hfId = model->architecture().hfId;
        const bool sameOwner =
            !contains(name, "/") || bareName(hfId).starts_with(wanted.substr(0, wanted.find('/') + 1));
        if (wanted == bareName(model->id()) || wanted == bareName(model->name()) ||
            (!hfId.empty() && sameOwner && repository(wanted) == repository(hfId)))
            return model;
    }
    return nullptr;
}

ModelPtr Catalog::model(std::string_view name) const {
    if (ModelPtr found = findModel(name))
        return found;
    if (bareName(name).starts_with("deepseekv4"))
        throw InputError("meshplan cannot represent DeepSeek-V4's compressed sparse attention and hyper-connections");
    std::vector<std::string_view> ids;
    std::ranges::transform(m_models, std::back_inserter(ids),
                           [](const ModelPtr& each) -> std::string_view { return each->id(); });
    throw InputError("{}", unknown(name, ids));
}

const Gpu& Catalog::gpu(std::string_view name) const {
    std::vector<std::string_view> ids;
    for (const Gpu& gpu : m_gpus) {
        if (gpu.id == name || bareName(gpu.id) == bareName(trimmed(name)) || bareName(gpu.name) == bareName(name))
            return gpu;
        ids.push_back(gpu.id);
    }
    throw InputError("{}", unknown(name, ids));
}

ModelPtr Catalog::readModel(Document document, const std::string& path, const Path& folder) const {
    Json& value = document.value;
    if (value.is_string() && trimmed(plainText(value)).starts_with('{'))
        return readModel(parseYaml(plainText(value)), "", folder);
    if (!value.is_object())
        return model(plainText(value));
    const std::string baseName = plainText(value.value("base", Json()));
    const std::string config = plainText(value.value("hf_config", Json()));
    value.erase("base");
    value.erase("hf_config");
    if (!baseName.empty() && !config.empty())
        throw InputError("a model starts from base or from hf_config, not both");
    ModelPtr base = baseName.empty() ? nullptr : model(baseName);
    if (base && value.empty())
        return base;
    Architecture architecture = base ? base->architecture() : Architecture{};
    if (!config.empty())
        architecture = importHuggingFace(folder / withHome(config));
    architectureTable().read(architecture, document, path);
    return customModel(architecture, base ? base->base() : "");
}

Json Catalog::writeModel(const Model& model) const {
    if (model.isBuiltIn())
        return model.id();
    if (model.base().empty())
        return architectureTable().changes(model.architecture());
    Json value = {{"base", model.base()}};
    value.update(architectureTable().changes(model.architecture(), this->model(model.base())->architecture()));
    return value;
}

ModelPtr Catalog::customModel(const Architecture& architecture, const std::string& base, const std::string& id) const {
    const Architecture whole = completed(architecture);
    ModelPtr start = base.empty() ? nullptr : model(base);
    if (start && id.empty() && architectureTable().changes(whole, start->architecture()).empty())
        return start;
    // A recipe builds one class of model, so a change of attention or layer kind leaves it behind.
    if (start && familyByShape(whole) != familyByShape(start->architecture()))
        start = nullptr;
    std::string family = familyByShape(whole).empty() ? whole.family : familyByShape(whole);
    if (!m_families.contains(family))
        family.clear();
    Recipes recipes = m_families.at(family);
    for (size_t target = 0; target < recipes.size(); ++target) {
        for (size_t task = 0; task < taskNames.size(); ++task) {
            Recipe& recipe = recipes[target][task];
            if (start && !start->recipes()[target][task].module.empty())
                recipe = start->recipes()[target][task];
            else if (whole.visionLayers > 0)
                recipe = {};
            recipe.borrowed = true;
        }
    }
    std::string name = id;
    if (name.empty() && start)
        name = start->name() + " (changed)";
    if (name.empty())
        name = whole.hfId.empty() ? "Custom model" : whole.hfId.substr(whole.hfId.rfind('/') + 1);
    return std::make_shared<Model>(Model::Identity{id, name, start ? base : ""}, whole, recipes);
}

const Catalog& catalog() {
    static const Catalog instance(configFolder());
    return instance;
}

} // namespace meshplan
