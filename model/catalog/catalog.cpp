#include "model/catalog/catalog.h"

#include "model/base/errors.h"
#include "model/catalog/huggingface.h"

namespace meshplan {
namespace {

/// Letters and digits alone, so that "Llama-3-8B", "llama3_8b" and "Llama 3 8B" are one name.
std::string bareName(std::string_view name) {
    std::string bare = lowered(name);
    std::erase_if(bare, [](char c) { return std::string_view(" _-.").contains(c); });
    return bare;
}

/// The part of a Hugging Face name after its owner.
std::string_view repositoryOf(std::string_view hfId) {
    return hfId.substr(hfId.rfind('/') + 1);
}

/// What tells one repository's weights from another's. Meta's go by names with and without "Meta-".
std::string weightsName(std::string_view hfId) {
    return replaced(bareName(repositoryOf(hfId)), "meta", "");
}

bool isCalled(const Model& model, std::string_view name) {
    return bareName(name) == bareName(model.id()) || bareName(name) == bareName(model.name());
}

/// Takes a key that is no field of its table out of a `model` or `gpu` map.
Json takeKey(Json& map, const char* key) {
    Json value = map.value(key, Json());
    map.erase(key);
    return value;
}

} // namespace

Catalog::Catalog(const Path& userFolder) {
    const Json models = fromJsonText(resource("catalog/models.json"));
    for (const auto& [id, entry] : models.at("models").items()) {
        Architecture architecture;
        architectureTable().read(architecture, {entry.at("config")});
        m_models.push_back(
            std::make_shared<Model>(Model::Identity{id, entry.at("name"), id}, architecture, Kinship::Itself));
    }
    const Json gpus = fromJsonText(resource("catalog/gpus.json"));
    for (const auto& [id, entry] : gpus.at("gpus").items()) {
        Gpu gpu{.id = id, .like = id, .isBuiltIn = true};
        gpuTable().read(gpu, {entry});
        m_gpus.push_back(std::make_shared<Gpu>(gpu));
    }
    m_builtInGpus = m_gpus;
    gpus.at("reserved_ids").get_to(m_reservedGpuIds);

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
    YamlDocument document = readYamlMap(file);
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
    const YamlDocument document = readYamlMap(file);
    within(file.string(), [&] {
        const std::string id = lowered(file.stem().string());
        const auto namesake = std::ranges::find(m_gpus, id, &Gpu::id);
        if (namesake == m_gpus.end())
            m_gpus.push_back(customGpu(document, id));
        else if ((*namesake)->isBuiltIn && !std::ranges::contains(m_reservedGpuIds, id))
            *namesake = customGpu(document, id);
        else
            throw InputError("there is already a GPU '{}'; rename the file", id);
    });
}

GpuPtr Catalog::patternGpu(const std::string& id) const {
    const auto builtIn = std::ranges::find(m_builtInGpus, id, &Gpu::id);
    return builtIn == m_builtInGpus.end() ? gpu(id) : *builtIn;
}

GpuPtr Catalog::customGpu(const YamlDocument& document, const std::string& id) const {
    if (!document.value.contains("like"))
        throw InputError("needs 'like', the built-in GPU that it is closest to");
    const GpuPtr like = patternGpu(plainText(document.value["like"]));
    Gpu custom = *like;
    custom.id = custom.name = id;
    custom.isBuiltIn = false;
    YamlDocument stated{Json::object(), document.sources};
    for (const auto& [key, value] : document.value.items()) {
        if (!plainText(value).empty())
            stated.value[key] = value;
    }
    gpuTable().read(custom, stated);
    custom.like = like->like;
    // NVLink that joins the usual node joins this one, however many GPUs that holds.
    if (like->isPcieCard() && !stated.value.contains("nvlink_domain"))
        custom.nvlinkDomain = std::min(custom.nvlinkDomain, custom.gpusPerNode);
    else if (!like->isRackScale() && !stated.value.contains("nvlink_domain"))
        custom.nvlinkDomain = custom.gpusPerNode;
    return std::make_shared<Gpu>(custom);
}

GpuPtr Catalog::readGpu(const Json& value) const {
    if (value.is_string() && trimmed(plainText(value)).starts_with('{'))
        return readGpu(parseYaml(plainText(value)).value);
    if (!value.is_object())
        return gpu(plainText(value));
    Json keys = value;
    const std::string id = lowered(trimmed(plainText(takeKey(keys, "id"))));
    if (std::ranges::contains(m_reservedGpuIds, id))
        throw InputError("'{0}' is a built-in GPU; give yours another id, and like: {0}", id);
    return customGpu({keys}, id.empty() ? "custom" : id);
}

Json Catalog::writeGpu(const Gpu& gpu) const {
    if (gpu.isBuiltIn)
        return gpu.id;
    Json value = {{"id", gpu.id}, {"like", gpu.like}, {"name", gpu.name}};
    value.update(gpuTable().changes(gpu, *patternGpu(gpu.like)));
    value["nvlink_domain"] = gpu.nvlinkDomain; // it would follow the node
    return value;
}

std::string Catalog::unknown(std::string_view name, const std::vector<std::string_view>& ids) const {
    for (const std::string& problem : m_problems)
        if (lowered(problem).contains("/" + lowered(name) + "."))
            return fmt::format("'{}' was not loaded: {}", name, problem);
    return fmt::format("'{}' is not in the catalogue.{}", name.substr(0, 100), suggestion(name, ids));
}

ModelPtr Catalog::knownModel(std::string_view name) const {
    for (const ModelPtr& model : m_models)
        if (model->id() == name)
            return model;
    const auto anyEdition = [](std::string_view hfId) { return replaced(weightsName(hfId), "base", ""); };
    const std::string wanted = bareName(trimmed(name));
    for (const ModelPtr& model : m_models) {
        const std::string& hfId = model->architecture().hfId;
        const bool sameOwner =
            !name.contains('/') || bareName(hfId).starts_with(wanted.substr(0, wanted.find('/') + 1));
        if (isCalled(*model, wanted) || (!hfId.empty() && sameOwner && anyEdition(wanted) == anyEdition(hfId)))
            return model;
    }
    return nullptr;
}

ModelPtr Catalog::edition(const ModelPtr& model, std::string_view name) const {
    Architecture architecture = model->architecture();
    if (isCalled(*model, name) || weightsName(name) == weightsName(architecture.hfId))
        return model;
    const std::string owner = architecture.hfId.substr(0, architecture.hfId.rfind('/') + 1);
    architecture.hfId = name.contains('/') ? std::string(name) : owner + std::string(name);
    return customModel(architecture, model->base());
}

ModelPtr Catalog::findModel(std::string_view name) const {
    const ModelPtr model = knownModel(name);
    return model ? edition(model, trimmed(name)) : nullptr;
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

GpuPtr Catalog::gpu(std::string_view name) const {
    std::vector<std::string_view> ids;
    for (const GpuPtr& gpu : m_gpus) {
        if (gpu->id == name || bareName(gpu->id) == bareName(trimmed(name)) || bareName(gpu->name) == bareName(name))
            return gpu;
        ids.push_back(gpu->id);
    }
    throw InputError("{}", unknown(name, ids));
}

ModelPtr Catalog::readModel(YamlDocument document, const std::string& path, const Path& folder) const {
    Json& value = document.value;
    if (value.is_string() && trimmed(plainText(value)).starts_with('{'))
        return readModel(parseYaml(plainText(value)), "", folder);
    if (!value.is_object())
        return model(plainText(value));
    const std::string baseName = plainText(takeKey(value, "base"));
    const std::string config = plainText(takeKey(value, "hf_config"));
    const Strings ignored = words(plainText(takeKey(value, "hf_ignore")), "[], ");
    if (!baseName.empty() && !config.empty())
        throw InputError("a model starts from base or from hf_config, not both");
    if (!ignored.empty() && config.empty())
        throw InputError("hf_ignore lists fields of an hf_config, but there is none");
    ModelPtr base = baseName.empty() ? nullptr : model(baseName);
    if (base && value.empty())
        return base;
    Architecture start = base ? base->architecture() : Architecture{};
    if (!config.empty())
        start = importHuggingFace(folder / withHome(config), ignored);
    Architecture architecture = start;
    if (value.contains("hf_id"))
        architecture.hfTokenizerOnly = false;
    architectureTable().read(architecture, document, path);
    const bool inheritsWeights = !start.hfId.empty() && !value.contains("hf_id");
    const std::string builtIn = base ? base->base() : "";
    ModelPtr result = customModel(architecture, builtIn);
    // Only a built-in base tells a saved plan what shape its weights have; any other has to say that they do not fit.
    const bool remembered = !result->base().empty() && !result->reshaped().empty();
    if (!inheritsWeights || remembered || shapeDifferences(result->architecture(), start).empty())
        return result;
    architecture.hfTokenizerOnly = true;
    return customModel(architecture, builtIn);
}

Json Catalog::writeModel(const Model& model) const {
    if (model.base().empty())
        return architectureTable().changes(model.architecture());
    const Json changes = architectureTable().changes(model.architecture(), this->model(model.base())->architecture());
    if (changes.empty() && model.id() == model.base())
        return model.id();
    Json value = {{"base", model.base()}};
    value.update(changes);
    return value;
}

Strings Catalog::reshapedKeys(const Architecture& architecture) const {
    const ModelPtr named = architecture.hfId.contains('/') ? knownModel(architecture.hfId) : nullptr;
    if (!named || named->id() != named->base())
        return {};
    return shapeDifferences(architecture, named->architecture());
}

ModelPtr Catalog::customModel(const Architecture& architecture, const std::string& base, const std::string& id) const {
    const Architecture whole = completed(architecture);
    Model::Identity identity{.id = id, .name = id};
    Kinship kinship = Kinship::Changed;
    std::string name = whole.hfId.empty() ? "Custom model" : std::string(repositoryOf(whole.hfId));
    ModelPtr start = base.empty() ? nullptr : model(base);
    if (start)
        identity.reshaped = reshapedKeys(whole);
    // A recipe builds one class of model, so a change of attention or layer kind leaves it behind.
    if (start && familyByShape(whole) == familyByShape(start->architecture())) {
        const Json changes = architectureTable().changes(whole, start->architecture());
        if (id.empty() && changes.empty())
            return start;
        identity.base = start->id();
        // Other weights for the same model keep its presets and its own recipes.
        if (id.empty() && changes.size() == 1 && changes.contains("hf_id") && !whole.hfId.empty()) {
            identity.id = start->id();
            kinship = Kinship::OtherWeights;
        } else {
            name = start->name() + " (changed)";
        }
    }
    if (id.empty())
        identity.name = name;
    return std::make_shared<Model>(identity, whole, kinship);
}

const Catalog& catalog() {
    static const Catalog instance(configFolder());
    return instance;
}

} // namespace meshplan
