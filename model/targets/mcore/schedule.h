#pragma once

#include "model/job/python.h"
#include "model/plan/learning.h"

namespace meshplan {

/// Python for what follows from the length of a run: numbers, or expressions where the job counts its steps.
struct ScheduleCode {
    explicit ScheduleCode(const Plan& plan);

    std::string lastStep;
    std::string horizon;
    std::string warmupSteps;
    std::string wsdDecaySteps;
    std::string evalInterval;
};

/// Defines the name that those expressions use.
void writeCountedSteps(PythonScript& script, const Plan& plan);

/// Weight decay, Adam's constants and clipping, on an object with the names of Megatron's OptimizerConfig.
void writeHyperparameters(PythonScript& script, const std::string& optimizer, const Learning& learning);

/// Megatron's name for it.
std::string_view decayStyle(RateSchedule schedule);

} // namespace meshplan
