#include "model/job/environment.h"

#include "model/layout/ranks.h"

#include <fmt/ranges.h>

namespace meshplan {

std::vector<Variable> jobEnvironment(const Plan& plan, const Site& site) {
    std::vector<Variable> variables;
    const auto set = [&](const std::string& name, const auto& value) {
        std::erase_if(variables, [&](const Variable& variable) { return variable.name == name; });
        variables.push_back({name, fmt::format("{}", value)});
    };
    const bool bridge = plan.target == Target::Bridge;
    const bool blackwell = plan.gpu->capability >= 10;
    const bool routed = plan.architecture().experts > 0;
    set("PYTHONUNBUFFERED", 1);
    set("TOKENIZERS_PARALLELISM", "False");
    set("TRANSFORMERS_OFFLINE", int(site.profile.offline));
    if (site.profile.offline)
        set("HF_HUB_OFFLINE", 1);
    set("TORCH_NCCL_AVOID_RECORD_STREAMS", int(!(bridge && plan.graphsWholeIteration())));
    set("TORCH_NCCL_HIGH_PRIORITY", 1);
    set("NCCL_NVLS_ENABLE", int(plan.userBuffers));
    if (plan.userBuffers)
        set("NCCL_CTA_POLICY", 1);
    if (plan.pp > 1)
        set("NCCL_P2P_NET_CHUNKSIZE", 2097152);
    if (plan.gpu->graceCpu) {
        set("NCCL_NET_GDR_LEVEL", "PHB");
        set("NCCL_NET_GDR_C2C", 1);
    }
    // Before Blackwell, one queue keeps a collective ahead of the product that hides it. FSDP and an overlapped
    // dispatch need several.
    const bool severalQueues = blackwell || plan.fsdp || (routed && plan.a2aOverlap);
    if (plan.tp > 1 || plan.cp > 1 || (bridge && severalQueues))
        set("CUDA_DEVICE_MAX_CONNECTIONS", severalQueues ? 32 : 1);
    for (const char* pass : {"FWD", "BWD"})
        set(fmt::format("NVTE_{}_LAYERNORM_SM_MARGIN", pass), bridge ? 20 : 16);
    if (plan.architecture().hidden >= 18432 || (plan.fsdp && plan.architecture().hidden >= 16384))
        for (const char* pass : {"FWD", "BWD"})
            set(fmt::format("NVTE_NORM_{}_USE_CUDNN", pass), 1);

    Strings allocator;
    if (plan.expandableSegments())
        allocator.emplace_back("expandable_segments:True");
    if (bridge && plan.graphsWholeIteration())
        allocator.emplace_back("graph_capture_record_stream_reuse:True");
    if (!allocator.empty())
        set("PYTORCH_CUDA_ALLOC_CONF", fmt::to_string(fmt::join(allocator, ",")));
    if (plan.expandableSegments() &&
        (bridge || plan.recordsGraphs())) // NCCL cannot register a graph's expandable segments
        set("NCCL_GRAPH_REGISTER", 0);

    // A checkpoint holds delayed scales as a pickle, and without this the run could not resume from its own.
    if (plan.precision == Precision::Fp8Delayed && !plan.isBenchmark())
        set("NVTE_ALLOW_UNSAFE_PICKLE_EXTRA_STATE", 1);
    if (!bridge)
        set("NEMO_LOG_MEMORY_USAGE", 1);
    if (bridge && routed && plan.dispatcher == Dispatcher::HybridEp) {
        set("NVLINK_DOMAIN_SIZE", site.nvlinkDomain(plan));
        set("USE_MNNVL", int(site.nvlinkDomain(plan) > plan.gpusPerNode()));
        set("NUM_OF_HYBRID_EP_RANKS_PER_NVLINK_DOMAIN",
            membersInDomain({plan.ep * plan.etp(), 1}, nvlinkRanks(plan, site)));
        set("NUM_OF_TOKENS_PER_CHUNK_COMBINE_API", 128);
    }
    if (bridge && routed && plan.graphsWholeIteration())
        set("NVTE_CUTEDSL_FUSED_GROUPED_MLP", 1);
    for (const auto& [name, value] : site.profile.env)
        set(name, plainText(value));
    return variables;
}

} // namespace meshplan
