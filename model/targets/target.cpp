#include "model/targets/target.h"

#include "model/base/errors.h"
#include "model/site/ranks.h"
#include "model/targets/bridge/bridge.h"
#include "model/targets/megatron/megatron.h"
#include "model/targets/nemo2/nemo2.h"

namespace meshplan {
namespace {

constexpr std::array targetCodes{
    TargetCode{"nemo2", nemo2::writeJob, nemo2::readLogLine},
    TargetCode{"bridge", bridge::writeJob, readMegatronLogLine},
    TargetCode{"megatron", megatron::writeJob, readMegatronLogLine},
};

const TargetCode& codeOf(const Target& target) {
    const auto* const code = std::ranges::find(targetCodes, target.id, &TargetCode::id);
    if (code == targetCodes.end())
        throw std::logic_error("no code writes jobs for the target " + target.id);
    return *code;
}

} // namespace

Job writeJob(const Resolved& plan, const Profile& profile) {
    if (!plan.hasKnownRelease())
        throw InputError("meshplan writes no {} job for release {}", plan.target->id, plan.release());
    if (!plan.unsettled.empty())
        throw InputError("there is no job until you have dealt with what the plan lists as unsettled, and removed it. "
                         "The first is {}",
                         plan.unsettled.front());
    Split split;
    if (!plan.recipe().exists() || !hasRankGrid(plan) || !split.assign(plan))
        throw InputError("there is no job until the plan's errors are fixed");
    Job job = codeOf(*plan.target).writeJob(plan, split, profile);
    job.modules.push_back({"versions.json", toJsonText(plan.knownRelease().versions, 2) + "\n"});
    return job;
}

LogLine readLogLine(std::string_view line) {
    for (const TargetCode& code : targetCodes) {
        if (const LogLine said = code.readLogLine(line); said.step || said.reservedBytes > 0)
            return said;
    }
    return {};
}

} // namespace meshplan
