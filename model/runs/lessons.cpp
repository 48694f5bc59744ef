#include "model/runs/lessons.h"

#include "model/estimate/calibrate.h"

namespace meshplan {

std::map<std::string, Calibration> calibrationsOf(const History& history, const Profile& profile) {
    constexpr size_t mostRuns = 30;
    struct Evidence {
        std::optional<MeasuredRates> measured;
        std::vector<TimedPlan> runs;
    };
    std::map<std::string, Evidence> byGpu;
    for (const Run& run : history.calibrating(profile.name)) {
        Evidence& evidence = byGpu[run.gpu];
        if (!evidence.measured)
            evidence.measured = parseMeasuredRates(run.measuredRates);
        if (run.measuredSeconds <= 0 || evidence.runs.size() == mostRuns)
            continue;
        if (std::optional<Plan> plan = run.readablePlan())
            evidence.runs.push_back({std::move(*plan), run.measuredSeconds});
    }
    std::map<std::string, Calibration> calibrations;
    for (const auto& [gpu, evidence] : byGpu)
        calibrations[gpu] = calibrate(evidence.runs, profile, evidence.measured);
    return calibrations;
}

Site calibratedSite(Profile profile) {
    Site site{std::move(profile)};
    std::error_code ignored;
    if (!site.profile.standIn && std::filesystem::exists(History::defaultPath(), ignored))
        site.calibrations = calibrationsOf(History(), site.profile);
    return site;
}

} // namespace meshplan
