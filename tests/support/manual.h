#pragma once

#include "tests/support/harness.h"

namespace meshplan::test {

/// Runs the `sh` blocks of a page of docs/ in order, after writing each `yaml` block whose first line is "# NAME.yaml".
inline Ran runExamples(const std::string& page, const Path& folder) {
    std::string script = "set -e -o pipefail\n";
    const Strings pieces = split(replaced(readText(sourcePath("docs/" + page + ".md")), "```", "\1"), '\1');
    for (size_t i = 1; i < pieces.size(); i += 2) {
        const Strings lines = split(pieces[i], '\n');
        const std::string body = pieces[i].substr(lines[0].size() + 1);
        if (lines[0] == "sh")
            script += body;
        else if (lines[0] == "yaml" && matches(lines[1], R"(\A# [\w-]+\.yaml\z)"))
            writeFile(folder / lines[1].substr(2), body);
    }
    return shell(script, folder);
}

} // namespace meshplan::test
