#pragma once

#include "model/base/json.h"
#include "model/base/text.h"

#include <functional>
#include <map>

namespace meshplan::nemo2 {

/// The flags of NeMo's scripts/performance/argument_parser.py, as keys of a plan and a profile.
class Flags {
public:
    /// Takes the next word of the command line if it is no flag and matches the pattern.
    using NextIf = std::function<std::optional<std::string>(std::string_view pattern)>;

    /// False if the flag is not NeMo's. Throws an InputError that says what to use if it has no counterpart.
    bool read(const std::string& flag, const NextIf& nextIf);
    void translate(Json& planKeys, Json& profileKeys) const;
    /// What these flags imply for a plan that comes from no file: their own target.
    [[nodiscard]] Json impliedKeys() const;

    /// A Markdown table of all of them.
    static std::string reference();

private:
    std::map<std::string, Json> m_values; ///< by key, or by NeMo's name where several flags decide one key
};

} // namespace meshplan::nemo2
