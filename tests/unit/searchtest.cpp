#include "model/search/search.h"
#include "model/advise/check.h"
#include "model/estimate/estimator.h"
#include "model/plan/planfile.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

namespace meshplan::test {

class SearchTest : public QObject {
    Q_OBJECT

    static Plan llama() { return planFromYaml("{model: llama3-70b, gpu: h100, gpus: 64, tp: 3, global_batch: 128}"); }

    static Json speeds(const SearchResult& result) {
        Json list = Json::array();
        for (const Candidate& candidate : result.best)
            list.push_back({int(candidate.fit), candidate.tokensPerGpuSecond});
        return list;
    }

private slots:
    void pruningFindsWhatBruteForceFinds() {
        Random random(10);
        for (int round = 0; round < 10; ++round) {
            Plan plan = random.validPlan();
            plan.givenGlobalBatch = 192;
            plan.givenGpus = std::min(plan.gpus(), 64);
            const SearchResult pruned = search(plan, {}, {.top = 8});
            const SearchResult all = search(plan, {}, {.top = 8, .exhaustive = true});
            EXPECT(speeds(pruned) == speeds(all), "{}\n{}\n{}", toJsonText(savedForm(plan)), toJsonText(speeds(pruned)),
                   toJsonText(speeds(all)));
        }
    }

    /// The bounds that pruning rests on, at sizes where brute force would be slow.
    void boundsHoldForEveryLayout() {
        Random random(16);
        for (int round = 0; round < 150; ++round) {
            Resolved plan = resolve(changed(random.validPlan(), {{"recompute_layers", 0}}));
            Split split;
            QVERIFY(split.assign(plan));
            const Site site;
            double lastSetsBytes = 0;
            for (Space space(plan, {}); !space.moduleSets.empty(); space.moduleSets.pop_back()) {
                plan.recomputeModules = space.moduleSets.back();
                Estimator estimator(plan, site);
                estimator.prepare();
                const double bound = estimator.mostTokensPerGpuSecond(split);
                const Estimate whole = estimator.finish(split);
                QVERIFY(bound >= whole.tokensPerGpuSecond);
                QCOMPARE(estimator.finishIfFitting(split) == nullptr, whole.fit == Fit::No);
                const StageEstimate& first = whole.stages.front();
                if (lastSetsBytes == 0)
                    lastSetsBytes =
                        first.totalBytes - first.part(MemoryPart::Slack) - first.part(MemoryPart::Workspace);
                QCOMPARE_LE(lastSetsBytes, first.totalBytes);
            }
        }
    }

    /// Without the search's own list of candidates.
    void noPlanByHandIsBetter() {
        const Plan start = planFromYaml("{model: mixtral-8x7b, gpu: h100, gpus: 32, global_batch: 64}");
        const Candidate best = search(start, {}, {.top = 1}).best.at(0);
        Random random(11);
        int safe = 0;
        for (int round = 0; round < 20'000; ++round) {
            Plan plan = start;
            for (int* size :
                 {&plan.tp, &plan.pp, &plan.vp, &plan.cp, &plan.ep, &plan.microBatch, &plan.givenEtp.emplace()})
                *size = random.of({1, 1, 2, 4, 8});
            plan.recomputeLayers = random.of({0, 0, 1, 3});
            plan.fsdp = random.upTo(3) == 0;
            if (const Verdict verdict = check(plan, {}); verdict.valid && verdict.estimate.value().fit == Fit::Yes) {
                ++safe;
                QCOMPARE_LE(verdict.estimate.value().tokensPerGpuSecond, best.tokensPerGpuSecond);
            }
        }
        QCOMPARE_GT(safe, 100);
    }

