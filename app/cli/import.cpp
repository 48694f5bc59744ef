#include "model/import/import.h"

#include "app/cli/verbs.h"
#include "model/base/errors.h"
#include "model/plan/planfile.h"
#include "model/runs/tracker.h"

namespace meshplan::cli {
namespace {

void printList(Output& out, std::string_view heading, const Strings& entries) {
    if (entries.empty())
        return;
    out.line("# {}", heading);
    for (const std::string& entry : entries)
        out.line("#   {}", fmt::join(words(entry, "\r\n"), " "));
}

void calibrate(const Imported& imported, const std::string& file, const Arguments& arguments, Output& out) {
    if (!imported.isLog || !imported.plan || file == "-")
        throw InputError("only a file with a Megatron-LM log has step times to calibrate with, so leave --cluster out");
    if (!arguments.planKeys.contains("gpu"))
        throw InputError("a log does not say which GPU it ran on; name it with --gpu");
    if (!imported.unsupported.empty())
        throw InputError("this log cannot calibrate, since its job differs from the plan: {}",
                         imported.unsupported.front());
    History history;
    const Run run = importLog(history, arguments.cluster().profile, *imported.plan, file);
    out.line("# Its steps took {:.3g} s, against an estimate of {:.3g} s. That now calibrates the cluster, as run {}.",
             run.measuredSeconds, run.estimatedSeconds, run.id);
    out.json["run"] = runJson(run);
}

} // namespace

void runImport(const Arguments& arguments, Output& out) {
    Supplied supplied{.flags = arguments.megatronFlags, .keys = arguments.planKeys};
    for (const std::string& assignment : arguments.all("var")) {
        const size_t equals = assignment.find('=');
        if (equals == std::string::npos || !matches(assignment.substr(0, equals), R"(\A\w+\z)"))
            throw InputError("--var takes NAME=VALUE, or 1=VALUE for the script's first argument");
        supplied.variables[assignment.substr(0, equals)] = assignment.substr(equals + 1);
    }
    const std::string& file = operand(arguments, "a script or a log");
    const std::string text = readForImport(file);
    const Imported imported = within(file == "-" ? "standard input" : file, [&] { return importText(text, supplied); });
    printList(out,
              "Unsupported. These would change the training, and the plan does not have them:", imported.unsupported);
    printList(out, "Unresolved. Supply these with --var NAME=VALUE, a plan's key or a Megatron-LM flag:",
              imported.unresolved);
    printList(out, "Ignored. These do not change what is learned:", imported.ignored);
    out.json = {{"unsupported", imported.unsupported},
                {"unresolved", imported.unresolved},
                {"ignored", imported.ignored},
                {"plan", imported.plan ? statedForm(*imported.plan) : Json()}};
    if (arguments.has("cluster"))
        calibrate(imported, file, arguments, out);
    else if (imported.isLog)
        out.line("# With --cluster NAME, this log's step times calibrate that cluster's estimates.");
    if (imported.plan)
        out.text += planText(*imported.plan);
    else
        out.status = BadPlan;
}

} // namespace meshplan::cli
