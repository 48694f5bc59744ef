#pragma once

#include "model/site/site.h"

namespace meshplan {

struct JobFile {
    std::string name;
    std::string text;
    bool executable = false;
};

/// The job's folder. The same plan and profile always give the same bytes. Throws an InputError if the target has no
/// recipe for the plan or its sizes define no layout.
std::vector<JobFile> renderJob(const Plan& plan, const Site& site);

/// The container image, as the profile's runtime spells it.
std::string imageOf(const Plan& plan, const Profile& profile);

} // namespace meshplan
