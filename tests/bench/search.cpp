// Times the search. Prints one JSON object, which compare.py sets beside the yardstick.
#include "model/search/search.h"
#include "model/advise/recommend.h"
#include "model/catalog/catalog.h"
#include "tests/reference/reference.h"

#include <fmt/format.h>

#include <chrono>

using namespace meshplan;

namespace {

double layoutsPerCpuSecond(const Plan& plan) {
    const std::clock_t start = std::clock();
    double layouts = 0;
    while (std::clock() - start < 2 * CLOCKS_PER_SEC)
        layouts += double(search(plan, {}, {.exhaustive = true}).estimated);
    return layouts / (double(std::clock() - start) / CLOCKS_PER_SEC);
}

/// Every model, on counts with few and with many divisors.
Json slowestSearch(const std::function<void(const Plan&)>& work, std::initializer_list<int> counts) {
    Json slowest = {{"seconds", 0.0}};
    for (const ModelPtr& model : catalog().models()) {
        for (const char* gpu : {"h100", "gb200"}) {
            for (const int gpus : counts) {
                Plan plan = planOf({{"model", model->id()},
                                    {"gpu", gpu},
                                    {"gpus", gpus},
                                    {"global_batch", 4 * gpus},
                                    {"target", "bridge"}});
                if (!plan.recipe().exists())
                    plan.target = &targetNamed("nemo2");
                const auto start = std::chrono::steady_clock::now();
                work(plan);
                if (const double seconds =
                        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
                    seconds > slowest["seconds"])
                    slowest = {{"seconds", seconds}, {"plan", fmt::format("{} on {} {}", model->id(), gpus, gpu)}};
            }
        }
    }
    return slowest;
}

} // namespace

int main() try {
    const auto thirty = [](const Plan& plan) { search(plan, {}, {.top = 30}); };
    const Json figures = {
        {"gpt3", layoutsPerCpuSecond(planFromYaml("{model: gpt3-175b, gpu: h100, gpus: 512, global_batch: 2048}"))},
        {"deepseek",
         layoutsPerCpuSecond(planFromYaml("{model: deepseek-v3, gpu: h100, gpus: 2048, global_batch: 8192}"))},
        {"slowest search up to 16,384 GPUs", slowestSearch(thirty, {8, 96, 1024, 5760, 15360, 16384})},
        {"slowest search at 163,840 GPUs", slowestSearch(thirty, {163840})},
        {"slowest search over GPU counts",
         slowestSearch([](const Plan& plan) { searchScaling(plan, {}, {}); }, {2048})}};
    fmt::print("{}\n", toJsonText(figures));
    return 0;
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
}
