#include "model/job/job.h"

#include "model/base/errors.h"
#include "model/job/bridge/bridge.h"
#include "model/job/export.h"
#include "model/job/nemo2/nemo2.h"
#include "model/job/slurm.h"
#include "model/layout/ranks.h"
#include "model/plan/planfile.h"

namespace meshplan {

std::vector<JobFile> renderJob(const Plan& asked, const Site& site) {
    const Resolved plan = resolve(asked);
    validate(site.profile);
    Split split;
    if (!plan.recipe().exists() || !hasRankGrid(plan) || !split.assign(plan))
        throw InputError("there is no job until the plan's errors are mended");
    if (!plan.hasKnownRelease())
        throw InputError("meshplan writes no {} job for release {}", plan.target->id, plan.release());
    std::vector<JobFile> files{{"plan.yaml", planText(plan)}};
    const TargetFiles target =
        plan.target->id == "nemo2" ? nemo2Files(plan, split, site.profile) : bridgeFiles(plan, split, site.profile);
    const auto addStep = [&](const Step& step) {
        files.push_back({step.name + ".py", step.python});
        files.push_back({step.name + ".sbatch", sbatchScript(plan, site, step.name), true});
    };
    addStep({"train", target.train});
    Strings preparing;
    for (const Step& step : target.preparing) {
        addStep(step);
        preparing.push_back(step.name);
    }
    files.push_back({"submit.sh", submitScript(plan, site.profile, preparing), true});
    if (!plan.isBenchmark())
        files.push_back({"checkpoints.sh", checkpointScript(plan, site.profile), true});
    files.push_back({"task.sh", taskScript(plan, site.profile), true});
    for (const std::string& name : target.support)
        files.push_back({Path(name).filename().string(), std::string(resource("templates/" + name))});
    files.push_back({"versions.json", toJsonText(plan.knownRelease().versions, 2) + "\n"});
    files.push_back(checksumsOf(files));
    return files;
}

std::string imageOf(const Plan& plan, const Profile& profile) {
    std::string image = profile.image.empty() ? plan.knownRelease().image + ":" + plan.release() : profile.image;
    if (matches(image, R"(\A[/~.]|\.(sqsh|sif)\z)"))
        return image;
    if (profile.runtime == Runtime::Apptainer)
        return contains(image, "://") ? image : "docker://" + replaced(image, "#", "/");
    image = replaced(image, "docker://", "");
    // Older enroot sends REGISTRY/IMAGE to Docker Hub, which answers with a misleading 401.
    if (matches(image, R"(\A([^/#]*[.:][^/#]*|localhost)/)"))
        image[image.find('/')] = '#';
    return image;
}

} // namespace meshplan
