#include "model/runs/tracker.h"

#include "model/base/errors.h"
#include "model/cluster/submission.h"
#include "model/estimate/estimate.h"
#include "model/job/megatron.h"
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

/// A stalled controller may still accept a job long after sbatch gave up. It would be held, and is cancelled when seen.
constexpr long long lateJobSeconds = 3600;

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
    Run run{.id = uniqueName(plan.model->id()),
            .created = QDateTime::currentSecsSinceEpoch(),
            .name = runName(plan),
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

void takeMeasurements(Run& run, const Progress& progress, const Plan& plan) {
    run.measuredSeconds = progress.stepSeconds();
    run.measuredBytes = progress.peakBytes();
    run.canCalibrate = run.measuredSeconds > 0 && !progress.isStandIn() && !run.profile().standIn;
    // A profiler or an override makes the run something other than what was estimated.
    run.calibrates = run.canCalibrate && (run.state == "COMPLETED" || run.state == Run::imported) && !plan.nsys &&
                     !plan.memoryProfile && plan.overrides.empty();
}

void readEnding(History& history, Cluster& cluster, const Run& run) {
    const JobStatus* job = run.currentJob();
    const bool failed = run.state != "COMPLETED" && run.state != "CANCELLED";
    // The first line of each kind of failure, wherever in the log it is; then the first and last steps.
    const std::string search = failed
                                   ? fmt::format("LC_ALL=C timeout 60 grep -aE -- {} \"$log\" | cut -c1-1000 | awk '{{ "
                                                 "key = $0; gsub(/[0-9]/, \"\", key) }} !seen[key]++' | head -n 200",
                                                 shellQuoted(failurePattern()))
                                   : "";
    const std::string text =
        job == nullptr ? ""
                       : cluster.run(fmt::format("log={}; [[ -f $log ]] || exit 0\n{}\necho '<steps>'\nhead -c 262144 "
                                                 "\"$log\" | grep -aE 'stand-in trainer|mem-max-reserved'\n"
                                                 "tail -c 4194304 \"$log\" | grep -a 'iteration ' | tail -n 500",
                                                 shellQuoted(run.location().logOf(job->step)), search),
                                     Transport::Seconds(150));
    Progress progress;
    progress.read(text.substr(std::min(text.find("<steps>"), text.size())));
    history.change(run.id, [&](Run& stored) {
        if (std::exchange(stored.watched, false))
            takeMeasurements(stored, progress, stored.plan());
        stored.diagnosis = failed ? diagnose(text.substr(0, text.find("<steps>")), stored.state, stored.reason) : "";
    });
}

} // namespace

std::string Submission::summary() const {
    std::vector<long long> ids;
    std::ranges::transform(run.jobs, std::back_inserter(ids), &JobStatus::id);
    return fmt::format("Submitted {} as job {}{}. {}", run.id, fmt::join(ids, ", "),
                       checked.expectedStart.empty() ? "" : ", expected to start at " + checked.expectedStart,
                       checked.warning);
}

Submission submit(History& history, Cluster& cluster, const Plan& plan, const Site& site, const std::string& trial) {
    if (countErrors(plan, site) > 0)
        throw InputError("the plan would not start: {}", findIssues(plan, site).front().message);
    const std::vector<JobFile> files = renderJob(plan, site);
    const Preflight checked = preflight(cluster, plan, files);
    Run run = newRun(plan, cluster.profile());
    run.folder = (Path(checked.jobDir) / run.id).string();
    run.trial = trial;
    const auto lock = submitLock(history, run.id);
    lock->tryLock();
    history.add(run);

    Reply reply;
    try {
        reply = sendJob(cluster, files, run.folder, run.id);
    } catch (const ClusterError& error) {
        throw ClusterError(
            fmt::format("{}\nThe run {} may have been queued. Do not submit it again: the list of runs will say.",
                        error.what(), run.id));
    }
    RunStatus status{.outcome = reply.status == 0 ? "submitted" : "abandoned", .message = reply.errors};
    for (const std::string& line : words(reply.output, "\n"))
        if (const Strings cells = words(line, " "); cells.size() == 2)
            status.jobs.push_back({.step = cells[0], .id = toNumber<long long>(cells[1]).value_or(0)});
    run = history.change(run.id, [&](Run& stored) { stored.update(status, 1); });
    if (reply.status != 0)
        throw ClusterError(run.reason);
    return {run, checked};
}

