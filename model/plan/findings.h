#pragma once

#include "model/base/json.h"
#include "model/catalog/capabilities.h"

#include <fmt/format.h>

namespace meshplan {

enum class Severity : std::uint8_t { Error, Warning, Note };

inline constexpr std::array<std::string_view, 3> severityNames{"error", "warning", "info"};

struct Fix {
    /// The window also offers fixes that are no list of changes.
    enum class Action : std::uint8_t { SetKeys, Recommend, NameModel };

    std::string label;
    Json set; ///< plan keys; null removes one
    Action action = Action::SetKeys;
};

struct Issue {
    std::string_view rule;
    Severity severity = Severity::Error;
    std::vector<std::string_view> fields; ///< those most worth changing come first
    std::string message;
    std::vector<Fix> fixes;
};

/// What the rules report to. Without a list it only counts errors and builds no text, which is what a search needs.
class Findings {
public:
    using Keys = std::initializer_list<const char*>;
    template <typename... Args>
    using Message = fmt::format_string<const Args&...>;

    explicit Findings(std::vector<Issue>* issues = nullptr) : m_issues(issues) {}

    [[nodiscard]] int errors() const { return m_errors; }
    [[nodiscard]] bool wantsAdvice() const { return m_issues != nullptr; }

    /// Returns `found`, so that a rule can skip what would only follow from it.
    template <typename... Args>
    bool errorIf(bool found, const char* rule, Keys fields, Message<Args...> message, const Args&... args) {
        if (found) [[unlikely]]
            add(Severity::Error, rule, fields, message, fmt::make_format_args(args...));
        return found;
    }

    template <typename... Args>
    bool warnIf(bool found, const char* rule, Keys fields, Message<Args...> message, const Args&... args) {
        if (found) [[unlikely]]
            add(Severity::Warning, rule, fields, message, fmt::make_format_args(args...));
        return found;
    }

    template <typename... Args>
    void noteIf(bool found, const char* rule, Message<Args...> message, const Args&... args) {
        if (found && wantsAdvice())
            add(Severity::Note, rule, {}, message, fmt::make_format_args(args...));
    }

private:
    void add(Severity severity, const char* rule, Keys fields, fmt::string_view message, fmt::format_args args);

    std::vector<Issue>* m_issues;
    int m_errors = 0;
};

/// In a message: "; Megatron-Bridge can", or nothing if no target can. Only a rule that fires pays for the look.
struct WhoCan {
    bool Capabilities::* capability;

    [[nodiscard]] std::string text() const;
};

} // namespace meshplan

template <>
struct fmt::formatter<meshplan::WhoCan> : fmt::formatter<std::string_view> {
    auto format(const meshplan::WhoCan& hint, format_context& context) const {
        return formatter<std::string_view>::format(hint.text(), context);
    }
};
