#include "app/cli/verbs.h"
#include "model/advise/outlook.h"
#include "model/base/errors.h"
#include "model/runs/results.h"

#include <QDateTime>

namespace meshplan::cli {

void printIssues(const std::vector<Issue>& issues, Output& out) {
    Json& list = out.json["issues"] = Json::array();
    for (const Issue& issue : issues) {
        const std::string_view severity = severityNames[size_t(issue.severity)];
        out.line("{}: {} [{}]", severity, issue.message, issue.rule);
        Json fixes = Json::array();
        for (const Fix& fix : issue.fixes) {
            out.line("  fix: {}", fix.label);
            fixes.push_back({{"label", fix.label}, {"set", fix.set}});
        }
        list.push_back({{"rule", issue.rule},
                        {"severity", severity},
                        {"fields", issue.fields},
                        {"message", issue.message},
                        {"fixes", fixes}});
    }
}

void printOutlook(const Plan& plan, const Site& site, const Verdict& verdict, Output& out) {
    if (!verdict.estimate) {
        out.json.update(
            {{"steps", plan.countsSteps() ? Json() : Json(plan.steps())}, {"jobs", nullptr}, {"goodput", nullptr}});
        return;
    }
    const Outlook outlook(plan, site, *verdict.estimate);
    out.json.update(outlook.json());
    if (!outlook.isBenchmark && verdict.validButForRelease)
        out.line("{}", outlook.describe());
}

void printVerdict(const Verdict& verdict, Output& out) {
    out.json["valid"] = verdict.valid;
    out.json["fits"] = verdict.estimate ? Json(fitNames[size_t(verdict.estimate->fit)]) : Json();
    printIssues(verdict.issues, out);
    out.status = verdict.valid && !verdict.overflows() ? Fine : BadPlan;
}

Json runJson(const Run& run) {
    Json ids = Json::array();
    Json steps = Json::array();
    for (const JobStatus& job : run.jobs) {
        ids.push_back(job.id);
        steps.push_back({{"step", job.step},
                         {"job", job.id},
                         {"state", job.state.word()},
                         {"log", run.location().logOf(job.step)}});
    }
    const auto measured = [](double value) { return value > 0 ? Json(value) : Json(); };
    const Places places = placesOf(run);
    return {{"run", run.id},
            {"state", run.state.word()},
            {"jobs", ids},
            {"dir", run.folder},
            {"checkpoints", places.checkpoints},
            {"export", places.model},
            {"name", run.name},
            {"cluster", run.cluster},
            {"created", QDateTime::fromSecsSinceEpoch(run.created, Qt::UTC).toString(Qt::ISODate).toStdString()},
            {"reason", run.reason},
            {"finished", run.finished},
            {"diagnosis", run.diagnosis.cause},
            {"failure_line", run.diagnosis.line},
            {"failed_node", run.diagnosis.node},
            {"steps", steps},
            {"trial", run.trial},
            {"estimated_step_seconds", run.estimatedSeconds},
            {"measured_step_seconds", measured(run.measuredSeconds)},
            {"measured_reserved_gib", measured(run.measuredBytes / gib)},
            {"measured_rates", run.measuredRates.empty() ? Json() : fromJsonText(run.measuredRates)},
            {"calibrates", run.calibrates}};
}

const std::string& operand(const Arguments& arguments, std::string_view what) {
    if (arguments.positional.size() != 1)
        throw InputError("expected one {}", what);
    return arguments.positional.front();
}

Run namedRun(const History& history, const Arguments& arguments) {
    return history.find(operand(arguments, "RUN"), arguments.has("cluster") ? arguments.namedProfile().name : "");
}

Profile profileOf(const Run& run, const Arguments& arguments) {
    if (!arguments.has("cluster"))
        return profileFor(run);
    Profile profile = arguments.namedProfile();
    if (!leadsTo(profile, run))
        throw InputError("{} was submitted to another host, or as another user, than {} names now; leave out --cluster",
                         run.id, arguments.text("cluster"));
    return profile;
}

} // namespace meshplan::cli
