#pragma once

#include "model/plan/findings.h"
#include "model/runs/tracker.h"

namespace meshplan {

/// The changes that make a run's plan, or another layout of it, continue from that run's checkpoints. Empty for a
/// benchmark.
Json continuationOf(const Run& run, const Plan& plan);

/// Whether the run has ended before the last step of a training that saves checkpoints.
bool isResumable(const Run& run);

/// The plan that continues `run`, with `changes` on top. It first brings the runs of that cluster up to date. Throws an
/// InputError for a benchmark, a live run, changes that make it another training, or when no step is left.
Plan planToResume(History& history, Cluster& cluster, const Run& run, const Json& changes);

/// The settings that the run was submitted with, and today's way to log in.
Profile profileToResume(const Run& run);

/// The nodes that the profile excludes, those that the run did, and the one that made it fail.
Strings nodesToExclude(const Run& run, const Profile& profile);

/// What to do about a failed run, without fixes.
Issue failureOf(const Run& run);
/// Changes to the run's plan that address its failure and continue from its checkpoints. This may search.
std::vector<Fix> fixesForRun(const Run& run, const std::stop_token& stop = {});

} // namespace meshplan
