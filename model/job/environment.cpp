#include "model/job/environment.h"

#include "model/site/ranks.h"

#include <fmt/ranges.h>

namespace meshplan {
namespace {

/// Variables in the order in which they were last set.
class Exports {
public:
    template <typename Value>
    void set(const std::string& name, const Value& value) {
        std::erase_if(m_variables, [&](const Variable& variable) { return variable.name == name; });
        m_variables.push_back({name, fmt::to_string(value)});
    }
    void setAll(const TextMap& variables) {
        for (const auto& [name, value] : variables)
            set(name, plainText(value));
    }
    [[nodiscard]] const std::vector<Variable>& variables() const { return m_variables; }

private:
    std::vector<Variable> m_variables;
};

void setNccl(Exports& exports, const Resolved& plan) {
    exports.set("TORCH_NCCL_HIGH_PRIORITY", 1);
    exports.set("NCCL_NVLS_ENABLE", int(plan.userBuffers));
    if (plan.userBuffers)
        exports.set("NCCL_CTA_POLICY", 1);
    if (plan.pp > 1)
        exports.set("NCCL_P2P_NET_CHUNKSIZE", 2 << 20);
    if (plan.gpu->graceCpu) {
        exports.set("NCCL_NET_GDR_LEVEL", "PHB");
        exports.set("NCCL_NET_GDR_C2C", 1);
    }
}

void setKernels(Exports& exports, const Resolved& plan) {
    const Release& release = plan.knownRelease();
    // Before Blackwell, one queue keeps a collective ahead of the product that hides it. FSDP and an overlapped
    // dispatch need several.
    const bool needsSeveralQueues = plan.gpu->isBlackwell() || plan.fsdp || plan.overlap.dispatch;
    if (plan.tp > 1 || plan.cp > 1 || (needsSeveralQueues && release.defaults.alwaysSetsQueues))
        exports.set("CUDA_DEVICE_MAX_CONNECTIONS", needsSeveralQueues ? 32 : 1);
    exports.setAll(release.environment.kernels);
    // NVIDIA's launchers choose cuDNN's norms for Nemotron-4 340B, and for Llama 3.1 405B under FSDP.
    const int leastWidthForCudnn = plan.fsdp ? 16384 : 18432;
    if (plan.architecture().hidden >= leastWidthForCudnn) {
        exports.set("NVTE_NORM_FWD_USE_CUDNN", 1);
        exports.set("NVTE_NORM_BWD_USE_CUDNN", 1);
    }
}

void setAllocator(Exports& exports, const Resolved& plan) {
    const Release::Defaults& defaults = plan.knownRelease().defaults;
    Strings options;
    if (plan.expandableSegments)
        options.emplace_back("expandable_segments:True");
    if (plan.graphs.spanIteration() && !defaults.iterationGraphAllocator.empty())
        options.push_back(defaults.iterationGraphAllocator);
    if (!options.empty())
        exports.set("PYTORCH_CUDA_ALLOC_CONF", fmt::to_string(fmt::join(options, ",")));
    // NCCL cannot register a graph's expandable segments.
    if (plan.expandableSegments && (plan.graphs.areOn() || defaults.alwaysUnregistersGraphs))
        exports.set("NCCL_GRAPH_REGISTER", 0);
}

void setExperts(Exports& exports, const Resolved& plan, const Site& site) {
    if (plan.dispatcher == Dispatcher::HybridEp) {
        exports.set("NVLINK_DOMAIN_SIZE", site.nvlinkDomain(plan));
        exports.set("USE_MNNVL", int(site.nvlinkDomain(plan) > plan.gpusPerNode()));
        exports.set("NUM_OF_HYBRID_EP_RANKS_PER_NVLINK_DOMAIN",
                    membersInDomain({plan.ep * plan.etp(), 1}, nvlinkRanks(plan, site)));
        exports.set("NUM_OF_TOKENS_PER_CHUNK_COMBINE_API", 128);
    }
    if (plan.graphs.spanIteration())
        exports.setAll(plan.knownRelease().environment.expertIterationGraph);
}

} // namespace

std::vector<Variable> jobEnvironment(const Resolved& plan, const Site& site) {
    const Release::Environment& ofRelease = plan.knownRelease().environment;
    Exports exports;
    exports.set("PYTHONUNBUFFERED", 1);
    exports.set("TOKENIZERS_PARALLELISM", "False");
    exports.set("TRANSFORMERS_OFFLINE", int(site.profile.offline));
    if (site.profile.offline)
        exports.set("HF_HUB_OFFLINE", 1);
    exports.set("TORCH_NCCL_AVOID_RECORD_STREAMS", 1);
    if (plan.graphs.spanIteration())
        exports.setAll(ofRelease.iterationGraph);
    setNccl(exports, plan);
    setKernels(exports, plan);
    setAllocator(exports, plan);
    // A checkpoint holds delayed scales as a pickle, and without this the run could not resume from its own.
    if (plan.precision == Precision::Fp8Delayed && !plan.isBenchmark())
        exports.set("NVTE_ALLOW_UNSAFE_PICKLE_EXTRA_STATE", 1);
    exports.setAll(ofRelease.logging);
    if (plan.architecture().experts > 0)
        setExperts(exports, plan, site);
    exports.setAll(site.profile.env);
    return exports.variables();
}

} // namespace meshplan
