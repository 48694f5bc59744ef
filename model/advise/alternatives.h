#pragma once

#include "model/site/site.h"

namespace meshplan {

/// A change to a plan, and how much it would disturb.
struct Change {
    Json set = Json::object();
    double cost = 0;
};

inline constexpr double costOfChangingTraining = double(Disturbs::Training);

/// Other values worth trying for `key`, the least disturbing first. None drops the user's data or checkpoints.
std::vector<Change> alternatives(const Plan& plan, const Site& site, std::string_view key);

struct SizeChoice {
    int value = 1;
    bool works = false;
};

/// The values that a picker offers for a parallel size, and whether each works with the rest of the plan.
std::vector<SizeChoice> sizeChoices(const Plan& plan, std::string_view key);

} // namespace meshplan
