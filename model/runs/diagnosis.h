#pragma once

#include "model/cluster/slurm/jobstate.h"
#include "model/plan/findings.h"
#include "model/site/site.h"

#include <stop_token>

namespace meshplan {

/// An extended regular expression for the lines that diagnose() knows, so that the cluster can pick them from a long
/// log.
std::string failurePattern();

/// The name of the cause of a failure; empty if it is unknown. One dead rank makes all others time out, so the earliest
/// specific line of the log wins over symptoms, and the log over Slurm's state.
std::string diagnose(std::string_view log, const JobState& state, std::string_view reason);

/// What that cause means, and what to do about it.
std::string adviceFor(std::string_view cause);

/// Changes to the plan that address the cause, where any do. This may search.
std::vector<Fix> fixesForFailure(std::string_view cause, const Plan& plan, const Site& site,
                                 const std::stop_token& stop = {});

} // namespace meshplan
