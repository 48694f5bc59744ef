#include "model/targets/megatron/flaglist.h"

#include <fmt/format.h>

namespace meshplan::megatron {
namespace {

/// argparse takes 500000 for a whole number, but not 500000.0.
std::string wordOf(const Json& value) {
    if (value.is_number_float())
        return fmt::format("{}", value.get<double>());
    return plainText(value);
}

} // namespace

void FlagList::add(std::string_view flag, const Json& value) {
    Strings values;
    std::ranges::transform(value, std::back_inserter(values), wordOf); // a scalar is a list of itself
    m_groups.back().flags.push_back({std::string(flag), values});
}

void FlagList::addIf(bool isWanted, std::string_view flag, const Json& value) {
    if (isWanted)
        add(flag, value);
}

void FlagList::state(const FlagLink& link, const Json& value) {
    if (link.isSwitch()) {
        addIf(value.is_boolean() && value != link.unstated, link.flag);
        return;
    }
    const bool isAbsent = plainText(value).empty() || (value == 0 && link.unstated.is_null());
    addIf(!isAbsent, link.flag, value);
}

void FlagList::remove(std::string_view flag) {
    for (Group& group : m_groups)
        std::erase_if(group.flags, [&](const Flag& each) { return each.name == flag; });
}

std::map<std::string, Strings> FlagList::byName() const {
    std::map<std::string, Strings> all;
    for (const Group& group : m_groups) {
        for (const Flag& flag : group.flags)
            all[flag.name] = flag.values;
    }
    return all;
}

std::string FlagList::text() const {
    std::string text;
    for (const Group& group : m_groups) {
        if (group.flags.empty())
            continue;
        text += fmt::format("{}# {}\n", text.empty() ? "" : "\n", group.heading);
        for (const Flag& flag : group.flags) {
            text += "--" + flag.name;
            for (const std::string& value : flag.values) // joined, a value cannot pass for a flag
                text += (value.starts_with('-') && flag.values.size() == 1 ? "=" : " ") + shellQuoted(value);
            text += '\n';
        }
    }
    return text;
}

const FlagLink& linkOf(std::span<const FlagLink> links, std::string_view flag) {
    const auto link = std::ranges::find(links, flag, &FlagLink::flag);
    if (link == links.end())
        throw std::logic_error(fmt::format("no key is linked to --{}", flag));
    return *link;
}

} // namespace meshplan::megatron
