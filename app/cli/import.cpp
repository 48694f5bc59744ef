#include "model/import/import.h"

#include "app/cli/verbs.h"
#include "model/base/errors.h"
#include "model/plan/planfile.h"

namespace meshplan::cli {
namespace {

void printList(Output& out, std::string_view heading, const Strings& entries) {
    if (entries.empty())
        return;
    out.line("# {}", heading);
    for (const std::string& entry : entries)
        out.line("#   {}", fmt::join(words(entry, "\r\n"), " "));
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
    if (imported.isLog && imported.plan)
        out.line("# To calibrate with this log's step times: meshplan-cli calibrate PLAN --cluster NAME --log LOG");
    out.json = {{"unsupported", imported.unsupported},
                {"unresolved", imported.unresolved},
                {"ignored", imported.ignored},
                {"plan", imported.plan ? statedForm(*imported.plan) : Json()}};
    if (imported.plan)
        out.text += planText(*imported.plan);
    else
        out.status = BadPlan;
}

} // namespace meshplan::cli
