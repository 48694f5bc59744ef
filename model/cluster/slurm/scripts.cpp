#include "model/cluster/slurm/scripts.h"

#include "model/base/template.h"
#include "model/cluster/slurm/directives.h"
#include "model/job/checkpointformat.h"
#include "model/job/environment.h"
#include "model/job/trainingrecord.h"

#include "model/cluster/slurm/endings.h"
#include "model/plan/overrides.h"
#include "model/site/paths.h"

#include <fmt/ranges.h>

#include <cmath>
#include <set>

namespace meshplan {
namespace {

/// The name of the file into which Apptainer pulls an image; empty for an image that is a file already.
std::string pulledImageName(const std::string& image) {
    const size_t scheme = image.find("://");
    if (scheme == std::string::npos)
        return "";
    return shellQuoted(replaced(replaced(image.substr(scheme + 3), "/", "_"), ":", "_") + ".sif");
}

bool trainsAndSaves(const Plan& plan, const std::vector<Step>& steps) {
    return !plan.isBenchmark() && std::ranges::any_of(steps, &Step::trains);
}

/// The lines of submit.sh that queue a run's jobs.
class QueueCalls {
public:
    QueueCalls(const Resolved& plan, const Profile& profile, const std::vector<Step>& steps)
        : m_profile(profile), m_steps(steps), m_saves(trainsAndSaves(plan, steps)), m_chain(plan.pace.jobs),
          m_hasSeveralSeeds(plan.seeds.size() > 1) {
        const Strings seeds = plan.seeds.empty() ? Strings{""} : plan.seeds;
        if (m_saves) {
            for (const std::string& seed : seeds)
                lines.push_back(fmt::format("check_folder '{}'", seed));
        }
        for (const Step& step : steps) {
            if (step.isSharedBySeeds)
                queue(step.name, step, "");
        }
        if (m_hasSeveralSeeds)
            lines.emplace_back("start=$after");
        for (const std::string& seed : seeds)
            queueSeed(seed);
    }

    Strings lines;

private:
    /// `before` is a line that goes with the call, if that is made.
    void queue(const std::string& label, const Step& step, const std::string& seed, const std::string& before = "") {
        Strings calls;
        if (!before.empty())
            calls.push_back(before);
        if (const std::string option = gpuOption(m_profile, step.resources);
            !step.resources.needsGpus && !option.empty())
            calls.push_back(fmt::format("add_if_refused {}.sbatch {}", step.name, option));
        calls.push_back(fmt::format("queue {} {}.sbatch{}{}", label, step.name, seed.empty() ? "" : " ", seed));
        if (step.onlyIfAny.empty())
            return lines.append_range(calls);
        Strings tests;
        for (const FileTest& test : step.onlyIfAny)
            tests.push_back(
                fmt::format("{}-e {}", test.exists ? "" : "! ", shellQuoted(hostPath(m_profile, test.path))));
        lines.push_back(
            fmt::format("if [[ {} ]]; then\n    {}\nfi", fmt::join(tests, " ||\n    "), fmt::join(calls, "\n    ")));
    }

    void queueChain(const std::string& label, const Step& step, const std::string& seed) {
        for (int part = 1; part <= m_chain; ++part)
            queue(m_chain > 1 ? fmt::format("{}-{}", label, part) : label, step, seed);
        if (m_saves)
            lines.push_back(fmt::format("claim_folder {} '{}'", m_chain, seed));
    }

    void queueSeed(const std::string& seed) {
        if (m_hasSeveralSeeds)
            lines.emplace_back("after=$start");
        bool followsChain = false;
        for (const Step& step : m_steps) {
            if (step.isSharedBySeeds)
                continue;
            const std::string label = m_hasSeveralSeeds ? step.name + "-seed" + seed : step.name;
            if (step.trains())
                queueChain(label, step, seed);
            else
                queue(label, step, seed, followsChain ? fmt::format("follow_chain {}", m_chain) : "");
            followsChain = step.trains();
        }
    }

