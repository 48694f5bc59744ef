#pragma once

#include "model/base/json.h"
#include "model/site/site.h"

namespace meshplan::cli {

/// An option of one verb, as against a key of the plan or the profile.
struct Option {
    std::string_view name;
    std::string_view value; ///< what the help calls its value; empty for a switch
    std::string_view help;
    bool repeats = false;
    std::string_view needs;    ///< an option without which it has no effect
    std::string_view excludes; ///< an option beside which it has none
};

/// A command line after its verb.
class Arguments {
public:
    /// Throws an InputError for a flag that is unknown or lacks its value. requireAllUsed() checks the rest.
    Arguments(const Strings& words, std::span<const Option> options, bool takesKeys);

    Strings positional;
    Json planKeys = Json::object();
    Json profileKeys = Json::object();
    Strings megatronFlags; ///< with their values

    [[nodiscard]] bool has(const std::string& option) const { return m_options.contains(option); }
    [[nodiscard]] Strings all(const std::string& option) const;
    [[nodiscard]] std::string text(const std::string& option) const;
    [[nodiscard]] int number(const std::string& option, int fallback, int high) const;

    /// The file with the flags on top; without a file, the recommended plan with the flags on top.
    [[nodiscard]] Plan plan(const Site& site, std::string* note = nullptr) const;
    /// The profile of --cluster as its file has it, or the default one.
    [[nodiscard]] Profile namedProfile() const;
    /// A cluster's profile with the flags on top, and with what its runs have taught.
    [[nodiscard]] Site siteOn(Profile profile) const;
    /// The profile of --cluster, or the default one, with the flags on top.
    [[nodiscard]] Site site() const;
    /// The same, for a verb that must reach a cluster.
    [[nodiscard]] Site cluster() const;

private:
    class Reader;

    /// False if neither a plan nor a profile has the key.
    bool readKey(const std::string& key, Reader& reader);
    /// False if Megatron-LM has no such flag.
    bool readMegatronFlag(const std::string& name, Reader& reader);
    [[nodiscard]] Plan planOfMegatronFlags() const;
    [[nodiscard]] Profile withFlags(Profile profile) const;

    std::multimap<std::string, std::string> m_options;
    Json m_impliedKeys;
};

} // namespace meshplan::cli
