#include "model/runs/results.h"

#include "model/base/errors.h"
#include "model/cluster/slurm/jobfolder.h"
#include "model/estimate/wholerun.h"
#include "model/plan/planfile.h"
#include "model/site/paths.h"
#include "model/targets/target.h"

namespace meshplan {
namespace {

Plan trainingPlanOf(const Run& run) {
    const Plan plan = within("the plan of " + run.id, [&] { return run.plan(); });
    if (run.state == JobState::Imported || run.state == JobState::NotSubmitted || plan.isBenchmark())
        throw InputError("{} saved no checkpoints: only a run on your own data does", run.id);
    return plan;
}

/// With several seeds, that of the first.
std::string folderOfOneSeed(const Run& run, const Plan& plan) {
    return checkpointFolderOf(run, plan) + (plan.seeds.size() > 1 ? "/seed-" + plan.seeds.front() : "");
}

/// Asked before the queue, so that a wrong step costs no wait.
void requireCheckpoint(Cluster& cluster, const std::string& folder, const std::optional<int>& step) {
    const std::string listing = cluster.run(fmt::format(
        "cd {} 2>/dev/null && for name in iter_*/; do echo \"${{name//[^0-9]/}}\"; done; true", shellQuoted(folder)));
    std::vector<int> steps;
    for (const std::string& digits : words(listing, "\n"))
        steps.push_back(toNumber<int>(digits).value_or(0));
    if (steps.empty())
        throw ClusterError(fmt::format("There is no checkpoint to export in {}.", folder));
    if (step && !std::ranges::contains(steps, *step))
        throw ClusterError(
            fmt::format("{} has no checkpoint of step {}. It has: {}.", folder, *step, plainText(steps)));
}

/// The export alone, after the import of the weights that LoRA's adapters belong to.
Job exportJobOf(const Resolved& plan, const Profile& profile) {
    Job job = writeJob(plan, profile);
    std::erase_if(job.steps, [&](const Step& step) {
        return step.name != exportStepName && !(step.name == importStepName && plan.task == Task::Lora);
    });
    job.steps.back().phase = Step::Phase::Before; // it waits for no training
    return job;
}

} // namespace

std::vector<std::pair<std::string, std::string>> Places::labelled() const {
    std::vector<std::pair<std::string, std::string>> all{
        {"Job", job}, {"Logs", logs}, {"Checkpoints", checkpoints}, {"Export", model.empty() ? exports : model}};
    std::erase_if(all, [](const auto& place) { return place.second.empty(); });
    return all;
}

std::string pathInRun(const Run& run, const std::string& path, const char* fallback) {
    return path.starts_with('/') ? path : run.folder + "/" + (path.empty() ? fallback : path);
}

std::string checkpointFolderOf(const Run& run, const Plan& plan) {
    return pathInRun(run, plan.checkpointDir, "checkpoints");
}

Places placesOf(const Run& run) {
    if (run.folder.empty())
        return {};
    Places places{.job = run.folder, .logs = run.folder + "/runs/" + run.id};
    const std::optional<Plan> plan = run.readablePlan();
    if (!plan || plan->isBenchmark())
        return places;
    places.checkpoints = checkpointFolderOf(run, *plan);
    const Resolved resolved = resolve(*plan);
    if (resolved.exportObstacle().empty())
        places.exports = folderOfOneSeed(run, *plan) + "/export";
    const auto exports = [](const JobStatus& job) { return job.step.starts_with(exportStepName); };
    if (!run.isExport() && std::ranges::any_of(run.jobs, exports))
        places.model = places.exports + (resolved.weights.exportedAs == Export::Adapter ? "/last-adapter" : "/last");
    return places;
}

Submission submitExport(History& history, Cluster& cluster, const Run& run, const ExportRequest& request) {
    Plan plan = trainingPlanOf(run);
    plan.checkpointDir = checkpointFolderOf(run, plan);
    plan.givenExport = request.kind;
    plan.afterJobs.clear();
    Site site{cluster.profile()};
    if (request.step)
        site.profile.env.emplace_back("MESHPLAN_EXPORT_STEP", std::to_string(*request.step));
    const Resolved resolved = resolveOn(plan, site);
    if (!resolved.exportObstacle().empty())
        throw InputError("{} cannot be exported, because {}", run.id, resolved.exportObstacle());
    if (request.kind == Export::Adapter && plan.task != Task::Lora)
        throw InputError("{} trained no adapter; only LoRA does", run.id);
    requireCheckpoint(cluster, hostPath(site.profile, folderOfOneSeed(run, plan)), request.step);
    const std::vector<JobFile> files = renderJob(exportJobOf(resolved, site.profile), resolved, site);
    return recordAndSend(history, cluster, plan, files, {.jobDir = Path(run.folder).parent_path().string()}, {});
}

Json keysToFineTune(const Run& run) {
    const Plan plan = trainingPlanOf(run);
    const Places places = placesOf(run);
    const bool hasModel = places.model.ends_with("/last") && run.finished && run.state == JobState::Completed;
    // An adapter is no model to start from until it is merged, which the export does.
    if (plan.task == Task::Lora && places.exports.empty())
        throw InputError("{} trained adapters that cannot be merged, because {}", run.id,
                         resolve(plan).exportObstacle());
    Json keys = {{"task", "sft"},
                 {"release", plan.release()},
                 {"initial_checkpoint",
                  hasModel || plan.task == Task::Lora ? places.exports + "/last" : folderOfOneSeed(run, plan)}};
    for (const char* key : {"model", "target", "gpu"})
        keys[key] = planTable().get(plan, key);
    if (const Resolved resolved = resolve(plan); resolved.data.tokenizer != Resolved::Data::Tokenizer::None &&
                                                 resolved.tokenizerName() != plan.architecture().hfId)
        keys["tokenizer"] = resolved.tokenizerName();
    return keys;
}

} // namespace meshplan
