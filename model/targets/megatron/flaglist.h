#pragma once

#include "model/base/text.h"
#include "model/targets/megatron/links.h"

#include <map>

namespace meshplan::megatron {

/// The flags of one job, in groups.
class FlagList {
public:
    void group(std::string_view heading) { m_groups.push_back({std::string(heading)}); }
    /// A list gives several values, and null none.
    void add(std::string_view flag, const Json& value = {});
    void addIf(bool isWanted, std::string_view flag, const Json& value = {});
    /// Says that the link's key has this value. Nothing says an absent one.
    void state(const FlagLink& link, const Json& value);
    void remove(std::string_view flag);

    /// Sets an attribute that Megatron-Core has, but that has no flag.
    void setWithoutFlag(const std::string& attribute, const Json& value) { m_withoutFlag[attribute] = value; }
    [[nodiscard]] const Json& withoutFlag() const { return m_withoutFlag; }

    [[nodiscard]] std::map<std::string, Strings> byName() const;
    /// One to a line, quoted for a shell.
    [[nodiscard]] std::string text() const;

private:
    struct Flag {
        std::string name;
        Strings values;
    };
    struct Group {
        std::string heading;
        std::vector<Flag> flags;
    };

    std::vector<Group> m_groups;
    Json m_withoutFlag = Json::object();
};

const FlagLink& linkOf(std::span<const FlagLink> links, std::string_view flag);

} // namespace meshplan::megatron
