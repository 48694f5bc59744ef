// What the cluster would refuse, and what its links and nodes make slow.
#include "model/layout/schedule.h"
#include "model/rules/rules.h"
#include "model/site/paths.h"
#include "model/site/ranks.h"
#include "model/site/timelimit.h"

namespace meshplan {
namespace {

void checkPlanPaths(const Resolved& plan, const Profile& cluster, Findings& findings) {
    std::string_view reportedKey; // one finding is enough for a blend of a thousand paths
    for (const DataPath& data : dataPaths(plan)) {
        if (data.key == reportedKey)
            continue;
        const std::string_view fault = pathFault(data.path);
        if (findings.errorIf(!fault.empty(), "path", {data.key},
                             "{} cannot be '{}': {}. Write the path in full, from /.", data.key, data.path, fault) ||
            findings.errorIf(mountFor(cluster, data) == "/", "path", {data.key},
                             "The container runtime cannot mount the top folder of '{}'; mount it under another name "
                             "in the profile.",
                             data.path))
            reportedKey = data.key;
    }
}

void checkProfilePaths(const Profile& cluster, Findings& findings) {
    const auto requireLiteral = [&](const char* key, const std::string& path) {
        findings.errorIf(path.contains('$'), "cluster-path", {},
                         "The profile's {} cannot be '{}': no shell reads it, so its $ would stay a $. Write the path "
                         "in full in the profile.",
                         key, path);
    };
    requireLiteral("job_dir", cluster.jobDir);
    requireLiteral("cache_dir", cluster.cacheDir);
    requireLiteral("secrets_file", cluster.secretsFile);
    if (cluster.runtime == Runtime::None)
        return;
    requireLiteral("image", cluster.image);
    for (const std::string& mount : cluster.mounts)
        requireLiteral("mounts", mount);
}

} // namespace

void checkSite(const Resolved& plan, const Site& site, Findings& findings) {
    const Profile& cluster = site.profile;
    findings.errorIf(!cluster.gpu.empty() && lowered(cluster.gpu) != plan.gpu->id, "cluster-gpu", {"gpu"},
                     "The plan is for the {}, but {} has the {}.", plan.gpu->id, cluster.name, cluster.gpu);
    const bool crowded =
        findings.errorIf(plan.ranksPerNode() > cluster.gpusPerNode.value_or(maxGpus), "cluster-gpus-per-node",
                         {"gpus_per_node"}, "The plan puts {} ranks on a node, but the nodes of {} have {} GPUs.",
                         plan.ranksPerNode(), cluster.name, cluster.gpusPerNode.value_or(0));
    findings.errorIf(!crowded && plan.nodes() > cluster.maxNodes.value_or(maxGpus), "cluster-nodes", {"gpus"},
                     "{} GPUs are {} nodes, but {} can give a job {}.", plan.gpus(), plan.nodes(), cluster.name,
                     cluster.maxNodes.value_or(0));
    checkPlanPaths(plan, cluster, findings);
    checkProfilePaths(cluster, findings);
    const long long limit = cluster.timeLimit.seconds;
    if (cluster.maxTime.seconds > 0 && (limit == 0 || limit > cluster.maxTime.seconds))
        findings.errorIf(
            true, "cluster-time", {},
            "The profile's time_limit is above the partition's {}, so the job would wait for ever. Lower it in "
            "the profile.",
            formatTimeLimit(cluster.maxTime.seconds));
    findings.errorIf(
        !plan.isBenchmark() && limit > 0 && limit <= cluster.signalSeconds, "cluster-time", {},
        "The profile's time_limit of {} s ends before its signal_seconds of {}, so training would stop at once. "
        "Change either in the profile.",
        limit, cluster.signalSeconds);
}

void checkSpeed(const Resolved& plan, const Site& site, Findings& findings) {
    const Architecture& architecture = plan.architecture();
    const Topology topology(plan, site);
    const Reach tensorReach = topology.reachOf(axisOf(plan, Group::Tp));
    const Reach expertReach = topology.reachOf({plan.etp() * plan.ep, 1});
    const auto linkOf = [](Reach reach) { return reach == Reach::Pcie ? "PCIe" : "the network"; };
    findings.warnIf(tensorReach != Reach::Nvlink, "tp-leaves-nvlink", {"tp"},
                    "Tensor groups of {} leave the NVLink domain of {} GPUs, so every layer waits for {}.", plan.tp,
                    topology.domainRanks, linkOf(tensorReach));
    findings.warnIf(architecture.experts > 0 && expertReach != Reach::Nvlink, "ep-leaves-nvlink", {"ep", "etp"},
                    "Expert groups of {} x {} = {} leave the NVLink domain of {} GPUs, so tokens cross {} in every "
                    "MoE layer.{}",
                    plan.etp(), plan.ep, plan.etp() * plan.ep, topology.domainRanks, linkOf(expertReach),
                    plan.dispatcher == Dispatcher::HybridEp ? " HybridEP then needs a build with multi-node support."
                                                            : "");
    const double idle = bubbleOverWork(plan) / (1 + bubbleOverWork(plan));
    findings.warnIf(idle > 0.25, "pipeline-bubble", {"vp", "micro_batch", "pp"},
                    "With {} microbatches in {} x {} chunks, each stage idles for {:.0f} % of a step.",
                    plan.microbatches(), plan.pp, plan.vp, 100 * idle);
    findings.warnIf(plan.ranksPerNode() < plan.gpusPerNode(), "partial-node", {"gpus"},
                    "The job uses {} of the {} GPUs in each node, which leaves {} idle.", plan.ranksPerNode(),
                    plan.gpusPerNode(), plan.nodes() * plan.gpusPerNode() - plan.gpus());
    findings.warnIf(plan.layout.isAuto() && plan.pp * plan.vp > architecture.layers + 2, "empty-chunks", {"vp", "pp"},
                    "{} x {} chunks are more than the {} layers can fill.", plan.pp, plan.vp, architecture.layers);
    findings.warnIf(plan.overlap.tensor && plan.task == Task::Lora && !plan.isFp8(), "lora-overlap-untested",
                    {"tp_comm_overlap"}, "NVIDIA runs LoRA with tensor overlap only in FP8.");
}

} // namespace meshplan
