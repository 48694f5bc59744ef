// libFuzzer's entry to the parsers that meshplan has of its own. The first byte chooses one.
#include "model/advise/check.h"
#include "model/base/errors.h"
#include "model/cluster/slurm/jobfolder.h"
#include "model/cluster/slurm/probe.h"
#include "model/import/import.h"
#include "model/plan/planfile.h"
#include "model/runs/diagnosis.h"
#include "model/runs/progress.h"
#include "model/runs/run.h"
#include "model/search/space.h"
#include "model/site/timelimit.h"

using namespace meshplan;

namespace {

void answer(const std::string& text) {
    const Plan plan = parsePlan(parseYaml(text));
    if (check(plan, {}).valid)
        renderJob(plan, {});
}

void parse(int parser, const std::string& text) {
    Progress progress;
    switch (parser) {
    case 0:
        return (void)check(changed({}, {{"model", "llama3-8b"}, {"gpu", "h100"}, {"pp", 2}, {"pipeline_layout", text}}),
                           {});
    case 1:
        if (const auto seconds = parseTimeLimit(text); seconds && parseTimeLimit(formatTimeLimit(*seconds)) != seconds)
            std::abort();
        return;
    case 2:
        progress.read(text);
        std::ignore = progress.stepSeconds();
        return (void)diagnose(text, JobState::Failed, "");
    case 3:
        for (const auto& [tag, status] : parseStatus(text)) {
            Run run;
            run.update(status, 1);
            std::ignore = run.outcome();
        }
        return;
    case 4: return (void)profileText(filledFrom({}, parseFacts(text)));
    case 5: return Pins().add(text);
    case 6: return answer("{model: mixtral-8x7b, gpu: h100, " + text + "}");
    case 7: return (void)importText(text);
    case 8:
        return (void)importFlags(
            {.flags = words("--num-layers 4 --hidden-size 64 --num-attention-heads 4 " + text, " ")});
    default: return answer("{gpu: h100, model: {base: nemotronh-8b, " + text + "}}");
    }
}

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
    try {
        if (size > 0)
            parse(data[0] % 10, {data + 1, data + size});
    } catch (const InputError&) { // NOLINT(bugprone-empty-catch): a refusal is a right answer
    }
    return 0;
}
