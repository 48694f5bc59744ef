// For each plan on standard input, one to a line: meshplan's errors, and the job that it would be without them.
#include "model/base/errors.h"
#include "model/cluster/slurm/jobfolder.h"
#include "model/plan/planfile.h"
#include "model/rules/rules.h"

#include <iostream>

namespace meshplan {
namespace {

Json filesOf(const Plan& plan) {
    Json files = Json::object();
    try {
        for (const JobFile& file : renderJob(plan, {}))
            files[file.name] = file.text;
    } catch (const InputError&) { // there is no recipe, or the sizes define no layout
        return nullptr;
    }
    return files;
}

Json answerFor(const std::string& line) {
    const Plan plan = changed({}, fromJsonText(line));
    Json errors = Json::array();
    for (const Issue& issue : findIssues(plan, {})) {
        if (issue.severity == Severity::Error)
            errors.push_back({{"rule", issue.rule}, {"message", issue.message}});
    }
    return {{"errors", errors}, {"plan", completeForm(plan)}, {"files", filesOf(plan)}};
}

} // namespace
} // namespace meshplan

int main() {
    try {
        for (std::string line; std::getline(std::cin, line);)
            std::cout << meshplan::toJsonText(meshplan::answerFor(line)) << '\n' << std::flush;
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
