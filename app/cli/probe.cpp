#include "model/cluster/slurm/probe.h"
#include "app/cli/verbs.h"
#include "model/base/errors.h"

namespace meshplan::cli {

void runProbe(const Arguments& arguments, Output& out) {
    const Path file = arguments.has("save") ? profilePath(arguments.text("save")) : Path();
    if (std::filesystem::exists(file) &&
        !(arguments.has("cluster") && std::filesystem::equivalent(file, profilePath(arguments.text("cluster")))))
        throw InputError("{} exists; to update it, name it with --cluster too", file.string());
    Cluster cluster(arguments.cluster().profile);
    cluster.prompter = terminalPrompter(arguments);
    const ClusterFacts facts = probe(cluster);
    const Profile filled = filledFrom(cluster.profile(), facts);
    out.line("{}", facts.summary());
    out.json = {{"summary", facts.summary()}, {"profile", profileTable().changes(filled)}};
    if (file.empty())
        return;
    writeProfile(file, filled);
    out.line("Wrote {}", file.string());
}

} // namespace meshplan::cli
