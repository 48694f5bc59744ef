#include "model/cluster/slurm/jobfolder.h"

#include "model/cluster/slurm/scripts.h"
#include "model/estimate/wholerun.h"
#include "model/job/export.h"
#include "model/plan/planfile.h"
#include "model/targets/target.h"

namespace meshplan {

std::vector<JobFile> renderJob(const Plan& plan, const Site& site) {
    const Resolved resolved = resolveOn(plan, site);
    return renderJob(writeJob(resolved, site.profile), resolved, site);
}

std::vector<JobFile> renderJob(const Job& job, const Resolved& plan, const Site& site) {
    validate(site.profile);
    std::vector<JobFile> files{{"plan.yaml", planText(plan)}};
    std::vector<Step> steps = job.steps;
    std::ranges::stable_partition(steps, &Step::trains); // people look for it first
    for (const Step& step : steps) {
        files.push_back({step.name + ".py", step.python});
        files.push_back({step.name + ".sbatch", sbatchScript(plan, site, step), true});
    }
    files.push_back({"submit.sh", submitScript(plan, site.profile, job.steps), true});
    if (!plan.isBenchmark() && std::ranges::any_of(steps, &Step::trains)) {
        files.push_back({"checkpoints.sh", checkpointScript(plan, site.profile), true});
        files.push_back({"attempts.sh", attemptsScript(plan, site.profile)});
    }
    files.push_back({"task.sh", taskScript(plan, site.profile), true});
    files.insert(files.end(), job.modules.begin(), job.modules.end());
    files.push_back(checksumsOf(files));
    return files;
}

} // namespace meshplan