    void resultsAreWhatCheckSays() {
        Random random(12);
        for (int round = 0; round < 20; ++round) {
            const Plan plan = random.validPlan();
            const SearchResult result = search(plan, {}, {});
            QVERIFY(std::ranges::is_sorted(result.best, {},
                                           [](const Candidate& c) { return std::pair(c.fit, -c.tokensPerGpuSecond); }));
            for (const Candidate& found : result.best) {
                const Verdict verdict = check(planFromYaml(planText(found.plan)), {});
                const Estimate& e = verdict.estimate.value();
                QVERIFY(verdict.valid && e.fit == found.fit && e.tokensPerGpuSecond == found.tokensPerGpuSecond &&
                        e.fullest().totalBytes == found.peakBytes);
                QVERIFY(found.plan.globalBatch() == plan.globalBatch() && found.plan.gpus() == plan.gpus() &&
                        found.plan.seqLen() == plan.seqLen());
            }
        }
    }

    void keepsToPins() {
        SearchOptions options;
        for (const char* pin : {"tp<=4", "pp=4,8", "cp=1..2", "fsdp=false", "precision=fp8-cs"})
            options.pins.add(pin);
        const SearchResult result = search(llama(), {}, options);
        QVERIFY(result.best.size() > 3);
        for (const Candidate& found : result.best)
            QVERIFY(found.plan.tp <= 4 && (found.plan.pp == 4 || found.plan.pp == 8) && found.plan.cp <= 2 &&
                    found.plan.precision == Precision::Fp8Current);
        EXPECT_TEXT(refusal([&] { options.pins.add("tpp=4"); }), "Did you mean");
    }

    void keepsSequencesPackedOrNot() {
        for (const int microBatch : {1, 2}) {
            const Plan plan = changed(llama(), {{"task", "sft"}, {"seq_len", 2048}, {"micro_batch", microBatch}});
            const SearchResult result = search(plan, {}, {.top = 15});
            QCOMPARE(result.best.size(), 15U);
            for (const Candidate& found : result.best)
                QCOMPARE(resolve(found.plan).data.isPacked, microBatch == 1);
            QCOMPARE(std::ranges::count(check(plan, {}).issues, "packing-off", &Issue::rule), microBatch - 1);
        }
        SearchOptions asFineTuning{.top = 1};
        asFineTuning.pins.add("task=sft");
        QVERIFY(resolve(search(llama(), {}, asFineTuning).best.at(0).plan).data.isPacked);
    }

    void namesATieAndChargesForWhatIsUnmeasured() {
        const Plan plan = planFromYaml("{model: deepseek-v3, target: bridge, gpu: gb200, gpus: 256, global_batch: "
                                       "2048, moe_dispatcher: hybridep, moe_routing: forced-balance}");
        const SearchResult result = search(plan, {}, {});
        const Candidate& first = result.best.at(0);
        QVERIFY(!hasUnmeasuredLayout(first.plan, Topology(first.plan, {})));
        for (int place = 0; const Candidate& candidate : result.best)
            QCOMPARE(place++ < result.tiedCount(),
                     candidate.fit == first.fit && candidate.stepSeconds < 1.04 * first.stepSeconds);
        EXPECT_TEXT((SearchResult{.best = {first, first}}.describeTie()), "The first 2 are a tie");
        QCOMPARE((SearchResult{.best = {first}}.describeTie()), "");
    }

    void findsTheFewestGpus() {
        const SearchResult curve = searchScaling(llama(), {}, {});
        QVERIFY(curve.best.size() > 3);
        QVERIFY(search(changed(llama(), {{"gpus", curve.best.front().plan.gpus() - 8}}), {}, {.top = 1}).best.empty());
        QCOMPARE_LT(curve.best[2].stepSeconds, curve.best[0].stepSeconds);
    }

    void stopsWhenAsked() {
        const std::stop_source source;
        source.request_stop();
        QCOMPARE(search(llama(), {}, {.stop = source.get_token()}).estimated, 0);
    }
};

const Suite<SearchTest> searchSuite("search");

} // namespace meshplan::test

#include "searchtest.moc"
