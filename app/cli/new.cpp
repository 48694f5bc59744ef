#include "app/cli/verbs.h"
#include "model/advise/examples.h"
#include "model/base/errors.h"
#include "model/plan/planfile.h"

namespace meshplan::cli {

void runNew(const Arguments& arguments, Output& out) {
    if (arguments.has("example") && !arguments.positional.empty())
        throw InputError("start from --example or from the file '{}', not from both", arguments.positional.front());
    std::string note;
    const Site site = arguments.site();
    const Plan plan = arguments.has("example") ? changed(example(arguments.text("example")).plan(), arguments.planKeys)
                                               : arguments.plan(site, &note);
    if (!note.empty())
        out.line("# {}", replaced(replaced(note, "\n", " "), "\r", " "));
    out.text += planText(plan);
    out.json = {{"plan", statedForm(plan)}, {"note", note}};
    Output problems;
    printVerdict(check(plan, site), problems);
    out.status = problems.status;
    out.json.update(problems.json);
    if (out.status != Fine)
        fmt::print(stderr, "{}", problems.text);
}

} // namespace meshplan::cli
