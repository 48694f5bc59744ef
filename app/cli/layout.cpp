#include "app/cli/verbs.h"
#include "model/base/errors.h"
#include "model/layout/schedule.h"
#include "model/layout/split.h"

#include <numeric>

namespace meshplan::cli {
namespace {

constexpr long long mostPasses = 4'000'000;

std::string layoutJson(const Resolved& plan, const Split& split, const Json& verdict) {
    if (const long long passes = 2LL * plan.microbatches() * plan.vp * plan.pp; passes > mostPasses)
        throw InputError("the schedule of {} microbatches has {} passes, above the limit of {} for listing",
                         plan.microbatches(), passes, mostPasses);
    std::string text = R"({"groups":{)";
    const auto add = [&]<typename... Args>(fmt::format_string<Args...> format, Args&&... args) {
        fmt::format_to(std::back_inserter(text), format, std::forward<Args>(args)...);
    };
    for (size_t group = 0; group < groupNames.size(); ++group)
        add(R"({}"{}":{})", group > 0 ? "," : "", groupNames[group], rankGroups(plan, Group(group)));
    add(R"(}},"stages":[)");
    for (int rank = 0; rank < plan.pp; ++rank) {
        std::vector<std::vector<int>> chunks;
        for (int index = 0; index < plan.vp; ++index) {
            std::vector<int>& layers = chunks.emplace_back(split.chunk(rank, index).layers);
            std::ranges::iota(layers, split.chunk(rank, index).first);
        }
        const Schedule schedule(plan, rank, plan.microbatches());
        add(R"({}{{"pp_rank":{},"chunks":{},"warmup":{},"peak_in_flight":{},"order":[)", rank > 0 ? "," : "", rank,
            chunks, schedule.warmup(), schedule.peakInFlight());
        for (long long index = 0; index < 2 * schedule.forwards(); ++index) {
            const Pass pass = schedule.pass(index);
            add(R"({}["{}",{},{}])", index > 0 ? "," : "", pass.forward ? 'F' : 'B', pass.microbatch, pass.chunk);
        }
        add("]}}");
    }
    add(R"(],"pipeline_layout":"{}",{})", split.text(), toJsonText(verdict).substr(1));
    return text;
}

} // namespace

void runLayout(const Arguments& arguments, Output& out) {
    const Site site = arguments.site();
    const Resolved plan = resolve(arguments.plan(site));
    Split split;
    const bool defined = hasRankGrid(plan) && split.assign(plan);
    for (size_t group = 0; defined && group < groupNames.size(); ++group) {
        const Axis axis = axisOf(plan, Group(group));
        if (axis.size > 1 && (plan.architecture().experts > 0 || Group(group) < Group::Ep))
            out.line("{:9}  {} of {} ranks, {} apart, {}", groupNames[group], counted(plan.gpus() / axis.size, "group"),
                     axis.size, axis.stride,
                     std::array{"within NVLink", "over PCIe",
                                "across the network"}[size_t(Topology(plan, site).reachOf(axis))]);
    }
    for (int rank = 0; defined && rank < plan.pp; ++rank) {
        Strings chunks;
        for (int index = 0; index < plan.vp; ++index)
            chunks.push_back(describeChunk(split.chunk(rank, index)));
        out.line("stage {:<3}  up to {} in flight: {}", rank, Schedule(plan, rank, plan.microbatches()).peakInFlight(),
                 fmt::join(chunks, "; "));
    }
    printVerdict(check(plan, site), out);
    if (defined && arguments.has("json"))
        out.jsonText = layoutJson(plan, split, out.json);
}

} // namespace meshplan::cli
