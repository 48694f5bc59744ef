#pragma once

// What a target has in code. All else about it is in the files of its releases.

#include "model/job/job.h"
#include "model/job/logline.h"
#include "model/layout/split.h"
#include "model/plan/resolved.h"

namespace meshplan {

struct TargetCode {
    std::string_view id; ///< as in resources/targets/targets.json
    Job (*writeJob)(const Resolved&, const Split&, const Profile&);
    LogLine (*readLogLine)(std::string_view);
};

/// `plan` comes from resolveOn(). Throws an InputError if the release is unknown, has no recipe for the plan, or the
/// sizes define no layout.
Job writeJob(const Resolved& plan, const Profile& profile);

/// A log does not say which target wrote it, so each of them tries the line.
LogLine readLogLine(std::string_view line);

} // namespace meshplan
