#include "app/cli/verbs.h"
#include "model/base/errors.h"
#include "model/cluster/slurm/jobfolder.h"
#include "model/job/export.h"

namespace meshplan::cli {

void runRender(const Arguments& arguments, Output& out) {
    if (arguments.text("out").empty())
        throw InputError("render needs --out DIR");
    const Site site = arguments.site();
    const Plan plan = arguments.plan(site);
    const Verdict verdict = check(plan, site);
    out.json["files"] = Json::array();
    printVerdict(verdict, out);
    if (!verdict.valid)
        return;
    const std::vector<JobFile> files = renderJob(plan, site);
    const Strings notes =
        exportJob(files, arguments.text("out"), arguments.positional.empty() ? "" : arguments.positional.front());
    out.json["notes"] = notes;
    out.json["dir"] = arguments.text("out");
    for (const JobFile& file : files) {
        out.json["files"].push_back(file.name);
        out.line("{}", (Path(arguments.text("out")) / file.name).string());
    }
    for (const std::string& note : notes)
        out.line("{}", note);
}

} // namespace meshplan::cli
