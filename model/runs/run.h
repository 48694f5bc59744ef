#pragma once

#include "model/cluster/slurm/status.h"
#include "model/plan/plan.h"
#include "model/runs/diagnosis.h"

namespace meshplan {

/// One submission, or one imported log.
struct Run {
    std::string id; ///< also the tag in its jobs' names
    long long created = 0;
    std::string name;
    std::string cluster;
    std::string profileText;
    std::string planText;
    std::string folder;
    std::string trial; ///< shared by the runs that were submitted to be compared

    JobState state = JobState::Submitting;
    std::string reason;
    std::vector<JobStatus> jobs;
    bool finished = false; ///< training reached its end, which COMPLETED alone does not say
    bool watched = true;   ///< there is still something to learn from the cluster

    std::string gpu;
    double estimatedSeconds = 0; ///< for a step, without calibration
    double estimatedBytes = 0;   ///< reserved on the first stage, which is the one that logs
    double measuredSeconds = 0;
    double measuredBytes = 0;
    std::string measuredRates; ///< the JSON that the job of `measure` printed
    Diagnosis diagnosis;
    bool canCalibrate = false;
    bool calibrates = false;

    [[nodiscard]] Plan plan() const;
    /// Nothing if the plan can no longer be read, as when it names a GPU whose file went before plans held theirs.
    [[nodiscard]] std::optional<Plan> readablePlan() const;
    [[nodiscard]] Profile profile() const;
    [[nodiscard]] RunLocation location() const { return {.tag = id, .folder = folder, .knownJobs = jobs}; }
    [[nodiscard]] bool isOver() const {
        return state.isFinal() || state == JobState::NotSubmitted || state == JobState::Imported;
    }
    /// Whether it only exports a checkpoint of another run.
    [[nodiscard]] bool isExport() const {
        return !jobs.empty() && !isMeasurement() && std::ranges::none_of(jobs, &JobStatus::trains);
    }
    /// Whether it is the job of `measure`.
    [[nodiscard]] bool isMeasurement() const {
        return std::ranges::contains(jobs, measuringStepName, &JobStatus::step);
    }
    /// The job whose log matters now: the running one, the one that failed, or the last that ran. Null without jobs.
    [[nodiscard]] const JobStatus* currentJob() const;
    /// The same among the jobs that train, whose logs have the measurements.
    [[nodiscard]] const JobStatus* trainingJob() const;
    /// What the state means for the training, in a few words.
    [[nodiscard]] std::string outcome() const;

    /// Takes in what the cluster reported, where the plan has `seeds` runs to finish.
    void update(const RunStatus& status, int seeds);
    /// That number, even if the plan can no longer be read.
    [[nodiscard]] int seedCount() const;
};

/// The id of the fastest run of each trial in which all runs have ended, by trial.
std::map<std::string, std::string> trialWinners(const std::vector<Run>& runs);

} // namespace meshplan
