#pragma once

// Plans from what people already have: Megatron-LM's launch scripts, command lines and logs, and Bridge's
// run_config.yaml.

#include "model/base/files.h"
#include "model/plan/plan.h"

#include <map>

namespace meshplan {

/// What the user says where the file does not.
struct Supplied {
    std::map<std::string, std::string> variables; ///< of a script; 1 is its first argument
    Strings flags;                                ///< Megatron-LM's, after the file's own
    Json keys = Json::object();                   ///< a plan's
};

struct Imported {
    std::optional<Plan> plan; ///< none while the model's shape is unresolved
    Strings unsupported;      ///< would change the training, and no plan can say it
    Strings unresolved;       ///< the file does not fix it
    Strings ignored;          ///< has no effect on what is learned
    bool isLog = false;
};

/// Whether the text is something to import, as against a plan.
bool looksImportable(std::string_view text);
/// The start of a file, which holds all of a script and the argument table of a log. "-" is standard input.
std::string readForImport(const Path& path);

/// These throw an InputError if they find no training.
Imported importText(const std::string& text, const Supplied& supplied = {});
Imported importFlags(const Supplied& supplied);

} // namespace meshplan
