#pragma once

// The run_config.yaml that Megatron-Bridge saves with each checkpoint. It names most things as Megatron-LM does.

#include "model/plan/plan.h"

#include <map>

namespace meshplan::bridge {

bool isRunConfig(std::string_view text);

/// The config as Megatron-LM's table of arguments would have it, with world_size.
std::map<std::string, std::string> argumentsOf(const Json& config);

/// The keys of the plan that those arguments cannot say.
Json keysOf(const Json& config);

/// Turns the plan that the arguments gave into one for Bridge.
void moveToBridge(Plan& plan, const Json& config);

} // namespace meshplan::bridge
