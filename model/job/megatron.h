#pragma once

// What both targets write in the same words, because both end in Megatron-Core's own configuration.

#include "model/job/inputs.h"
#include "model/layout/split.h"
#include "model/site/profile.h"

namespace meshplan {

/// What a target adds to a job.
struct TargetFiles {
    std::string train;
    std::vector<Step> preparing;
    Strings support; ///< files of resources/templates that go along unchanged
};

/// The learning rate and validation in force: the plan's, then MLPerf's, and absent where the recipe decides.
struct Regimen {
    explicit Regimen(const Plan& plan);

    long long horizon; ///< the steps that the schedule and the data are laid out for
    std::optional<double> learningRate;
    std::optional<double> minLearningRate;
    std::optional<long long> warmupSteps;
    long long evalInterval;
    long long evalBatches;
    std::optional<double> targetLoss;
};

void writeSizes(PythonScript& py, const std::string& owner, const Plan& plan, const Split& split);
void writeArchitecture(PythonScript& py, const std::string& config, const Plan& plan);
/// Recompute, offload, loss, fusions and routing.
void writeModelOptions(PythonScript& py, const std::string& config, const Plan& plan);
void writeOptimizer(PythonScript& py, const std::string& optimizer, const Plan& plan);
void writeDataParallel(PythonScript& py, const std::string& ddp, const Plan& plan);
/// The plan's overrides, then the profile's lines.
void writeOverrides(PythonScript& py, const std::string& root, const Plan& plan, const Profile& profile);

/// The arguments that NeMo's MegatronCommOverlapCallback and Bridge's CommOverlapConfig share.
PythonScript::Arguments overlapArguments(const Plan& plan);
/// The name of NVIDIA's tuned tensor overlap for this width and GPU; empty if there is none.
std::string tunedOverlap(const Plan& plan);
/// The arguments of the callback in callbacks.py.
PythonScript::Arguments watchArguments(const Plan& plan);

std::string tokenizerName(const Plan& plan);
std::string runName(const Plan& plan);

} // namespace meshplan
