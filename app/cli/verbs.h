#pragma once

#include "app/cli/arguments.h"
#include "model/advise/check.h"
#include "model/runs/tracker.h"

#include <fmt/ranges.h>

namespace meshplan::cli {

enum Status : std::uint8_t { Fine = 0, BadPlan = 1, BadInput = 2, ClusterFailed = 3, InternalError = 4 };

/// What a verb has to say, in both forms; main() prints one.
struct Output {
    Json json = Json::object();
    std::string text;
    std::string jsonText; ///< instead of `json`, for output too large to build as a tree
    Status status = Fine;

    template <typename... Args>
    void line(fmt::format_string<Args...> format, Args&&... args) {
        fmt::format_to(std::back_inserter(text), format, std::forward<Args>(args)...);
        text += '\n';
    }
};

/// What a verb needs a profile for, which decides the keys of it that the verb takes as flags.
enum class ProfileUse : std::uint8_t { Verdict, Cost, Job, Submission, Probe, Calibration };

struct Verb {
    std::string_view name;
    std::string_view operands;
    std::string_view summary;
    std::string_view example;
    void (*run)(const Arguments&, Output&);
    std::vector<Option> options;
    bool takesKeys = true; ///< of a plan and a profile, as flags
    ProfileUse profileUse = ProfileUse::Verdict;
};

const std::vector<Verb>& verbs();
std::string helpText();
std::string helpText(const Verb& verb);
/// Throws an InputError for an option, key or operand that the verb would ignore.
void requireAllUsed(const Verb& verb, const Arguments& arguments);
/// --global-batch for global_batch.
std::string flagOf(std::string_view key);

void runNew(const Arguments& arguments, Output& out);
void runImport(const Arguments& arguments, Output& out);
void runCatalog(const Arguments& arguments, Output& out);
void runCheck(const Arguments& arguments, Output& out);
void runEstimate(const Arguments& arguments, Output& out);
void runLayout(const Arguments& arguments, Output& out);
void runSearch(const Arguments& arguments, Output& out);
void runRender(const Arguments& arguments, Output& out);
void runSubmit(const Arguments& arguments, Output& out);
void runResume(const Arguments& arguments, Output& out);
void runExport(const Arguments& arguments, Output& out);
void runRuns(const Arguments& arguments, Output& out);
void runLogs(const Arguments& arguments, Output& out);
void runDiagnose(const Arguments& arguments, Output& out);
void runCancel(const Arguments& arguments, Output& out);
void runProbe(const Arguments& arguments, Output& out);
void runSecret(const Arguments& arguments, Output& out);
void runCalibrate(const Arguments& arguments, Output& out);
void runMeasure(const Arguments& arguments, Output& out);
void runReference(const Arguments& arguments, Output& out);

// What several verbs print alike.
void printIssues(const std::vector<Issue>& issues, Output& out);
/// Adds `steps`, `jobs`, `goodput` and what else a whole run takes.
void printOutlook(const Plan& plan, const Site& site, const Verdict& verdict, Output& out);
/// Adds `valid`, `fits` and `issues`, and sets the status.
void printVerdict(const Verdict& verdict, Output& out);
Json runJson(const Run& run);
/// The one operand that a verb needs.
const std::string& operand(const Arguments& arguments, std::string_view what);

/// The run that the operand names; with --cluster, among the runs of that cluster.
Run namedRun(const History& history, const Arguments& arguments);
/// The profile to reach a run with: that of --cluster if it is given, which must lead to the run.
Profile profileOf(const Run& run, const Arguments& arguments);

/// Prints the verdict, and why the plan is not submitted if it is not.
bool mayBeSubmitted(const Plan& plan, const Site& site, bool mayOverflow, Output& out);
/// Submits the plan, or with --test-only checks it against the cluster.
void submitOrTest(Cluster& cluster, const Plan& plan, const Site& site, SubmitOptions options,
                  const Arguments& arguments, Output& out);

/// Asks on the terminal, or through SSH_ASKPASS where there is none.
Prompter terminalPrompter(const Arguments& arguments);

} // namespace meshplan::cli
