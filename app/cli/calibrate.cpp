#include "app/cli/verbs.h"
#include "model/base/errors.h"
#include "model/runs/tracker.h"

namespace meshplan::cli {

void runCalibrate(const Arguments& arguments, Output& out) {
    const Site site = arguments.cluster();
    const std::string& name = site.profile.name;
    History history;
    for (const std::string& log : arguments.all("log"))
        importLog(history, site.profile, arguments.plan(site), log);
    for (const std::string& id : arguments.all("use")) {
        const Run run = history.find(id, name);
        if (!run.canCalibrate)
            throw InputError("{} measured no real training steps", run.id);
        history.change(run.id, [](Run& stored) { stored.calibrates = true; });
    }
    for (const std::string& id : arguments.all("drop")) {
        const std::vector<Run> dropped = id == "all" ? history.all() : std::vector{history.find(id, name)};
        for (const Run& run : dropped) {
            if (run.cluster == name && run.calibrates)
                history.change(run.id, [](Run& stored) { stored.calibrates = false; });
        }
    }
    out.json = {{"factors", history.timeFactors(name)}, {"runs", Json::array()}};
    for (const auto& [gpu, factor] : history.timeFactors(name))
        out.line("Step times on {}'s {} are estimated at {:.3f} times the plain figure.", name, gpu, factor);
    if (out.text.empty())
        out.line("No run calibrates {}.", name);
    for (const Run& run : history.all()) {
        if (run.cluster != name || !run.canCalibrate)
            continue;
        out.line("  {:7} {}  measured {:.3g} s, estimated {:.3g} s", run.calibrates ? "in use" : "dropped", run.id,
                 run.measuredSeconds, run.estimatedSeconds);
        out.json["runs"].push_back(runJson(run));
    }
}

} // namespace meshplan::cli
