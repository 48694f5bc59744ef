#include "model/job/slurm.h"

#include "model/base/template.h"
#include "model/job/checkpointformat.h"
#include "model/job/environment.h"
#include "model/job/job.h"
#include "model/job/trainingrecord.h"
#include "model/layout/ranks.h"
#include "model/site/paths.h"
#include "model/site/timelimit.h"

#include <fmt/ranges.h>

#include <cmath>
#include <set>

namespace meshplan {
namespace {

/// No shell reads an #SBATCH line: only double quotes protect a value, and nothing protects a line break.
std::string directive(std::string_view option, std::string value = "") {
    std::ranges::replace_if(value, [](unsigned char c) { return c < ' '; }, '_');
    if (matches(value, R"([\s#"'\\])"))
        value = "\"" + replaced(replaced(value, "\\", "\\\\"), "\"", "\\\"") + "\"";
    return value.empty() ? std::string(option) : fmt::format("{}={}", option, value);
}

/// An import downloads, converts and writes the whole model, which the limit chosen for training may not allow for.
Strings timeDirectives(const Resolved& plan, const Profile& cluster, const std::string& step) {
    const long long limit = cluster.timeLimit.seconds;
    if (limit == 0)
        return {"--time=0"};
    constexpr double importBytesPerSecond = 25e6; // an allowance for a slow link, not a measurement
    constexpr long long startSeconds = 1800;
    const double weightBytes = 2 * plan.model->parameters();
    long long wanted = startSeconds + 60 * std::llround(weightBytes / importBytesPerSecond / 60);
    if (cluster.maxTime.seconds > 0)
        wanted = std::min(wanted, cluster.maxTime.seconds);
    if (step != "import" || wanted <= limit)
        return {"--time=" + formatTimeLimit(limit)};
    if (cluster.maxTime.seconds > 0)
        return {"--time=" + formatTimeLimit(wanted)};
    // The partition's limit is unknown, and a job above it would wait for ever unless Slurm may shorten it.
    return {"--time=" + formatTimeLimit(wanted), "--time-min=" + formatTimeLimit(limit)};
}

Strings directives(const Resolved& plan, const Site& site, const std::string& step) {
    const Profile& cluster = site.profile;
    const bool training = step == "train";
    const int tasks = training ? plan.ranksPerNode() : 1;
    Strings lines{directive("--job-name", plan.name().substr(0, 200) + "-" + step)};
    for (const auto& [option, value] :
         {std::pair{"--account", cluster.account}, {"--partition", cluster.partition}, {"--qos", cluster.qos}})
        if (!value.empty())
            lines.push_back(directive(option, value));
    lines.push_back(fmt::format("--nodes={}", training ? plan.nodes() : 1));
    lines.push_back(fmt::format("--ntasks-per-node={}", tasks));
    const std::string gpus = fmt::format("{}{}{}", cluster.gpuType, cluster.gpuType.empty() ? "" : ":", tasks);
    if (cluster.gpuRequest != GpuRequest::None)
        lines.push_back(cluster.gpuRequest == GpuRequest::Gres ? "--gres=gpu:" + gpus : "--gpus-per-node=" + gpus);
    // An import holds the whole model in one node's memory; building an index needs no node to itself.
    if (cluster.exclusive && step != "prepare")
        lines.emplace_back("--exclusive");
    if (cluster.exclusive)
        lines.emplace_back("--mem=0");
    std::ranges::copy(timeDirectives(plan, cluster, step), std::back_inserter(lines));
    lines.emplace_back("--open-mode=append");
    if (training && site.nvlinkDomain(plan) > plan.gpusPerNode() && cluster.takesSegments())
        lines.push_back(fmt::format("--segment={}", nvlinkRanks(plan, site) / tasks));
    if (training && plan.sharp)
        lines.emplace_back("--network=sharp");
    if (training && !plan.isBenchmark())
        lines.push_back(fmt::format("--signal=B:USR1@{}", cluster.signalSeconds));
    if (plan.retries > 0)
        lines.emplace_back("--requeue");
    for (const std::string& own : cluster.directives) {
        const size_t end = std::min(own.find_first_of("= "), own.size());
        std::string value(trimmed(own.substr(std::min(end + 1, own.size()))));
        if (matches(value, R"(\A(["']).*\1\z)"))
            value = value.substr(1, value.size() - 2);
        lines.push_back(directive(own.substr(0, end), value));
    }
    return lines;
}

} // namespace

std::string sbatchScript(const Resolved& plan, const Site& site, const std::string& step) {
    const Profile& cluster = site.profile;
    Json variables = Json::array();
    Strings names;
    for (const Variable& variable : jobEnvironment(plan, site)) {
        variables.push_back({{"name", variable.name}, {"value", shellQuoted(variable.value)}});
        names.push_back(variable.name);
    }
    Strings mounts;
    for (const std::string& mount : cluster.mounts)
        mounts.push_back(shellQuoted(contains(mount, ":") ? mount : mount + ":" + mount));
    std::set<std::string> dataFolders;
    std::set<std::string> outputFolders;
    for (const DataPath& data : dataPaths(plan)) {
        if (const std::string folder = mountFor(cluster, data); folder.size() > 1)
            dataFolders.insert(shellQuoted(folder));
        if (data.written)
            outputFolders.insert(shellQuoted(hostPath(cluster, data.path)));
    }
    const std::string image = imageOf(plan, cluster);
    const bool training = step == "train";
    const bool saves = training && !plan.isBenchmark();
    return fillTemplate(
        "step.sbatch",
        {{"step", step},
         {"training", training},
         {"directives", directives(plan, site, step)},
         {"saves", saves},
         {"saves_nothing", !saves},
         {"chained", saves && plan.chain > 1},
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
         {"pulled_image",
          contains(image, "://")
              ? shellQuoted(replaced(replaced(image.substr(image.find("://") + 3), "/", "_"), ":", "_") + ".sif")
              : ""},
         {"mpi", cluster.mpi},
         {"vboost", training && cluster.vboost},
         {"retries", plan.retries > 0 ? Json(plan.retries) : Json()}});
}

std::string taskScript(const Resolved& plan, const Profile& profile) {
    // NVIDIA's nodes since Hopper have two sockets, each with half of the GPUs.
    const bool binds = profile.numaBinding && plan.gpu->capability >= 9 && plan.ranksPerNode() == plan.gpusPerNode() &&
                       plan.gpusPerNode() % 2 == 0;
    return fillTemplate("task.sh", {{"python", shellPath(profile.python)},
                                    {"nsys", plan.nsys},
                                    {"ranks_per_socket", binds ? Json(plan.gpusPerNode() / 2) : Json()}});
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
    return fillTemplate("checkpoints.sh",
                        {{"root", root},
                         {"seed", plan.seeds.empty() ? "unset" : fmt::format("${{2:-{}}}", plan.seeds.front())},
                         {"one_seed", plan.seeds.size() <= 1},
                         {"several_seeds", plan.seeds.size() > 1},
                         {"after", shellQuoted(fmt::format("{}", fmt::join(plan.afterJobs, ":")))},
                         {"sizes", shellQuoted(describeSavedSizes(plan))},
                         {"optimizer_state", shellQuoted(describeOptimizerState(plan))},
                         {"loads_under", savesForAnyLayout(plan) ? "any" : "same"},
                         {"lines", lines}});
}

std::string submitScript(const Resolved& plan, const Profile& profile, const Strings& preparing) {
    Strings overriding{"SBATCH_TIMELIMIT", "SBATCH_EXPORT"};
    for (const auto& [name, value] : {std::pair{"SBATCH_ACCOUNT", profile.account},
                                      {"SBATCH_PARTITION", profile.partition},
                                      {"SBATCH_QOS", profile.qos}})
        if (!value.empty())
            overriding.emplace_back(name);
    Strings calls;
    const auto queue = [&](const std::string& label, const std::string& step, const std::string& seed) {
        calls.push_back(fmt::format("queue {} {}.sbatch{}{}", label, step, seed.empty() ? "" : " ", seed));
    };
    const bool saves = !plan.isBenchmark();
    const Strings seeds = plan.seeds.empty() ? Strings{""} : plan.seeds;
    if (saves)
        for (const std::string& seed : seeds)
            calls.push_back(fmt::format("check_folder '{}'", seed));
    // An index is built for one seed; weights and packed fine-tuning data serve all.
    const bool indexPerSeed = plan.task == Task::Pretrain;
    for (const std::string& step : indexPerSeed ? Strings() : preparing)
        queue(step, step, "");
    const bool severalRuns = plan.seeds.size() > 1;
    if (severalRuns)
        calls.emplace_back("start=$after");
    for (const std::string& seed : seeds) {
        const std::string suffix = severalRuns ? "-seed" + seed : "";
        if (severalRuns)
            calls.emplace_back("after=$start");
        for (const std::string& step : indexPerSeed ? preparing : Strings())
            queue(step + suffix, step, seed);
        const int parts = saves ? plan.chain : 1;
        for (int part = 1; part <= parts; ++part)
            queue("train" + suffix + (parts > 1 ? fmt::format("-{}", part) : ""), "train", seed);
        if (saves)
            calls.push_back(fmt::format("claim_folder {} '{}'", parts, seed));
    }
    return fillTemplate("submit.sh", {{"overriding", fmt::format("{}", fmt::join(overriding, " "))},
                                      {"after", shellQuoted(fmt::format("{}", fmt::join(plan.afterJobs, ":")))},
                                      {"saves", saves},
                                      {"calls", calls}});
}

} // namespace meshplan
