#include "app/cli/verbs.h"
#include "model/base/errors.h"
#include "model/cluster/cluster.h"

#include <unistd.h>

namespace meshplan::cli {

void runSecret(const Arguments& arguments, Output& out) {
    const std::string& name = operand(arguments, "NAME; the value is read from standard input");
    Cluster cluster(arguments.cluster().profile);
    cluster.prompter = terminalPrompter(arguments);
    const bool typed = isatty(STDIN_FILENO) != 0 && cluster.prompter.ask;
    cluster.storeSecret(
        name, std::string(trimmed(typed ? cluster.prompter.ask("The value:", false).value_or("") : readText("-"))));
    out.json = {{"stored", name}, {"file", cluster.profile().secretsFile}};
    out.line("Stored {} in {} on the cluster, readable only by you.", name, cluster.profile().secretsFile);
}

} // namespace meshplan::cli
