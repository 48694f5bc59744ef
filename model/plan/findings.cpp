#include "model/plan/findings.h"

#include "model/plan/fields.h"

namespace meshplan {

void Findings::add(Severity severity, const char* rule, Keys fields, fmt::string_view message, fmt::format_args args) {
    if (severity == Severity::Error)
        ++m_errors;
    if (m_issues == nullptr)
        return;
    Issue issue{.rule = rule, .severity = severity, .message = fmt::vformat(message, args)};
    for (const char* key : fields)
        issue.fields.push_back(planTable().at(key).key); // so that a misspelt key fails its rule's test
    m_issues->push_back(std::move(issue));
}

std::string WhoCan::text() const {
    for (const Target& target : targets()) {
        if (target.releases.back().can.*capability)
            return fmt::format("; {} can", target.name);
    }
    return "";
}

} // namespace meshplan
