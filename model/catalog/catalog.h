#pragma once

#include "model/catalog/gpu.h"
#include "model/catalog/model.h"

namespace meshplan {

/// The built-in models and GPUs, and those in the user's models/ and gpus/ folders.
class Catalog {
public:
    explicit Catalog(const Path& userFolder);

    [[nodiscard]] const std::vector<ModelPtr>& models() const { return m_models; }
    [[nodiscard]] const std::vector<GpuPtr>& gpus() const { return m_gpus; }
    /// Why any of the user's files were left out.
    [[nodiscard]] const Strings& problems() const { return m_problems; }

    /// By id, name or Hugging Face name, in any letter case; null if there is none. Another edition of a model, such
    /// as its -Base, is that model with the given name as its hf_id.
    [[nodiscard]] ModelPtr findModel(std::string_view name) const;
    /// The same, throwing an InputError with a suggestion.
    [[nodiscard]] ModelPtr model(std::string_view name) const;
    [[nodiscard]] GpuPtr gpu(std::string_view name) const;

    /// The model that a plan's `model` value means: a name, or a map that may start from `base` or `hf_config`.
    /// `path` is where the value stands in `document`, and `folder` what a relative hf_config is relative to.
    [[nodiscard]] ModelPtr readModel(YamlDocument document, const std::string& path = "",
                                     const Path& folder = {}) const;
    /// The value that readModel() turns back into `model` on any machine.
    [[nodiscard]] Json writeModel(const Model& model) const;

    /// The same two for a plan's `gpu` value: a name, or a map with `like` and what differs.
    [[nodiscard]] GpuPtr readGpu(const Json& value) const;
    [[nodiscard]] Json writeGpu(const Gpu& gpu) const;

    /// A model with this architecture, on the recipes of the built-in `base` or else of its family.
    [[nodiscard]] ModelPtr customModel(const Architecture& architecture, const std::string& base = "",
                                       const std::string& id = "") const;

private:
    [[nodiscard]] ModelPtr knownModel(std::string_view name) const;
    [[nodiscard]] ModelPtr edition(const ModelPtr& model, std::string_view name) const;
    [[nodiscard]] Strings reshapedKeys(const Architecture& architecture) const;
    /// What `like` names: the built-in GPU, even where the user has a GPU of that id.
    [[nodiscard]] GpuPtr patternGpu(const std::string& id) const;
    [[nodiscard]] GpuPtr customGpu(const YamlDocument& document, const std::string& id) const;
    void addUserModel(const Path& file);
    void addUserGpu(const Path& file);
    [[nodiscard]] std::string unknown(std::string_view name, const std::vector<std::string_view>& ids) const;

    std::vector<ModelPtr> m_models;
    std::vector<GpuPtr> m_gpus;
    std::vector<GpuPtr> m_builtInGpus;
    Strings m_reservedGpuIds; ///< any other id may be a user's, so that a new built-in GPU breaks no stored plan
    Strings m_problems;
};

/// The catalogue of this process, with the user's files as they were at its first use.
const Catalog& catalog();

} // namespace meshplan
