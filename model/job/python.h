#pragma once

#include "model/base/json.h"
#include "model/base/text.h"

#include <map>
#include <set>

namespace meshplan {

/// A Python literal. Text always stays text.
std::string pythonLiteral(const Json& value);

/// Writes a flat Python script, and gathers its imports at the top.
class PythonScript {
public:
    using Arguments = std::vector<std::pair<std::string, std::string>>; ///< name (or none) and code

    explicit PythonScript(std::string summary) : m_summary(std::move(summary)) {}

    /// Imports `name` from `module`, and returns it for use in code.
    std::string use(const std::string& module, const std::string& name);
    /// `import MODULE`, where that may end in "as NAME".
    void useModule(const std::string& module);

    void section(std::string_view comment);
    void line(std::string_view code);
    /// Assigns a literal.
    void set(std::string_view target, const Json& value);
    /// Writes `prefix` + function(arguments) + `suffix`, an argument to a line if that is too long.
    void call(std::string_view prefix, std::string_view function, const Arguments& arguments,
              std::string_view suffix = "");

    [[nodiscard]] std::string text() const;

private:
    std::string m_summary;
    std::set<std::string> m_modules;
    std::map<std::string, std::set<std::string>> m_names;
    std::string m_body;
};

/// `value`, or None if it is the number by which a plan turns the setting off.
Json noneIf(int value, int off);

} // namespace meshplan
