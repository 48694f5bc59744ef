#include "model/runs/measuring.h"

#include "model/base/errors.h"
#include "model/catalog/catalog.h"
#include "model/cluster/slurm/jobfolder.h"
#include "model/cluster/slurm/probe.h"
#include "model/plan/planfile.h"

namespace meshplan {
namespace {

/// Most of it is for pulling the image.
constexpr long long measuringSeconds = 30LL * 60;

/// A plan that trains nothing. It gives the job its nodes, its variables and the newest image.
Plan planToMeasure(const Profile& facts, const MeasureRequest& request) {
    const Target& newest =
        *std::ranges::max_element(targets(), {}, [](const Target& target) { return target.defaultRelease->tag; });
    const GpuPtr gpu = catalog().gpu(facts.gpu.empty() ? "h100" : facts.gpu); // the job reports which GPU it found
    const int gpusPerNode = request.gpusPerNode.value_or(facts.gpusPerNode.value_or(gpu->gpusPerNode));
    const int nodes = request.nodes.value_or(std::min(2, facts.maxNodes.value_or(2)));
    const Json model = {{"num_layers", 1},
                        {"hidden_size", 128},
                        {"ffn_hidden_size", 128},
                        {"num_attention_heads", 1},
                        {"vocab_size", 128}};
    return parsePlan({{{"name", "measure"},
                       {"model", model},
                       {"target", newest.id},
                       {"gpu", gpu->id},
                       {"gpus", nodes * gpusPerNode},
                       {"gpus_per_node", gpusPerNode}}});
}

} // namespace

Submission submitMeasurement(History& history, Cluster& cluster, const MeasureRequest& request) {
    Site site{cluster.profile()};
    Profile facts = site.profile;
    if (!facts.gpusPerNode) {
        facts = filledFrom(facts, probe(cluster));
        facts.gpu = site.profile.gpu.empty() ? facts.gpu : site.profile.gpu;
    }
    const Plan plan = planToMeasure(facts, request);
    if (plan.nodes() > facts.maxNodes.value_or(maxGpus) || plan.gpusPerNode() > facts.gpusPerNode.value_or(maxGpus))
        throw InputError("{} cannot give a job {} with {} each", site.profile.name, counted(plan.nodes(), "node"),
                         counted(plan.gpusPerNode(), "GPU"));
    TimeLimit& limit = site.profile.timeLimit;
    if (!limit.isLeftToPartition && (limit.seconds == 0 || limit.seconds > measuringSeconds))
        limit.seconds = measuringSeconds;
    if (site.nvlinkDomain(plan) > plan.gpusPerNode()) // or two nodes of one rack would time NVLink again
        site.profile.env.emplace_back("NCCL_MNNVL_ENABLE", 0);
    const Step step{.name = std::string(measuringStepName),
                    .resources = {.nodes = plan.nodes(), .tasksPerNode = plan.ranksPerNode(), .needsWholeNodes = true},
                    .python = jobModule("measure.py").text};
    const std::vector<JobFile> files = renderJob({.steps = {step}}, resolve(plan), site);
    return recordAndSend(history, cluster, plan, files, preflight(cluster, plan, files), {});
}

} // namespace meshplan
