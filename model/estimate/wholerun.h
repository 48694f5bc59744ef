#pragma once

#include "model/plan/resolved.h"
#include "model/site/site.h"

namespace meshplan {

/// An automatic chain may spend this many times its estimate.
inline constexpr double ceilingOverEstimate = 1.5;

/// A run from its first job to its last: the steps, and the starts, saves, validations and failures between them.
/// Where the job has yet to count its steps, the figures are for a billion tokens.
struct WholeRun {
    double steps = 0;
    double seconds = 0; ///< for which it holds its GPUs
    double goodput = 1; ///< the share of that time in steps that are kept
    double startSeconds = 0;
    double saveSeconds = 0;
    int saveInterval = 0;
    double jobsNeeded = 1; ///< infinite if no job gets through a step
    int jobs = 1;          ///< that it queues
    double checkpointBytes = 0;
    double storageBytes = 0; ///< at the most: checkpoints, imported weights and the export
};

/// The run that the job makes. A benchmark takes its steps and nothing else.
WholeRun wholeRun(const Plan& plan, const Site& site, double stepSeconds);
/// The run that days and cost are given for. It trains for real on the token budget, if the plan has one.
WholeRun pricedRun(const Plan& plan, const Site& site, double stepSeconds);

/// The plan, with the pace that its `auto` values come to on this cluster.
Resolved resolveOn(const Plan& plan, const Site& site);

} // namespace meshplan
