#include "model/plan/plan.h"

#include <fmt/format.h>

#include <cmath>

namespace meshplan {

std::string Plan::name() const {
    if (givenName)
        return *givenName;
    const std::string experts = architecture().experts > 0 ? fmt::format("_ep{}_etp{}", ep, etp()) : "";
    return fmt::format("{}_{}_{}_{}nodes_tp{}_pp{}_cp{}_vp{}{}_{}mbs_{}gbs", taskNames[size_t(task)],
                       replaced(model->id().empty() ? "custom" : model->id(), "-", "_"),
                       replaced(std::string(precisionNames[size_t(precision)]), "-", "_"), nodes(), tp, pp, cp, vp,
                       experts, microBatch, globalBatch());
}

double Plan::stepsForBudget() const {
    return tokenBudget ? std::ceil(*tokenBudget / double(globalBatch()) / seqLen()) : steps;
}

std::string Plan::targetRelease() const {
    return target == Target::Nemo2 ? "25.09" : "26.08";
}

bool Plan::expandableSegments() const {
    // NCCL cannot register expandable segments, and NeMo's launcher drops them for CUDA graphs.
    return givenExpandableSegments.value_or(!userBuffers && !(recordsGraphs() && target == Target::Nemo2));
}

GraphImpl Plan::graphImpl() const {
    const bool local = target == Target::Nemo2 || graphScope.has(Module::FullIteration);
    return givenGraphImpl.value_or(local ? GraphImpl::Local : GraphImpl::TransformerEngine);
}

Json Plan::data() const {
    if (givenData.empty())
        return task == Task::Pretrain ? "mock" : "squad";
    return givenData.size() == 1 ? Json(givenData.front()) : Json(givenData);
}

bool Plan::isBenchmark() const {
    return givenData.empty() ||
           (givenData.size() == 1 && (givenData.front() == "mock" || givenData.front() == "squad"));
}

std::string Plan::tokenizer() const {
    return givenTokenizer.value_or(data() == "mock" ? "none" : "model");
}

bool Plan::importsWeights() const {
    if (task == Task::Pretrain || !initialCheckpoint.empty())
        return false;
    // NeMo benchmarks its vision-language models, and all models on mock data, from random weights.
    return target != Target::Nemo2 || (fineTunesText() && data() != "mock");
}

bool Plan::packsByDefault() const {
    return fineTunesText() && !architecture().hybrid && data() != "mock";
}

bool Plan::packedSequences() const {
    return fineTunesText() && givenPackedSequences.value_or(microBatch == 1 && packsByDefault());
}

int Plan::ranksPerNode() const {
    int ranks = std::min(gpus(), gpusPerNode());
    while (gpus() % ranks != 0)
        --ranks;
    return ranks;
}

} // namespace meshplan
