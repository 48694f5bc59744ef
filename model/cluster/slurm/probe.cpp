#include "model/cluster/slurm/probe.h"

#include "model/catalog/catalog.h"
#include "model/site/timelimit.h"

#include <fmt/ranges.h>

namespace meshplan {
namespace {

/// A line of sinfo: name, time limit, nodes, job size, resources, features. A partition has one for each kind of node.
void addNodes(ClusterFacts& facts, const Strings& cells) {
    const std::string name = replaced(cells[0], "*", "");
    auto partition = std::ranges::find(facts.partitions, name, &ClusterFacts::Partition::name);
    const bool first = partition == facts.partitions.end();
    if (first)
        partition = facts.partitions.insert(
            partition,
            {.name = name, .isDefault = name != cells[0], .maxSeconds = parseTimeLimit(cells[1]).value_or(0)});
    const int largestJob = toNumber<int>(split(cells[3], '-').back()).value_or(1 << 20);
    partition->nodes = int(std::clamp<long long>(1LL * partition->nodes + toNumber<int>(cells[2]).value_or(0), 0,
                                                 std::clamp(largestJob, 0, 1 << 20)));
    for (const std::string& resource : words(cells[4], ",")) { // gpu:h100:8(S:0-1)
        const Strings parts = split(resource.substr(0, resource.find('(')), ':');
        if (parts.size() < 2 || parts[0] != "gpu")
            continue;
        const std::string type = parts.size() > 2 ? parts[1] : "";
        const std::string gpu = gpuNamedIn(type + "," + cells[5]);
        const bool mixed = partition->gpusPerNode > 0 && (gpu != partition->gpu || type != partition->gpuType);
        partition->gpu = mixed ? "" : gpu;
        partition->gpuType = mixed ? "" : type;
        partition->gpusPerNode = std::clamp(toNumber<int>(parts.back()).value_or(0), partition->gpusPerNode, 1024);
    }
}

} // namespace

std::string gpuNamedIn(const std::string& text) {
    const Strings names = words(lowered(text), ",_-: ");
    const auto has = [&](const std::string& name) { return std::ranges::contains(names, name); };
    if (has("a100")) { // the type often leaves its memory open
        if (has("40gb") || has("40"))
            return "a100-40";
        return has("80gb") || has("80") ? "a100" : "";
    }
    std::string longest; // so that an H200 NVL is no H200
    for (const GpuPtr& gpu : catalog().gpus()) {
        if (gpu->id.size() > longest.size() && std::ranges::all_of(words(gpu->id, "-"), has))
            longest = gpu->id;
    }
    return longest;
}

ClusterFacts probe(Cluster& cluster) {
    // A hidden partition counts if the user names it, but is never chosen for them.
    const std::string& named = cluster.profile().partition;
    ClusterFacts facts = parseFacts(cluster.run(fmt::format("hidden={}", named.empty() ? "" : "--all") + R"sh(
version=$(sbatch --version) || exit 1
echo "version|${version##* }"
sinfo $hidden --noheader --format='partition|%P|%l|%D|%s|%G|%f' || exit 1
timeout 10 sacctmgr -nP show associations user="$(id -un)" format=account 2>/dev/null | sort -u | sed 's/^/account|/'
srun --help 2>/dev/null | grep -q -- --container-image && echo 'runtime|pyxis'
command -v apptainer >/dev/null && echo 'runtime|apptainer'
true)sh"));
    for (const std::string& name : words(named, ","))
        if (!std::ranges::contains(facts.partitions, name, &ClusterFacts::Partition::name))
            facts.missingPartition = name;
    return facts;
}

ClusterFacts parseFacts(std::string_view output) {
    ClusterFacts facts;
    for (const std::string& line : words(output, "\n")) {
        const Strings cells = split(line, '|');
        if (cells.size() >= 7 && cells[0] == "partition")
            addNodes(facts, {cells.begin() + 1, cells.end()});
        else if (cells.size() == 2 && cells[0] == "version")
            facts.slurmVersion = cells[1];
        else if (cells.size() == 2 && cells[0] == "account")
            facts.accounts.push_back(cells[1]);
        facts.pyxis = facts.pyxis || line == "runtime|pyxis";
        facts.apptainer = facts.apptainer || line == "runtime|apptainer";
    }
    return facts;
}

std::string ClusterFacts::summary() const {
    std::string containers = apptainer ? "Apptainer" : "none found on the login node";
    if (pyxis)
        containers = apptainer ? "pyxis and Apptainer" : "pyxis";
    std::string text = fmt::format("Slurm {}; containers: {}.", slurmVersion, containers);
    for (const Partition& partition : partitions)
        text +=
            fmt::format("\nPartition {}{}: {} of {} {}GPUs, {}.", partition.name,
                        partition.isDefault ? " (default)" : "", counted(partition.nodes, "node"),
                        partition.gpusPerNode, partition.gpuType.empty() ? "" : partition.gpuType + " ",
                        partition.maxSeconds > 0 ? "up to " + formatTimeLimit(partition.maxSeconds) : "no time limit");
    if (!missingPartition.empty())
        text += fmt::format("\nThe profile names the partition {}, which Slurm does not list.", missingPartition);
    return accounts.empty() ? text : fmt::format("{}\nAccounts: {}.", text, fmt::join(accounts, ", "));
}

Profile filledFrom(Profile profile, const ClusterFacts& facts) {
    profile.slurmVersion = facts.slurmVersion;
    if (profile.account.empty() && facts.accounts.size() == 1)
        profile.account = facts.accounts.front();
    if (profile.runtime == Runtime::Pyxis && !facts.pyxis && facts.apptainer)
        profile.runtime = Runtime::Apptainer;
    if (facts.partitions.empty() || profile.partition.contains(','))
        return profile;
    const ClusterFacts::Partition chosen =
        std::ranges::max(facts.partitions, {}, [&](const ClusterFacts::Partition& partition) {
            return std::tuple(partition.name == profile.partition, partition.gpusPerNode > 0, partition.isDefault,
                              partition.nodes);
        });
    if (!profile.partition.empty() && chosen.name != profile.partition)
        return profile;
    profile.partition = chosen.name;
    profile.maxNodes = chosen.nodes > 0 ? std::optional(chosen.nodes) : std::nullopt;
    profile.maxTime = {chosen.maxSeconds};
    profile.gpu = chosen.gpu;
    profile.gpusPerNode = chosen.gpusPerNode > 0 ? std::optional(chosen.gpusPerNode) : std::nullopt;
    if (chosen.gpusPerNode == 0) // Slurm would refuse a request for GPUs that it does not know of
        profile.gpuRequest = GpuRequest::None;
    return profile;
}

} // namespace meshplan
