#include "model/runs/resume.h"

#include "model/base/errors.h"
#include "model/job/checkpointformat.h"
#include "model/job/trainingrecord.h"
#include "model/plan/planfile.h"
#include "model/runs/failurefixes.h"
#include "model/runs/results.h"

#include <fmt/ranges.h>

namespace meshplan {
namespace {

/// A run that failed before its first steps has nothing that a fix would have to load, unless it continued another.
bool mayHaveSaved(const Run& run, const Plan& plan) {
    const auto trained = [](const JobStatus& job) { return job.trains() && job.state == JobState::Completed; };
    return run.measuredSeconds > 0 || std::ranges::any_of(run.jobs, trained) ||
           !plan.checkpointDir.starts_with(run.folder);
}

/// The run itself, or a later one on its checkpoints, may have done all that `next` asks for.
void requireStepsLeft(const History& history, const Run& run, const Plan& next) {
    for (const Run& other : history.all()) {
        if (!other.finished || other.cluster != run.cluster || other.created < run.created)
            continue;
        const std::optional<Plan> done = other.readablePlan();
        if (!done || done->isBenchmark() || checkpointFolderOf(other, *done) != next.checkpointDir ||
            !trainingDifferences(*done, next).empty())
            continue;
        if (next.targetLoss != done->targetLoss || next.countsSteps() != done->countsSteps())
            continue;
        if (done->countsSteps() && next.epochs <= done->epochs)
            throw InputError("{} finished this training; to train on, give more than its {} epochs", other.id,
                             done->epochs.value_or(0));
        if (!done->countsSteps() && next.steps() <= done->steps())
            throw InputError("{} finished this training; to train on, give more than its {} steps", other.id,
                             done->steps());
    }
}

} // namespace

Json continuationOf(const Run& run, const Plan& plan) {
    Json changes = Json::object();
    if (plan.isBenchmark())
        return changes;
    changes["checkpoint_dir"] = checkpointFolderOf(run, plan);
    if (plan.task == Task::Pretrain)
        changes["index_dir"] = pathInRun(run, plan.indexDir, "index");
    if (!plan.givenGlobalBatch) // it would follow the layout
        changes["global_batch"] = plan.globalBatch();
    if (!plan.afterJobs.empty()) // Slurm may have forgotten them
        changes["after_jobs"] = nullptr;
    return changes;
}

bool isResumable(const Run& run) {
    if (!run.state.isFinal() || run.finished || run.isExport())
        return false;
    const std::optional<Plan> plan = run.readablePlan();
    return plan && !plan->isBenchmark();
}

Plan planToResume(History& history, Cluster& cluster, const Run& run, const Json& changes) {
    if (run.state == JobState::Imported)
        throw InputError("{} is an imported log, which has no checkpoints to continue from", run.id);
    if (run.isExport())
        throw InputError("{} only exported a checkpoint; resume the run that trained it", run.id);
    const Plan earlier = within("the plan of " + run.id, [&] { return run.plan(); });
    if (earlier.isBenchmark())
        throw InputError("{} is a benchmark, which saves no checkpoints; submit its plan again", run.id);
    Plan next = changed(changed(earlier, continuationOf(run, earlier)), changes);
    if (next.checkpointDir.empty())
        throw InputError("a run cannot be resumed without its checkpoint_dir; to start anew, submit the plan");
    if (const Strings keys = trainingDifferences(earlier, next); !keys.empty())
        throw InputError("a resumed run trains the same thing, but this changes {}. To start a new training from one "
                         "of its checkpoints, submit a plan with another checkpoint_dir and an initial_checkpoint",
                         fmt::join(keys, ", "));

    std::vector<Run> polled{run};
    for (const Run& other : history.watched())
        if (other.id != run.id && other.cluster == run.cluster && other.profileText == run.profileText)
            polled.push_back(other);
    refresh(history, cluster, polled);
    if (const Run now = history.find(run.id); !now.isOver())
        throw InputError("{} is still {}; wait for it to end, or cancel it", run.id, now.state.word());
    requireStepsLeft(history, run, next);
    return next;
}

Profile profileToResume(const Run& run) {
    Profile profile = run.profile();
    const Profile today = profileFor(run);
    for (const Field& field : profileTable().fields())
        if (isLoginField(field) && field.key != "setup") // those lines run in the job too
            profileTable().set(profile, field.key, field.get(&today));
    return profile;
}

Strings nodesToExclude(const Run& run, const Profile& profile) {
    Strings nodes = profile.excludeNodes;
    Strings more = run.profile().excludeNodes;
    more.push_back(run.diagnosis.node);
    for (const std::string& node : more)
        if (!node.empty() && !std::ranges::contains(nodes, node))
            nodes.push_back(node);
    return nodes;
}

Issue failureOf(const Run& run) {
    Issue issue{.rule = "diagnosis", .message = run.diagnosis.advice()};
    if (isResumable(run))
        issue.message += " Resume the run to continue from its last checkpoint.";
    return issue;
}

std::vector<Fix> fixesForRun(const Run& run, const std::stop_token& stop) {
    const std::optional<Plan> ran = run.readablePlan();
    if (!ran)
        return {};
    const Json continuation = continuationOf(run, *ran);
    const Plan plan = changed(*ran, continuation);
    std::vector<Fix> fixes;
    for (Fix& fix : fixesForFailure(run.diagnosis.cause, plan, {run.profile()}, stop)) {
        const Plan next = changed(plan, fix.set);
        if (!plan.isBenchmark() && !trainingDifferences(plan, next).empty())
            continue;
        if (!plan.isBenchmark() && mayHaveSaved(run, plan) && !canLoadCheckpoints(resolve(plan), resolve(next)))
            continue;
        Json set = continuation;
        set.update(fix.set);
        fixes.push_back({std::move(fix.label), std::move(set)});
    }
    return fixes;
}

} // namespace meshplan