std::vector<Submission> submitTrial(History& history, Cluster& cluster, const std::vector<Plan>& plans,
                                    const Site& site) {
    const std::string trial = uniqueName("trial");
    std::vector<Submission> submissions;
    for (const Plan& plan : plans) {
        Json brief = Json::object();
        for (const Field& field : planTable().fields())
            if (contains("Data,Training,Checkpoints and chains", field.group) && field.key != "packed_sequences" &&
                (plan.task == Task::Pretrain || (field.key != "initial_checkpoint" && field.key != "tokenizer")))
                brief[std::string(field.key)] = nullptr;
        brief.update({{"steps", 20},
                      {"name", nullptr},
                      {"nsys", false},
                      {"memory_profile", false},
                      {"wandb_project", nullptr},
                      {"wandb_name", nullptr}});
        submissions.push_back(submit(history, cluster, changed(plan, brief), site, trial));
    }
    return submissions;
}

void refresh(History& history, Cluster& cluster, const std::vector<Run>& runs) {
    std::vector<RunLocation> locations;
    for (const Run& run : runs) {
        locations.push_back(run.location());
        locations.back().settle = run.state == Run::submitting && submitLock(history, run.id)->tryLock();
    }
    for (const auto& [id, status] : pollRuns(cluster, locations)) {
        const auto before = std::ranges::find(runs, id, &Run::id);
        if (before == runs.end() || (status.outcome.empty() && before->state == Run::submitting))
            continue;
        const Run run = history.change(id, [&, &news = status](Run& stored) {
            if (stored.watched || !stored.isOver())
                stored.update(news, std::max<int>(1, int(stored.plan().seeds.size())));
            if (stored.state == Run::notSubmitted)
                stored.watched = QDateTime::currentSecsSinceEpoch() < stored.created + lateJobSeconds;
        });
        if (run.watched && isFinalState(run.state))
            readEnding(history, cluster, run);
    }
}

Run cancel(History& history, Cluster& cluster, const Run& run) {
    if (run.isOver())
        return run;
    refresh(history, cluster, {run});
    const Run current = history.find(run.id);
    if (current.state == Run::submitting)
        throw ClusterError("another meshplan is still submitting this run; try again in a moment");
    cancelJobs(cluster, current.jobs);
    // Slurm soon forgets a job that never ran, so what was cancelled is noted here.
    const Run cancelled = history.change(run.id, [](Run& stored) {
        for (JobStatus& job : stored.jobs)
            job.state = isFinalState(job.state) ? job.state : "CANCELLED";
    });
    refresh(history, cluster, {cancelled});
    return history.find(run.id);
}

Run importLog(History& history, const Profile& profile, const Plan& plan, const Path& log) {
    std::ifstream file(log, std::ios::binary);
    if (!file)
        throw InputError("cannot read {}", log.string());
    Progress progress;
    for (std::string piece(1 << 20, '\0'); file.read(piece.data(), std::ssize(piece)).gcount() > 0;)
        progress.read(std::string_view(piece).substr(0, file.gcount()));
    progress.read("\n");
    Run run = newRun(plan, profile);
    run.state = Run::imported;
    run.reason = log.filename().string();
    run.watched = false;
    takeMeasurements(run, progress, plan);
    if (run.estimatedSeconds == 0)
        throw InputError("the plan's sizes define no layout, so there is no estimate to compare the log with");
    if (!run.canCalibrate)
        throw InputError("{} {}", log.string(),
                         run.measuredSeconds > 0
                             ? "is from, or for, the stand-in trainer, which measures nothing"
                             : "holds fewer than five step times of NeMo 2 or Megatron-Bridge, as UTF-8 text");
    history.add(run);
    return run;
}

std::string loginOf(const Profile& profile) {
    Json login = Json::array();
    for (const Field& field : profileTable().fields())
        if (field.group == "Login" || field.key == "setup")
            login.push_back(field.get(&profile));
    return toJsonText(login);
}

Profile profileFor(const Run& run) {
    Profile stored = run.profile();
    for (const Path& file : namedProfiles()) {
        try {
            if (Profile named = file.stem() == run.cluster ? readProfile(file) : stored;
                file.stem() == run.cluster && named.host == stored.host && named.user == stored.user)
                return named;
        } catch (const InputError&) { // NOLINT(bugprone-empty-catch): a broken file must not hide the run
        }
    }
    return stored;
}

std::map<std::string, std::vector<Run>> byLogin(const std::vector<Run>& runs) {
    std::map<std::string, std::string> logins; // by profile text, which many runs share
    std::map<std::string, std::vector<Run>> groups;
    for (const Run& run : runs) {
        std::string& login = logins[run.cluster + run.profileText];
        if (login.empty())
            login = loginOf(profileFor(run));
        groups[login].push_back(run);
    }
    return groups;
}

} // namespace meshplan
