#include "app/cli/verbs.h"
#include "model/runs/diagnosis.h"

namespace meshplan::cli {

void runDiagnose(const Arguments& arguments, Output& out) {
    const Diagnosis found = diagnoseFile(operand(arguments, "log"));
    const std::string advice =
        found.isEmpty() ? "The last attempt in this log shows no exception, and no failure that meshplan knows."
                        : found.advice();
    out.json = {{"cause", found.cause}, {"line", found.line}, {"node", found.node}, {"advice", advice}};
    if (!found.cause.empty())
        out.line("Cause: {}", found.cause);
    if (!found.line.empty())
        out.line("The log says: {}", found.line);
    out.line("{}", advice);
}

} // namespace meshplan::cli
