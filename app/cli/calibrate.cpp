#include "app/cli/verbs.h"
#include "model/base/errors.h"
#include "model/runs/lessons.h"
#include "model/runs/tracker.h"

#include <cmath>

namespace meshplan::cli {
namespace {

double stepSecondsOf(const Arguments& arguments) {
    const std::optional<double> seconds = toNumber<double>(arguments.text("step-seconds"));
    if (!seconds || !std::isfinite(*seconds) || *seconds <= 0)
        throw InputError("--step-seconds takes a number of seconds above 0, such as 4.25, not '{}'",
                         arguments.text("step-seconds"));
    return *seconds;
}

void changeRuns(const Arguments& arguments, const Site& site, History& history) {
    const std::string& name = site.profile.name;
    for (const std::string& log : arguments.all("log"))
        importLog(history, site.profile, arguments.plan(site), log);
    if (arguments.has("step-seconds"))
        recordStepTime(history, site.profile, arguments.plan(site), stepSecondsOf(arguments));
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
}

void printCalibration(const std::string& gpu, const Calibration& calibration, const Site& site, Output& out) {
    if (calibration.measured) {
        for (const std::string& line : describeMeasuredRates(*calibration.measured))
            out.line("{}", line);
    }
    if (calibration.runs == 0)
        return;
    out.json["factors"][gpu] = calibration.typicalFactor;
    out.line("With {} on {}'s {}, plans like those are estimated at {:.3f} times the plain figure.",
             counted(calibration.runs, "run"), site.profile.name, gpu, calibration.typicalFactor);
    for (size_t lag = 0; lag < lagCount; ++lag) {
        out.json["slowdowns"][gpu][std::string(lagNames[lag])] = calibration.slowdowns[lag];
        out.line("  {:5.2f} x  {}", calibration.slowdowns[lag], lagLabels[lag]);
    }
}

} // namespace

void runCalibrate(const Arguments& arguments, Output& out) {
    Site site = arguments.cluster();
    const std::string& name = site.profile.name;
    History history;
    changeRuns(arguments, site, history);
    site.calibrations = calibrationsOf(history, site.profile);
    out.json = {{"factors", Json::object()}, {"slowdowns", Json::object()}, {"runs", Json::array()}};
    for (const auto& [gpu, calibration] : site.calibrations)
        printCalibration(gpu, calibration, site, out);
    if (out.text.empty())
        out.line("No run calibrates {}.", name);
    for (const Run& run : history.all()) {
        if (run.cluster != name || !run.canCalibrate)
            continue;
        const std::string times =
            fmt::format("measured {:.3g} s, estimated {:.3g} s", run.measuredSeconds, run.estimatedSeconds);
        out.line("  {:7} {}  {}", run.calibrates ? "in use" : "dropped", run.id,
                 run.isMeasurement() ? "the job of 'measure'" : times);
        out.json["runs"].push_back(runJson(run));
    }
}

} // namespace meshplan::cli
