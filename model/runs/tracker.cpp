#include "model/runs/tracker.h"

#include "model/base/errors.h"
#include "model/cluster/slurm/submission.h"
#include "model/estimate/estimate.h"

#include "model/advise/outlook.h"
#include "model/cluster/slurm/jobfolder.h"
#include "model/cluster/slurm/probe.h"
#include "model/plan/planfile.h"
#include "model/rules/rules.h"
#include "model/runs/diagnosis.h"
#include "model/runs/progress.h"

#include <QDateTime>
#include <QLockFile>
#include <QRandomGenerator>

#include <fmt/ranges.h>

#include <fstream>

namespace meshplan {
namespace {

/// A stalled controller may still accept a job long after the submission gave up. It would be held, and is cancelled
/// when seen.
constexpr long long lateJobSeconds = 3600;

/// The log of a run whose folder is out of reach is still to be read, so the folder is waited for until the run is this
/// old.
constexpr long long lostFolderSeconds = 30LL * 24 * 3600;

/// Held while a process submits a run; it goes stale with that process.
std::unique_ptr<QLockFile> submitLock(const History& history, const std::string& id) {
    auto lock =
        std::make_unique<QLockFile>(QString::fromStdString((history.file().parent_path() / (id + ".lock")).string()));
    lock->setStaleLockTime(0);
    return lock;
}

std::string uniqueName(std::string stem) {
    std::erase_if(stem, [](char c) { return !matches({&c, 1}, "[A-Za-z0-9-]"); });
    return fmt::format("{}-{}-{:06x}", stem.empty() || stem.starts_with('-') ? "run" : stem.substr(0, 30),
                       QDateTime::currentDateTime().toString("yyyyMMdd-HHmm").toStdString(),
                       QRandomGenerator::system()->bounded(1 << 24));
}

Run newRun(const Plan& plan, const Profile& profile) {
    Run run{.id = uniqueName(plan.givenName == measuringStepName ? plan.name() : plan.model->id()),
            .created = QDateTime::currentSecsSinceEpoch(),
            .name = plan.runName(),
            .cluster = profile.name,
            .profileText = profileText(profile),
            .planText = planText(plan),
            .gpu = plan.gpu->id};
    if (const auto figures = estimate(plan, {profile})) {
        run.estimatedSeconds = figures->stepSeconds;
        run.estimatedBytes = figures->stages.front().totalBytes - figures->stages.front().part(MemoryPart::Runtime);
    }
    return run;
}

Run importedRun(const Plan& plan, const Profile& profile, std::string origin) {
    Run run = newRun(plan, profile);
    if (run.estimatedSeconds == 0)
        throw InputError("the plan's sizes define no layout, so there is no estimate to compare its step time with");
    run.state = JobState::Imported;
    run.reason = std::move(origin);
    run.watched = false;
    return run;
}

void takeMeasurements(Run& run, const Progress& progress) {
    run.measuredSeconds = progress.stepSeconds();
    run.measuredBytes = progress.peakBytes();
    run.canCalibrate = run.measuredSeconds > 0 && !progress.isStandIn() && !run.profile().standIn;
    // A profiler or an override makes the run something other than what was estimated.
    const std::optional<Plan> plan = run.readablePlan();
    run.calibrates = run.canCalibrate && (run.state == JobState::Completed || run.state == JobState::Imported) &&
                     plan && !plan->nsys && !plan->memoryProfile && plan->overrides.empty();
}

/// The GPU is the one that the profile names, or else the one that the job found.
void takeRates(Run& run, const std::string& printed) {
    run.estimatedSeconds = 0;
    const std::optional<MeasuredRates> rates = parseMeasuredRates(printed);
    if (!rates)
        return;
    const Profile profile = run.profile();
    run.measuredRates = trimmed(printed);
    run.gpu = profile.gpu.empty() ? gpuNamedIn(rates->device) : run.gpu;
    run.calibrates = run.canCalibrate = !profile.standIn && !run.gpu.empty();
}

struct Ending {
    Progress progress;
    std::string rates;
    Diagnosis diagnosis;
};

/// Runs `commands` on a job's log, which they know as $log. Nothing if there is none.
std::string pickFromLog(Cluster& cluster, const Run& run, const JobStatus* job, const std::string& commands) {
    if (job == nullptr)
        return "";
    const std::string path = shellQuoted(run.location().logOf(job->step));
    return cluster.run(fmt::format("log={}; [[ -f $log ]] || exit 0\n{}", path, commands), Transport::Seconds(150));
}

Ending readEnding(Cluster& cluster, const Run& run) {
    Ending ending;
    ending.progress.read(pickFromLog(cluster, run, run.trainingJob(),
                                     "head -c 262144 \"$log\" | grep -aE 'stand-in trainer|mem-max-reserved'\n"
                                     "tail -c 4194304 \"$log\" | grep -a 'iteration ' | tail -n 500"));
    if (run.isMeasurement())
        ending.rates =
            pickFromLog(cluster, run, run.currentJob(), R"(sed -n 's/.*meshplan: measured //p' "$log" | tail -n 1)");
    if (run.state == JobState::Completed || run.state == JobState::Cancelled)
        return ending;
    const std::string shortened = pickFromLog(cluster, run, run.currentJob(), commandsToShortenLog());
    ending.diagnosis = diagnose(shortened, run.state, run.reason);
    return ending;
}

/// The log of a run that has newly ended is read first, so that a lost link leaves all of it to the next poll.
void takeStatus(History& history, Cluster& cluster, const std::string& id, const RunStatus& status) {
    const Run before = history.find(id);
    const int seeds = before.seedCount();
    Run after = before;
    after.update(status, seeds);
    std::optional<Ending> ending;
    const bool isNews =
        after.state != before.state || after.reason != before.reason || after.finished != before.finished;
    if (after.state.isFinal() && isNews && status.outcome == Outcome::Submitted)
        ending = readEnding(cluster, after);
    history.change(id, [&](Run& stored) {
        stored.update(status, seeds);
        const long long ageSeconds = QDateTime::currentSecsSinceEpoch() - stored.created;
        if (stored.state == JobState::NotSubmitted)
            stored.watched = ageSeconds < lateJobSeconds;
        if (status.outcome == Outcome::Unreadable && ageSeconds < lostFolderSeconds && before.watched)
            stored.watched = true;
        if (ending) {
            if (stored.isMeasurement())
                takeRates(stored, ending->rates);
            else
                takeMeasurements(stored, ending->progress);
            stored.diagnosis = ending->diagnosis;
        }
    });
}

std::map<std::string, RunStatus> pollAndStore(History& history, Cluster& cluster, const std::vector<Run>& runs) {
    std::vector<RunLocation> locations;
    for (const Run& run : runs) {
        locations.push_back(run.location());
        locations.back().settle = run.state == JobState::Submitting && submitLock(history, run.id)->tryLock();
    }
    std::map<std::string, RunStatus> statuses = pollRuns(cluster, locations);
    for (const Run& run : runs)
        if (statuses.contains(run.id))
            takeStatus(history, cluster, run.id, statuses.at(run.id));
    return statuses;
}

} // namespace

std::string Submission::summary() const {
    std::vector<long long> ids;
    std::ranges::transform(run.jobs, std::back_inserter(ids), &JobStatus::id);
    constexpr size_t mostIds = 8;
    const std::string jobs = ids.size() > mostIds ? fmt::format("{} and {} more", ids.front(), ids.size() - 1)
                                                  : fmt::to_string(fmt::join(ids, ", "));
    Strings sentences{
        fmt::format("Submitted {} as job {}{}.", run.id, jobs,
                    checked.expectedStart.empty() ? "" : ", expected to start at " + checked.expectedStart),
        checked.content == FolderContent::Checkpoints ? "It continues from the last checkpoint." : "", checked.warning,
        outlook};
    sentences.append_range(checked.data);
    std::erase(sentences, "");
    return fmt::to_string(fmt::join(sentences, " "));
}

Preflight checkSubmission(Cluster& cluster, const Plan& plan, const Site& site, const SubmitOptions& options) {
    for (const Issue& issue : findIssues(plan, site))
        if (issue.severity == Severity::Error)
            throw InputError("the plan would not start: {}", issue.message);
    Preflight checked = preflight(cluster, plan, renderJob(plan, site), options.unrecorded);
    if (options.resumes && checked.content == FolderContent::Nothing)
        throw ClusterError(fmt::format("There is no checkpoint to continue from in {}. If the checkpoints have moved, "
                                       "name their folder as checkpoint_dir; to start anew, submit the plan.",
                                       plan.checkpointDir));
    if (options.resumes && checked.content == FolderContent::RecordOnly)
        checked.warning =
            fmt::format("{} holds no checkpoint, so training starts from its beginning.", plan.checkpointDir);
    return checked;
}

Submission submit(History& history, Cluster& cluster, const Plan& plan, const Site& site,
                  const SubmitOptions& options) {
    const Preflight checked = checkSubmission(cluster, plan, site, options);
    Submission submission = recordAndSend(history, cluster, plan, renderJob(plan, site), checked, options);
    if (const std::optional<Estimate> figures = estimate(plan, site))
        submission.outlook = Outlook(plan, site, *figures).describe();
    return submission;
}

Submission recordAndSend(History& history, Cluster& cluster, const Plan& plan, const std::vector<JobFile>& files,
                         const Preflight& checked, const SubmitOptions& options) {
    Run run = newRun(plan, cluster.profile());
    run.folder = (Path(checked.jobDir) / run.id).string();
    run.trial = options.trial;
    const auto lock = submitLock(history, run.id);
    lock->tryLock();
    history.add(run);

    RunStatus status;
    try {
        status = sendJob(cluster, files, run.folder, run.id, options.unrecorded);
    } catch (const ClusterError& error) {
        throw ClusterError(
            fmt::format("{}\nThe run {} may have been queued. Do not submit it again: the list of runs will say.",
                        error.what(), run.id));
    }
    run = history.change(run.id, [&](Run& stored) { stored.update(status, 1); });
    if (status.outcome != Outcome::Submitted)
        throw ClusterError(run.reason);
    return {run, checked};
}

Json trialChanges(const Plan& plan, int steps) {
    Json brief = Json::object();
    for (const Field& field : planTable().fields())
        if (field.traits.isLeftOutOfTrials && field.key != "packed_sequences" &&
            (plan.task == Task::Pretrain || (field.key != "initial_checkpoint" && field.key != "tokenizer")))
            brief[std::string(field.key)] = nullptr;
    brief.update({{"steps", steps},
                  {"name", nullptr},
                  {"nsys", false},
                  {"memory_profile", false},
                  {"wandb_project", nullptr},
                  {"wandb_name", nullptr}});
    return brief;
}

std::vector<Submission> submitTrial(History& history, Cluster& cluster, const std::vector<Plan>& plans,
                                    const Site& site, int steps) {
    const SubmitOptions options{.trial = uniqueName("trial")};
    std::vector<Submission> submissions;
    for (const Plan& plan : plans) {
        try {
            submissions.push_back(submit(history, cluster, changed(plan, trialChanges(plan, steps)), site, options));
        } catch (const Failure& error) {
            if (submissions.empty())
                throw;
            std::string message =
                fmt::format("{}\nThe trial stopped after {} of its {} runs. These stay queued:", error.what(),
                            submissions.size(), plans.size());
            for (const Submission& submission : submissions)
                message += "\n" + submission.summary();
            throw ClusterError(message);
        }
    }
    return submissions;
}

void refresh(History& history, Cluster& cluster, const std::vector<Run>& runs) {
    pollAndStore(history, cluster, runs);
}

Cancellation cancel(History& history, Cluster& cluster, const Run& run) {
    if (run.state == JobState::Imported)
        return {run};
    const RunStatus status = pollAndStore(history, cluster, {run})[run.id];
    if (history.find(run.id).state == JobState::Submitting)
        throw ClusterError("another meshplan is still submitting this run; try again in a moment");
    const std::vector<long long> ids = cancelJobs(cluster, status.jobs);
    if (ids.empty())
        return {history.find(run.id)};
    // Slurm soon forgets a job that never ran, so what was cancelled is noted here.
    const Run cancelled = history.change(run.id, [&](Run& stored) {
        for (JobStatus& job : stored.jobs)
            if (std::ranges::contains(ids, job.id))
                job.state = JobState::Cancelled;
    });
    refresh(history, cluster, {cancelled});
    return {history.find(run.id), ids};
}

Run importLog(History& history, const Profile& profile, const Plan& plan, const Path& log) {
    std::ifstream file(log, std::ios::binary);
    if (!file)
        throw InputError("cannot read {}", log.string());
    Progress progress;
    for (std::string piece(1 << 20, '\0'); file.read(piece.data(), std::ssize(piece)).gcount() > 0;)
        progress.read(std::string_view(piece).substr(0, file.gcount()));
    progress.read("\n");
    Run run = importedRun(plan, profile, log.filename().string());
    takeMeasurements(run, progress);
    if (!run.canCalibrate)
        throw InputError("{} {}", log.string(),
                         run.measuredSeconds > 0
                             ? "is from, or for, the stand-in trainer, which measures nothing"
                             : "holds fewer than five step times of a trainer that meshplan knows, as UTF-8 text");
    history.add(run);
    return run;
}

Run recordStepTime(History& history, const Profile& profile, const Plan& plan, double stepSeconds) {
    constexpr double mostTimesSlower = 50;
    Run run = importedRun(plan, profile, "a stated step time");
    if (profile.standIn)
        throw InputError("{} has the stand-in trainer, so nothing calibrates it", profile.name);
    if (throughput(plan, {profile}, stepSeconds).mfu > 1)
        throw InputError(
            "a step of {} s would take more than the peak of {} {}; check the plan's global_batch and seq_len",
            stepSeconds, plan.gpus(), plan.gpu->name);
    if (stepSeconds > mostTimesSlower * run.estimatedSeconds)
        throw InputError("a step of {} s is {:.0f} times the estimate of {:.3g} s; Megatron logs milliseconds, but "
                         "this takes seconds",
                         stepSeconds, stepSeconds / run.estimatedSeconds, run.estimatedSeconds);
    run.measuredSeconds = stepSeconds;
    run.calibrates = run.canCalibrate = true;
    history.add(run);
    return run;
}

} // namespace meshplan
