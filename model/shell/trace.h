#pragma once

#include "model/shell/expander.h"

namespace meshplan::shell {

/// What a script would do.
struct Trace {
    std::vector<Strings> commands; ///< each as its words, which may hold unknowns
    Strings sourcedFiles;          ///< which are not read
};

/// Follows a script's variables and branches, and runs nothing. Where the script does not fix a condition, both ways
/// are followed, and what differs between them becomes unknown. Throws an InputError.
Trace trace(const std::string& script, Variables variables);

} // namespace meshplan::shell
