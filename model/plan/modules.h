#pragma once

#include "model/base/field.h"

#include <array>

namespace meshplan {

/// The parts of a layer that Megatron lets a plan name, for recompute, CUDA graphs or LoRA.
enum class Module : std::uint8_t {
    CoreAttention,
    MoeActivation,
    Norm,
    MlaUp,
    Mlp,
    Moe,
    SharedExperts,

    Attention,
    Mamba,
    MoeRouter,
    MoePreprocess,
    FullIteration,
    Qkv,
    Projection,
    Fc1,
    Fc2,
    MambaIn,
    MambaOut,
    QueryDown,
    QueryUp,
    KvDown,
    KvUp,
    Unknown
};

inline constexpr std::array<std::string_view, size_t(Module::Unknown)> moduleNames{"core_attn",
                                                                                   "moe_act",
                                                                                   "layernorm",
                                                                                   "mla_up_proj",
                                                                                   "mlp",
                                                                                   "moe",
                                                                                   "shared_experts",

                                                                                   "attn",
                                                                                   "mamba",
                                                                                   "moe_router",
                                                                                   "moe_preprocess",
                                                                                   "full_iteration",
                                                                                   "linear_qkv",
                                                                                   "linear_proj",
                                                                                   "linear_fc1",
                                                                                   "linear_fc2",
                                                                                   "in_proj",
                                                                                   "out_proj",
                                                                                   "linear_q_down_proj",
                                                                                   "linear_q_up_proj",
                                                                                   "linear_kv_down_proj",
                                                                                   "linear_kv_up_proj"};

inline constexpr std::array recomputableModules{Module::CoreAttention, Module::MoeActivation, Module::Norm,
                                                Module::MlaUp,         Module::Mlp,           Module::Moe,
                                                Module::SharedExperts};
inline constexpr std::array graphableParts{Module::Attention, Module::Mlp,           Module::Moe,
                                           Module::MoeRouter, Module::MoePreprocess, Module::Mamba};
inline constexpr std::array adaptableLinears{Module::Qkv,     Module::Projection, Module::Fc1,       Module::Fc2,
                                             Module::MambaIn, Module::MambaOut,   Module::QueryDown, Module::QueryUp,
                                             Module::KvDown,  Module::KvUp};

inline std::vector<std::string_view> namesOf(std::span<const Module> modules) {
    std::vector<std::string_view> names;
    for (const Module module : modules)
        names.push_back(moduleNames[size_t(module)]);
    return names;
}

/// A list of module names that answers has() with one bit test. Unknown names are kept for the rules to report.
class ModuleSet {
public:
    ModuleSet() = default;
    explicit ModuleSet(const Strings& names) {
        for (const std::string& typed : names) {
            const auto* const known = std::ranges::find(moduleNames, lowered(typed));
            const std::string name = known == moduleNames.end() ? typed : std::string(*known);
            m_bits |= 1U << (known - moduleNames.begin());
            if (std::ranges::find(m_names, name) == m_names.end())
                m_names.push_back(name);
        }
    }

    [[nodiscard]] bool has(Module module) const { return (m_bits & bit(module)) != 0; }
    [[nodiscard]] bool empty() const { return m_bits == 0; }
    [[nodiscard]] bool isWithin(std::initializer_list<Module> allowed) const { return isWithin(std::span(allowed)); }
    [[nodiscard]] bool isWithin(std::span<const Module> allowed) const {
        std::uint32_t others = m_bits;
        for (const Module module : allowed)
            others &= ~bit(module);
        return others == 0;
    }
    [[nodiscard]] const Strings& names() const { return m_names; }

private:
    static std::uint32_t bit(Module module) { return 1U << unsigned(module); }

    Strings m_names;
    std::uint32_t m_bits = 0;
    static_assert(size_t(Module::Unknown) < 32);
};

template <>
struct Codec<ModuleSet> {
    static constexpr Kind kind = Kind::List;
    static Json encode(const ModuleSet& set) { return set.names(); }
    static ModuleSet decode(const Json& value) { return ModuleSet(value.get<Strings>()); }
};

} // namespace meshplan
