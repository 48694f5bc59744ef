#include "model/cluster/slurm/directives.h"

#include "model/site/ranks.h"
#include "model/site/timelimit.h"

#include <fmt/ranges.h>

namespace meshplan {
namespace {

/// No shell reads an #SBATCH line: only double quotes protect a value, and nothing protects a line break.
std::string directive(std::string_view option, std::string value) {
    std::ranges::replace_if(value, [](unsigned char letter) { return letter < ' '; }, '_');
    if (matches(value, R"([\s#"'\\])"))
        value = "\"" + replaced(replaced(value, "\\", "\\\\"), "\"", "\\\"") + "\"";
    return value.empty() ? std::string(option) : fmt::format("{}={}", option, value);
}

/// An option as the profile has it: with a space or an equals sign, and perhaps in quotes.
std::string usersDirective(const std::string& typed) {
    const size_t end = std::min(typed.find_first_of("= "), typed.size());
    std::string value(trimmed(typed.substr(std::min(end + 1, typed.size()))));
    if (matches(value, R"(\A(["']).*\1\z)"))
        value = value.substr(1, value.size() - 2);
    return directive(typed.substr(0, end), value);
}

void askForNodes(Strings& lines, const Profile& cluster, const Resources& resources) {
    lines.push_back(fmt::format("--nodes={}", resources.nodes));
    lines.push_back(fmt::format("--ntasks-per-node={}", resources.tasksPerNode));
    if (resources.cpusPerTask > 0)
        lines.push_back(fmt::format("--cpus-per-task={}", resources.cpusPerTask));
    if (const std::string option = gpuOption(cluster, resources); resources.needsGpus && !option.empty())
        lines.push_back(option);
    if (cluster.exclusive && resources.needsWholeNodes)
        lines.emplace_back("--exclusive");
    if (cluster.exclusive)
        lines.emplace_back("--mem=0");
}

void askForTime(Strings& lines, const Profile& cluster, const Resources& resources) {
    const long long limit = cluster.timeLimit.seconds;
    if (cluster.timeLimit.isLeftToPartition)
        return;
    if (limit == 0) {
        lines.emplace_back("--time=0");
        return;
    }
    const bool knowsLongest = cluster.maxTime.seconds > 0;
    const long long wanted =
        knowsLongest ? std::min(resources.wantedSeconds, cluster.maxTime.seconds) : resources.wantedSeconds;
    lines.push_back("--time=" + formatTimeLimit(std::max(limit, wanted)));
    // A job above the partition's limit would wait for ever, unless Slurm may shorten it.
    if (wanted > limit && !knowsLongest)
        lines.push_back("--time-min=" + formatTimeLimit(limit));
}

void askForTraining(Strings& lines, const Plan& plan, const Site& site) {
    if (site.nvlinkDomain(plan) > plan.gpusPerNode() && site.profile.takesSegments())
        lines.push_back(fmt::format("--segment={}", nvlinkRanks(plan, site) / plan.ranksPerNode()));
    if (plan.sharp)
        lines.emplace_back("--network=sharp");
    if (!plan.isBenchmark())
        lines.push_back(fmt::format("--signal=B:USR1@{}", site.profile.signalSeconds));
}

/// A chain would send a mail for each of its jobs, so the one that finishes the training asks for its own.
void askForMail(Strings& lines, const Resolved& plan, const Profile& cluster, const Step& step) {
    if (cluster.notifyEmail.empty())
        return;
    const bool endsSomething = step.phase == Step::Phase::After || (step.trains() && plan.pace.jobs == 1);
    lines.push_back(directive("--mail-user", cluster.notifyEmail));
    lines.emplace_back(endsSomething ? "--mail-type=END,FAIL" : "--mail-type=FAIL");
}

/// Slurm obeys only the last such option, so the user's own is joined with ours.
void excludeNodes(Strings& lines, Strings nodes) {
    if (nodes.empty())
        return;
    constexpr std::string_view option = "--exclude=";
    const auto excludes = [&](const std::string& line) { return line.starts_with(option); };
    for (const std::string& line : lines)
        if (excludes(line))
            nodes.push_back(line.substr(option.size()));
    std::erase_if(lines, excludes);
    lines.push_back(fmt::format("{}{}", option, fmt::join(nodes, ",")));
}

} // namespace

std::string gpuOption(const Profile& profile, const Resources& resources) {
    const std::string type = profile.gpuType.empty() ? "" : profile.gpuType + ":";
    switch (profile.gpuRequest) {
    case GpuRequest::Gres: return fmt::format("--gres=gpu:{}{}", type, resources.tasksPerNode);
    case GpuRequest::GpusPerNode: return fmt::format("--gpus-per-node={}{}", type, resources.tasksPerNode);
    case GpuRequest::None: break;
    }
    return "";
}

Strings directivesOf(const Resolved& plan, const Site& site, const Step& step) {
    const Profile& cluster = site.profile;
    Strings lines{directive("--job-name", plan.name().substr(0, 200) + "-" + step.name)};
    for (const auto& [option, value] :
         {std::pair{"--account", cluster.account}, {"--partition", cluster.partition}, {"--qos", cluster.qos}}) {
        if (!value.empty())
            lines.push_back(directive(option, value));
    }
    askForNodes(lines, cluster, step.resources);
    askForTime(lines, cluster, step.resources);
    lines.emplace_back("--open-mode=append");
    if (step.trains())
        askForTraining(lines, plan, site);
    if (step.isRestartable)
        lines.emplace_back("--signal=B:USR1@60");
    const bool goesOnByItself = !plan.isBenchmark() && (!plan.retries || !plan.givenChain);
    if (plan.retries > 0 || goesOnByItself || step.isRestartable)
        lines.emplace_back("--requeue");
    askForMail(lines, plan, cluster, step);
    std::ranges::transform(cluster.directives, std::back_inserter(lines), usersDirective);
    excludeNodes(lines, cluster.excludeNodes);
    return lines;
}

} // namespace meshplan
