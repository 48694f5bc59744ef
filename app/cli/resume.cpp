#include "model/runs/resume.h"
#include "app/cli/verbs.h"

namespace meshplan::cli {
namespace {

/// An edit of the named profile, made on the advice after a failure, must not be passed over in silence.
void noteProfileChanges(const Run& run, const Profile& used) {
    Strings keys;
    const Json changes = profileTable().changes(profileFor(run), used);
    for (const auto& [key, value] : changes.items())
        keys.push_back(key);
    if (!keys.empty())
        fmt::print(stderr,
                   "meshplan-cli: the profile {0} differs in {1} from the run's own settings, which are used; add "
                   "--cluster {0} to take the profile's.\n",
                   run.cluster, fmt::join(keys, ", "));
}

} // namespace

void runResume(const Arguments& arguments, Output& out) {
    History history;
    const Run run = namedRun(history, arguments);
    const Site site = arguments.siteOn(arguments.has("cluster") ? profileOf(run, arguments) : profileToResume(run));
    Cluster cluster(site.profile);
    cluster.prompter = terminalPrompter(arguments);
    const Plan plan = planToResume(history, cluster, run, arguments.planKeys);
    if (!arguments.has("cluster"))
        noteProfileChanges(run, profileToResume(run));
    // A plan that has run as it is needs no second consent to its memory.
    if (mayBeSubmitted(plan, site, arguments.has("force") || arguments.planKeys.empty(), out))
        submitOrTest(cluster, plan, site, {.resumes = true}, arguments, out);
}

} // namespace meshplan::cli
