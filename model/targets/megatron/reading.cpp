#include "model/targets/megatron/reading.h"

#include "model/base/errors.h"
#include "model/plan/planfile.h"
#include "model/shell/unknown.h"
#include "model/targets/megatron/knownflags.h"

#include <fmt/ranges.h>

namespace meshplan::megatron {
namespace {

/// Quotes that a script leaves in an unquoted variable were meant for a shell.
std::string unquoted(const std::string& word) {
    const bool isQuoted =
        word.size() > 1 && word.front() == word.back() && std::string_view("'\"").contains(word.substr(0, 1));
    return isQuoted ? word.substr(1, word.size() - 2) : word;
}

bool takesAnotherValue(const std::string& flag, const Strings& values) {
    const KnownFlag* known = findFlag(flag);
    if (known != nullptr && known->sets.has_value())
        return false;
    return values.empty() || flag.ends_with("data-path");
}

} // namespace

Reading::Reading(const Strings& words, Json suppliedKeys) : m_suppliedKeys(std::move(suppliedKeys)) {
    plan.target = &targetNamed("megatron");
    plan.givenRelease = plan.target->defaultRelease->tag;
    std::string flag;
    for (const std::string& word : words) {
        if (word.starts_with("--") && !shell::isUnknown(word.substr(0, word.find('=')))) {
            const size_t equals = word.find('=');
            flag = word.substr(2, equals - 2);
            m_flags[flag] = equals == std::string::npos ? Strings() : Strings{unquoted(word.substr(equals + 1))};
        } else if (shell::isUnknown(word) && (flag.empty() || !takesAnotherValue(flag, m_flags[flag]))) {
            leaveOpen("flags", fmt::format("{} may hold further flags.", shell::shown(word)));
        } else if (!flag.empty() && !trimmed(word).empty()) {
            m_flags[flag].push_back(unquoted(word));
        }
    }
}

Strings Reading::takeAll(const std::string& flag, std::string_view key, Weight weight) {
    const auto entry = m_flags.extract(flag);
    if (entry.empty())
        return {};
    const std::string whole = fmt::to_string(fmt::join(entry.mapped(), " "));
    if (whole.empty())
        leaveOpen(key, fmt::format("--{} has no value.", flag), weight);
    else if (shell::isUnknown(whole))
        leaveOpen(key, fmt::format("--{} is {}.", flag, shell::shown(whole)), weight);
    else
        return entry.mapped();
    return {};
}

std::string Reading::take(const std::string& flag, std::string_view key, Weight weight) {
    return fmt::to_string(fmt::join(takeAll(flag, key, weight), " "));
}

std::optional<double> Reading::takeNumber(const std::string& flag, std::string_view key) {
    constexpr double largest = 1e18;
    const std::string text = take(flag, key);
    const std::optional<double> number = toNumber<double>(replaced(text, "_", ""));
    if (number >= 0.0 && number < largest)
        return number;
    if (!text.empty())
        refuse("--" + flag, fmt::format("'{}' is not a number that it can take.", text));
    return std::nullopt;
}

void Reading::set(std::string_view key, const Json& value) {
    try {
        planTable().set(plan, key, value);
    } catch (const InputError& error) {
        if (!isSupplied(key))
            unsupported.emplace_back(error.what());
    }
}

void Reading::applySuppliedKeys() {
    plan = changed(plan, m_suppliedKeys);
}

void Reading::leaveOpen(std::string_view key, std::string_view why, Weight weight) {
    const std::string entry = fmt::format("{}: {}", key, why);
    if (isSupplied(key) || std::ranges::contains(unresolved, entry))
        return;
    unresolved.push_back(entry);
    if (weight == Weight::Training)
        m_openTraining.push_back(entry);
}

bool Reading::isOpen(std::string_view key) const {
    const std::string start = fmt::format("{}: ", key);
    return std::ranges::any_of(unresolved, [&](const std::string& entry) { return entry.starts_with(start); });
}

void Reading::refuse(std::string_view what, std::string_view why) {
    unsupported.push_back(fmt::format("{}: {}", what, why));
}

Strings Reading::unsettled() const {
    Strings all = unsupported;
    all.insert(all.end(), m_openTraining.begin(), m_openTraining.end());
    for (std::string& entry : all) // one to a line
        std::ranges::replace_if(entry, [](unsigned char letter) { return letter < ' '; }, ' ');
    return all;
}

} // namespace meshplan::megatron
