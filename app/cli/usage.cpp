// Refuses what a verb would ignore.
#include "app/cli/verbs.h"
#include "model/base/errors.h"

#include <set>

namespace meshplan::cli {
namespace {

bool changesVerdict(std::string_view key) {
    static const std::set<std::string_view> keys{"time_limit",       "signal_seconds",
                                                 "runtime",          "mounts",
                                                 "max_nodes",        "max_time",
                                                 "nvlink_domain",    "network_gbit_per_s",
                                                 "max_jobs",         "failures_per_gpu_hour",
                                                 "storage_gb_per_s", "fabric"};
    return keys.contains(key);
}

bool addsRun(const Arguments& arguments) {
    return arguments.has("log") || arguments.has("step-seconds");
}

bool isUsed(const Field& field, ProfileUse use, const Arguments& arguments) {
    const std::string_view key = field.key;
    if (key == "version")
        return false;
    switch (use) {
    case ProfileUse::Verdict: return changesVerdict(key);
    case ProfileUse::Cost: return changesVerdict(key) || key == "price_per_gpu_hour";
    case ProfileUse::Job: return !field.traits.isLogin && key != "price_per_gpu_hour" && key != "stand_in";
    case ProfileUse::Submission: return key != "price_per_gpu_hour";
    case ProfileUse::Probe:
        if (key == "max_nodes" || key == "max_time" || key == "slurm_version") // the cluster says these
            return false;
        return isLoginField(field) || key == "partition" || arguments.has("save") || arguments.has("json");
    case ProfileUse::Calibration:
        if (key == "host" || key == "transport") // they stand for the unnamed cluster
            return !arguments.has("cluster");
        return addsRun(arguments) &&
               (key == "fabric" || key == "network_gbit_per_s" || key == "nvlink_domain" || key == "stand_in");
    }
    return false;
}

void requireUsedOptions(const Verb& verb, const Arguments& arguments) {
    for (const Option& option : verb.options) {
        const std::string name(option.name);
        if (!arguments.has(name))
            continue;
        if (!option.repeats && !option.value.empty() && arguments.all(name).size() > 1)
            throw InputError("--{} is given more than once, but takes one value", name);
        if (!option.needs.empty() && !arguments.has(std::string(option.needs)))
            throw InputError("--{} has no effect without --{}", name, option.needs);
        if (!option.excludes.empty() && arguments.has(std::string(option.excludes)))
            throw InputError("--{} has no effect with --{}", name, option.excludes);
    }
}

} // namespace

std::string flagOf(std::string_view key) {
    return "--" + replaced(std::string(key), "_", "-");
}

void requireAllUsed(const Verb& verb, const Arguments& arguments) {
    requireUsedOptions(verb, arguments);
    const Strings& operands = arguments.positional;
    if (verb.operands.empty() && !operands.empty())
        throw InputError("{} takes no operand, but was given '{}'", verb.name, operands.front());
    if (operands.size() > 1) // it is not shown, since after 'secret NAME' it would be the secret
        throw InputError("{} takes one operand, {}, but was given {}", verb.name, verb.operands, operands.size());

    const bool readsPlan =
        verb.profileUse != ProfileUse::Probe && (verb.profileUse != ProfileUse::Calibration || addsRun(arguments));
    const std::string_view condition =
        verb.profileUse == ProfileUse::Calibration ? " without --log or --step-seconds" : "";
    if (!readsPlan && !operands.empty())
        throw InputError("{} reads no plan{}, but was given '{}'", verb.name, condition, operands.front());
    if (!readsPlan && !arguments.planKeys.empty())
        throw InputError("{} reads no plan{}, so {} has no effect", verb.name, condition,
                         flagOf(arguments.planKeys.begin().key()));
    const bool changesKeysAlone = verb.operands == "RUN" || arguments.has("example") || arguments.has("from-run") ||
                                  (verb.profileUse == ProfileUse::Submission && arguments.has("top"));
    if (!arguments.megatronFlags.empty() && (!readsPlan || changesKeysAlone))
        throw InputError("this use of {} takes no flags of Megatron-LM, such as {}", verb.name,
                         arguments.megatronFlags.front());
    for (const auto& [key, value] : arguments.profileKeys.items())
        if (!isUsed(profileTable().at(key), verb.profileUse, arguments))
            throw InputError("{} is a key of the cluster's profile that has no effect on this use of {}; leave it out",
                             flagOf(key), verb.name);
}

} // namespace meshplan::cli