    const Profile& m_profile;
    const std::vector<Step>& m_steps;
    bool m_saves;
    int m_chain;
    bool m_hasSeveralSeeds;
};

} // namespace

std::string sbatchScript(const Resolved& plan, const Site& site, const Step& step) {
    const Profile& cluster = site.profile;
    Json variables = Json::array();
    Strings names;
    for (const Variable& variable : jobEnvironment(plan, site)) {
        variables.push_back({{"name", variable.name}, {"value", shellQuoted(variable.value)}});
        names.push_back(variable.name);
    }
    if (!step.resources.needsGpus) { // or the container would look for a driver
        variables.push_back({{"name", "NVIDIA_VISIBLE_DEVICES"}, {"value", "void"}});
        names.emplace_back("NVIDIA_VISIBLE_DEVICES");
    }
    Strings mounts;
    for (const std::string& mount : cluster.mounts)
        mounts.push_back(shellQuoted(mount.contains(':') ? mount : mount + ":" + mount));
    std::set<std::string> dataFolders;
    std::set<std::string> outputFolders;
    for (const DataPath& data : dataPaths(plan)) {
        if (const std::string folder = mountFor(cluster, data); folder.size() > 1)
            dataFolders.insert(shellQuoted(folder));
        if (data.written)
            outputFolders.insert(shellQuoted(hostPath(cluster, data.path)));
    }
    const std::string image = imageOf(plan, cluster);
    const bool training = step.trains();
    const bool saves = training && !plan.isBenchmark();
    return fillTemplate(
        "slurm/step.sbatch",
        {{"step", step.name},
         {"training", training},
         {"follows_training", step.phase == Step::Phase::After},
         {"directives", directivesOf(plan, site, step)},
         {"saves", saves},
         {"runs_in_front", !saves && !step.isRestartable},
         {"waits", saves || step.isRestartable},
         {"restartable", step.isRestartable},
         {"cpus", step.resources.cpusPerTask > 0},
         {"cache", shellPath(cluster.cacheDir.empty() ? (Path(cluster.jobDir) / "cache").string() : cluster.cacheDir)},
         {"output_folders", fmt::format("{}", fmt::join(outputFolders, " "))},
         {"variables", variables},
         {"names", wrapped(names, "    ")},
         {"setup", cluster.setup},
         {"secrets", shellPath(cluster.secretsFile)},
         {"container", cluster.runtime != Runtime::None},
         {"pyxis", cluster.runtime == Runtime::Pyxis},
         {"apptainer", cluster.runtime == Runtime::Apptainer},
         {"mounts", mounts},
         {"data_folders", dataFolders},
         {"image", shellPath(image)},
         {"pulled_image", pulledImageName(image)},
         {"mpi", cluster.mpi},
         {"vboost", training && cluster.vboost},
         {"retries", plan.retries > 0 ? Json(*plan.retries) : Json()}});
}

std::string attemptsScript(const Resolved& plan, const Profile& profile) {
    const Resolved::Pace& pace = plan.pace;
    const bool renews = pace.mostSeconds > 0;
    std::string mostSeconds = fmt::format("{:.0f}", pace.mostSeconds);
    if (renews && plan.countsSteps())
        mostSeconds = fmt::format("$(({} + $(readlink prepared/steps || echo 0) * {:.0f} / 1000))", mostSeconds,
                                  std::ceil(1000 * pace.mostSecondsPerCountedStep));
    return fillTemplate(
        "slurm/attempts.sh",
        {{"restarts", plan.retries ? "''" : "1"},
         {"renews", renews ? "1" : "''"},
         {"most_seconds", mostSeconds},
         {"save_seconds", std::llround(pace.saveSeconds)},
         {"hang_seconds", std::llround(pace.hangSeconds)},
         {"first_step_seconds", std::llround(pace.firstStepSeconds)},
         {"not_a_number", shellQuoted(lossIsNotANumber)},
         {"hopeless", shellQuoted(fmt::format("{}|{}", fmt::join(hopelessFailures, "|"), endedByHostMemory.pattern))},
         {"mails", !profile.notifyEmail.empty()}});
}

std::string taskScript(const Resolved& plan, const Profile& profile) {
    // NVIDIA's nodes since Hopper give each socket an equal share of the GPUs. Servers for PCIe cards vary.
    const Gpu& gpu = *plan.gpu;
    const bool binds = profile.numaBinding && gpu.capability >= 9 && !gpu.isPcieCard() &&
                       plan.ranksPerNode() == plan.gpusPerNode() && plan.gpusPerNode() % gpu.cpuSockets == 0;
    return fillTemplate("slurm/task.sh",
                        {{"python", shellPath(profile.python)},
                         {"nsys", plan.nsys},
                         {"ranks_per_socket", binds ? Json(plan.gpusPerNode() / gpu.cpuSockets) : Json()}});
}

std::string checkpointScript(const Resolved& plan, const Profile& profile) {
    Strings lines;
    for (const auto& [key, value] : trainingRecord(plan)) {
        if (!lines.empty())
            lines.back() += " \\";
        lines.push_back(shellQuoted(key + ": " + value));
    }
    const std::string root =
        plan.checkpointDir.empty() ? "$PWD/checkpoints" : shellQuoted(hostPath(profile, plan.checkpointDir));
    return fillTemplate("slurm/checkpoints.sh",
                        {{"root", root},
                         {"known_keys", governedAttributesDigest(plan)},
                         {"seed", plan.seeds.empty() ? "unset" : fmt::format("${{2:-{}}}", plan.seeds.front())},
                         {"one_seed", plan.seeds.size() <= 1},
                         {"several_seeds", plan.seeds.size() > 1},
                         {"after", shellQuoted(fmt::format("{}", fmt::join(plan.afterJobs, ":")))},
                         {"sizes", shellQuoted(describeSavedSizes(plan))},
                         {"optimizer_state", shellQuoted(describeOptimizerState(plan))},
                         {"loads_under", savesForAnyLayout(plan) ? "any" : "same"},
                         {"lines", lines}});
}

std::string submitScript(const Resolved& plan, const Profile& profile, const std::vector<Step>& steps) {
    Strings overriding{"SBATCH_TIMELIMIT", "SBATCH_EXPORT"};
    for (const auto& [name, value] : {std::pair{"SBATCH_ACCOUNT", profile.account},
                                      {"SBATCH_PARTITION", profile.partition},
                                      {"SBATCH_QOS", profile.qos}})
        if (!value.empty())
            overriding.emplace_back(name);
    return fillTemplate("slurm/submit.sh",
                        {{"overriding", fmt::format("{}", fmt::join(overriding, " "))},
                         {"after", shellQuoted(fmt::format("{}", fmt::join(plan.afterJobs, ":")))},
                         {"saves", trainsAndSaves(plan, steps)},
                         {"has_steps_without_gpus",
                          std::ranges::any_of(steps, [](const Step& step) { return !step.resources.needsGpus; }) &&
                              profile.gpuRequest != GpuRequest::None},
                         {"has_later_steps", trainsAndSaves(plan, steps) && !steps.back().trains()},
                         {"calls", QueueCalls(plan, profile, steps).lines}});
}

} // namespace meshplan
