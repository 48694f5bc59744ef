#pragma once

#include "model/import/import.h"

namespace meshplan {

/// One start of a training, as a script or a log gives it. Its texts may hold the shell's unknowns.
struct Launch {
    Strings words;       ///< Megatron-LM's flags and their values
    std::string program; ///< empty if the file names none
    std::string gpus;    ///< likewise
    std::string gpusPerNode;
    std::string gpuHint; ///< text in which the GPU's name may stand
    Strings doubts;      ///< why this may not be the launch that the user means
    Strings sourcedFiles;
};

Launch launchInScript(const std::string& script, const Supplied& supplied);

/// Megatron-LM's arguments by their names in a log, with their values as Python prints them.
using ArgumentTable = std::map<std::string, std::string>;
/// The flags that give those of them that are not at their defaults.
Strings flagsOfTable(ArgumentTable table);

bool hasArgumentTable(std::string_view text);
Launch launchInLog(std::string_view log);

} // namespace meshplan
