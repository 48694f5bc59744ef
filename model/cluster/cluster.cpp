#include "model/cluster/cluster.h"

#include "model/base/errors.h"
#include "model/cluster/slurm/shell.h"
#include "model/site/paths.h"

namespace meshplan {

Cluster::Cluster(Profile profile, std::unique_ptr<Transport> transport)
    : m_profile(std::move(profile)), m_transport(transport ? std::move(transport) : makeTransport(m_profile)) {}

Reply Cluster::attempt(const std::string& script, Transport::Seconds limit) {
    // Start-up files may print anything, so the script's own output stands between two marks. bash reads the braces to
    // their end before it runs any of it, which a cut link cannot split.
    constexpr std::string_view start = "<<meshplan 5f1c9a\n";
    constexpr std::string_view end = "\n5f1c9a meshplan>>";
    Reply reply = m_transport->exchange(
        fmt::format("{{\n{0}\nset +euxv; {4}; printf %s '{1}'; printf %s '{1}' >&2\n(\n{2}\n)\nprintf "
                    "%s '{3}' \"$?\" $'\\n'\n}} </dev/null; exit\n",
                    slurmLoadingLines(m_profile), start, script, end, slurmDefaultsOff),
        limit, prompter);
    const size_t first = reply.output.find(start);
    const size_t last = reply.output.rfind(end);
    if (first == std::string::npos || last == std::string::npos)
        throw ClusterError(trimmed(reply.errors).empty() || first != std::string::npos
                               ? "the connection broke before the cluster had answered"
                               : std::string(trimmed(reply.errors)));
    const Strings after = words(reply.output.substr(last + end.size()), "\n");
    reply.status = after.empty() ? 1 : toNumber<int>(after.front()).value_or(1);
    reply.output = reply.output.substr(first + start.size(), last - first - start.size());
    if (const size_t own = reply.errors.find(start); own != std::string::npos)
        reply.errors = trimmed(reply.errors.substr(own + start.size()));
    return reply;
}

std::string Cluster::run(const std::string& script, Transport::Seconds limit) {
    Reply reply = attempt(script, limit);
    if (reply.status != 0)
        throw ClusterError(reply.errors.empty()
                               ? fmt::format("a command on the cluster ended with status {}", reply.status)
                               : reply.errors);
    return std::move(reply.output);
}

void Cluster::storeSecret(const std::string& name, const std::string& value) {
    if (!matches(name, R"(\A[A-Za-z_][A-Za-z0-9_]*\z)") || !matches(value, R"(\A[^\x00-\x1f"']+\z)"))
        throw InputError("a secret needs a variable's name, such as HF_TOKEN, and a value on one line without quotes");
    run(fmt::format("umask 077; file={}; mkdir -p \"${{file%/*}}\" && {{ grep -sv '^\\(export \\)\\?{}=' \"$file\"; "
                    "{}; }} >\"$file.$$\" && mv \"$file.$$\" \"$file\"",
                    shellPath(m_profile.secretsFile), name, printCommand(name + "=" + value + "\n")));
}

std::string printCommand(std::string_view bytes) {
    return "builtin printf %s " + shellQuoted(bytes);
}

} // namespace meshplan
