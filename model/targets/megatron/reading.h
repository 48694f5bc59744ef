#pragma once

#include "model/plan/plan.h"

#include <map>

namespace meshplan::megatron {

/// What an unresolved value bears on. Only the training keeps a plan from being submitted.
enum class Weight : std::uint8_t { Training, Estimate };

/// A plan in the making from Megatron-LM's flags. Each flag is taken once, so that those left over can be reported.
class Reading {
public:
    /// What `suppliedKeys` states is never unresolved.
    Reading(const Strings& words, Json suppliedKeys);

    /// Whether the flag is given and not yet taken.
    [[nodiscard]] bool has(const std::string& flag) const { return m_flags.contains(flag); }
    [[nodiscard]] Strings valuesOf(const std::string& flag) const { return has(flag) ? m_flags.at(flag) : Strings(); }
    [[nodiscard]] const std::map<std::string, Strings>& untaken() const { return m_flags; }
    [[nodiscard]] bool isSupplied(std::string_view key) const { return m_suppliedKeys.contains(key); }

    bool takeSwitch(const std::string& flag) { return m_flags.erase(flag) > 0; }
    /// Empty if the flag is absent, or if the file does not fix its values; then `key` is left open.
    Strings takeAll(const std::string& flag, std::string_view key, Weight weight = Weight::Training);
    /// The same for one value.
    std::string take(const std::string& flag, std::string_view key, Weight weight = Weight::Training);
    std::optional<double> takeNumber(const std::string& flag, std::string_view key);

    /// A value that the key cannot take is unsupported.
    void set(std::string_view key, const Json& value);
    void applySuppliedKeys();
    void leaveOpen(std::string_view key, std::string_view why, Weight weight = Weight::Training);
    void refuse(std::string_view what, std::string_view why);

    /// What keeps the plan from being submitted.
    [[nodiscard]] Strings unsettled() const;
    [[nodiscard]] bool isOpen(std::string_view key) const;

    Plan plan;
    Strings unsupported;
    Strings unresolved;
    Strings ignored;

private:
    std::map<std::string, Strings> m_flags;
    Json m_suppliedKeys;
    Strings m_openTraining;
};

/// Takes every flag. Returns false if the model's shape is unresolved, so that there is no plan.
bool readFlags(Reading& reading);

// Its parts.
bool readModel(Reading& reading);
void readLayout(Reading& reading);
void readRun(Reading& reading);

/// The changes that a few flags make to a plan that exists. Throws an InputError for a flag that has no key of its own.
Json keysOfFlags(const Strings& words, const Plan& plan);

} // namespace meshplan::megatron
