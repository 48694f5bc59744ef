#include "app/cli/verbs.h"
#include "model/advise/examples.h"
#include "model/advise/recommend.h"
#include "model/base/errors.h"
#include "model/plan/planfile.h"
#include "model/runs/results.h"

namespace meshplan::cli {

namespace {

Plan planToPrint(const Arguments& arguments, const Site& site, std::string& note) {
    for (const char* option : {"example", "from-run"}) {
        if (arguments.has(option) && !arguments.positional.empty())
            throw InputError("start from --{} or from the file '{}', not from both", option,
                             arguments.positional.front());
    }
    if (arguments.has("example"))
        return changed(example(arguments.text("example")).plan(), arguments.planKeys);
    if (!arguments.has("from-run"))
        return arguments.plan(site, &note);
    Json keys = keysToFineTune(History().find(arguments.text("from-run")));
    if (arguments.planKeys.contains("target"))
        keys.erase("release");
    keys.update(arguments.planKeys);
    Recommendation recommended = recommend(keys, site);
    note = recommended.note +
           (recommended.plan.isBenchmark() ? " Name your examples as data, or this is only a benchmark." : "");
    return std::move(recommended.plan);
}

} // namespace

void runNew(const Arguments& arguments, Output& out) {
    std::string note;
    const Site site = arguments.site();
    const Plan plan = planToPrint(arguments, site, note);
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
