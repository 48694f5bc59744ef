#include "model/estimate/estimate.h"
#include "model/advise/presets.h"
#include "model/estimate/steprange.h"
#include "model/estimate/timeline.h"
#include "model/plan/planfile.h"
#include "model/rules/rules.h"
#include "tests/reference/accuracy.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

#include <numeric>

namespace meshplan::test {

class EstimateTest : public QObject {
    Q_OBJECT

private slots:
    /// On the runs that the constants were fitted to. `packaging/dev fit` gives the errors on runs left out.
    void errorsStayWithinWhatWasReached() {
        const std::vector<Measurement> runs = measurements();
        const Json stored = fromJsonText(readText(sourcePath("tests/data/errors.json"))).at("Fitted");
        for (const Figure& figure : accuracy(runs, Predictors(runs.size(), &builtInConstants()))) {
            EXPECT(std::abs(figure.percent - stored.at(figure.name).get<double>()) < 1, "{} is {} %", figure.name,
                   figure.percent);
        }
    }

    void verdictsMatchRunsThatFitOrRanOutOfMemory() {
        const std::vector<Json> rows = referenceRows("fits");
        size_t tight = 0;
        for (const Json& row : rows) {
            const Fit fit = estimate(planOf(row["plan"])).value().fit;
            tight += fit == Fit::Tight ? 1 : 0;
            EXPECT(row["fits"] == true ? fit != Fit::No : fit != Fit::Yes || row["cause"] != "capacity", "{} is {}",
                   plainText(row["id"]), fitNames[size_t(fit)]);
        }
        QCOMPARE_LE(tight, rows.size() / 4);
    }

    void presetsWithPublishedResultsFit() {
        const auto key = [](const Plan& plan) {
            return fmt::format("{} {} {} {} {} {} {} {} {} {} {} {}", plan.model->id(), int(plan.task), plan.target->id,
                               plan.gpu->id, plan.gpus(), int(plan.precision), plan.tp, plan.pp, plan.cp, plan.ep,
                               plan.microBatch, plan.fsdp);
        };
        std::set<std::string> published;
        for (const Json& row : referenceRows("published"))
            published.insert(key(planOf(row["plan"])));
        int matched = 0;
        for (const Preset& preset : presets().all()) {
            const Plan plan = preset.plan();
            matched += published.contains(key(plan)) ? 1 : 0;
            EXPECT(!published.contains(key(plan)) || estimate(plan).value().fit != Fit::No, "{} on {}, {}",
                   preset.model, preset.gpu, preset.label());
        }
        QCOMPARE_GT(matched, 50);
    }

    /// No constant is fitted to these, which were measured on one H100 that played one rank of each job.
    void matchesSingleRanks() {
        double sum = 0;
        int count = 0;
        for (const Json& row : referenceRows("single-rank")) {
            if (row["oom"] == true || row["fused_rope_and_activation"] == false)
                continue;
            const double error = estimate(planOf(row["plan"])).value().stages.at(row["pp_rank"]).allocatedBytes / gib /
                                     row["peak_allocated_gib"].get<double>() -
                                 1;
            QCOMPARE_LT(std::abs(error), 0.05);
            sum += std::abs(error);
            ++count;
        }
        QCOMPARE_LT(sum / count, 0.011);
    }

    /// The closed form of a step against the schedule played pass by pass, and against the GPU's peak.
    void figuresAreConsistent() {
        Random random(8);
        for (int round = 0; round < 200; ++round) {
            const Plan plan = random.validPlan();
            const Estimate e = estimate(plan).value();
            QVERIFY(std::ranges::min(e.seconds) > -1e-9 && throughput(plan, {}, e.stepSeconds).mfu < 1);
            if (const Timeline played = playSchedule(plan, {}, 4000); played.microbatches == plan.microbatches()) {
                const double passSeconds = std::reduce(e.seconds.begin(), e.seconds.begin() + blockTimeParts);
                QCOMPARE_GT(played.seconds, 0.999 * passSeconds);
                QCOMPARE_LT(played.seconds, 1.15 * (passSeconds + e.seconds[size_t(TimePart::Bubble)]));
            }
            for (const StageEstimate& stage : e.stages) {
                QVERIFY(std::abs(std::reduce(stage.bytes.begin(), stage.bytes.end()) / stage.totalBytes - 1) < 1e-9 &&
                        std::ranges::min(stage.bytes) >= 0);
                QVERIFY(stage.staticBytes <= stage.allocatedBytes && stage.lowBytes < stage.totalBytes &&
                        stage.totalBytes < stage.highBytes);
            }
        }
    }

    /// The search's shortcuts rest on this.
    void recomputingTradesTimeForMemory() {
        Random random(9);
        for (int round = 0; round < 200; ++round) {
            const Plan plan = changed(random.validPlan(), {{"recompute_layers", 1}});
            const Estimate fewer = estimate(plan).value();
            const Estimate more = estimate(changed(plan, {{"recompute_layers", 2}})).value();
            QVERIFY(more.stepSeconds >= fewer.stepSeconds);
            for (int rank = 0; rank < plan.pp; ++rank)
                QVERIFY(more.stages[rank].part(MemoryPart::Activations) <=
                            fewer.stages[rank].part(MemoryPart::Activations) ||
                        more.stages[rank].part(MemoryPart::Loss) < fewer.stages[rank].part(MemoryPart::Loss));
        }
    }

    void aWindowShortensAHybridsAttention() {
        const auto attentionSeconds = [](const std::string& model) {
            const Plan plan = planFromYaml("{gpu: h100, seq_len: 32768, model: " + model + "}");
            return estimate(plan).value().secondsIn(TimePart::AttentionCore);
        };
        QCOMPARE_LT(attentionSeconds("{base: nemotronh-8b, window_size: [1023, 0]}"),
                    0.95 * attentionSeconds("nemotronh-8b"));
    }

    void followsTheSite() {
        const Plan plan =
            planFromYaml("{model: qwen3-30b-a3b, gpu: h100, gpus: 32, ep: 32, global_batch: 256, token_budget: 1e9}");
        const double plain = estimate(plan).value().stepSeconds;
        QCOMPARE_GT(estimate(plan, {{.networkGbitPerSecond = 25}}).value().stepSeconds, 2 * plain);
        QCOMPARE_GT(estimate(plan, {{.fabric = Fabric::Efa}}).value().stepSeconds, 1.3 * plain);
        const Throughput rate = throughput(plan, {{.pricePerGpuHour = 2}}, 1);
        QCOMPARE(rate.cost.value(), 2 * 32 * std::ceil(1e9 / (256.0 * plan.seqLen())) / 3600 / rate.goodput);
    }

    /// Whatever the release, and however fast the runs that calibrate a site claim to be.
    void noRatePassesItsPeak() {
        Random random(10);
        for (int round = 0; round < 300; ++round) {
            const Resolved plan = resolve(random.validPlan());
            const Gpu& gpu = *plan.gpu;
            Site site{{.fabric = Fabric(random.upTo(4))}};
            std::ranges::fill(site.calibrations[gpu.id].deviations, round % 2 == 0 ? 0 : -30);
            const Hardware hardware(plan, site, builtInConstants());
            const KernelRates& rates = hardware.rates;
            QVERIFY(std::max(rates.bf16FlopsPerSecond, rates.attentionFlopsPerSecond) <= 1e12 * gpu.bf16Tflops);
            QVERIFY(rates.expertFlopsPerSecond <= rates.matrixFlopsPerSecond);
            QVERIFY(std::max(rates.elementwiseBytesPerSecond, rates.permuteBytesPerSecond) <=
                    1e9 * gpu.memoryGbPerSecond);
            const auto fastest = [](const Wire& wire) {
                return std::max({wire.ringBytesPerSecond, wire.allToAllBytesPerSecond, wire.fusedBytesPerSecond});
            };
            QVERIFY(fastest(hardware.links.nvlink) <= 1e9 * gpu.nvlinkGbPerSecond);
            QVERIFY(fastest(hardware.links.network) <= 1e9 * gpu.networkGbitPerSecond / 8);
        }
    }

    void expertsThatCrossRacksPayForIt() {
        const auto speedAt = [](int ep) {
            const Plan plan = planFromYaml(
                fmt::format("{{model: deepseek-v3, target: bridge, gpu: gb200, gpus: 256, pp: 2, ep: {}, global_batch: "
                            "2048, pipeline_layout: auto, moe_dispatcher: hybridep, moe_routing: forced-balance}}",
                            ep));
            return estimate(plan).value().tokensPerGpuSecond;
        };
        QCOMPARE_LT(speedAt(128), 0.85 * speedAt(64));
    }

    void cardsWithoutNvlinkUsePcie() {
        const Plan plan = planFromYaml("{model: llama3-8b, gpu: h200-nvl, gpus: 16, tp: 4}");
        const Topology topology(plan, {});
        QCOMPARE(topology.reachOf({4, 1}), Reach::Nvlink);
        QCOMPARE(topology.reachOf({8, 1}), Reach::Pcie);
        QCOMPARE(topology.reachOf({16, 1}), Reach::Network);
        const auto tensorSeconds = [&](int tp) {
            return estimate(changed(plan, {{"tp", tp}})).value().secondsIn(TimePart::Tp);
        };
        QCOMPARE_GT(tensorSeconds(8), 5 * tensorSeconds(4));
    }

    void theRangeWidensWhereLittleIsKnown() {
        const Plan small =
            planFromYaml("{model: qwen3-30b-a3b, gpu: h100, gpus: 8, ep: 8, micro_batch: 4, global_batch: 256}");
        const Plan large = changed(small, {{"gpus", 512}, {"ep", 32}, {"global_batch", 2048}});
        const auto slowShare = [](const Plan& plan, const Site& site) {
            const StepRange range = stepRange(plan, site);
            return range.slowSeconds / range.likelySeconds - 1;
        };
        QCOMPARE_GT(slowShare(large, {}), 1.5 * slowShare(small, {}));
        QCOMPARE_GT(slowShare(large, {}), 1.2 * slowShare(large, {{.fabric = Fabric::Infiniband}}));
        const StepRange range = stepRange(large, {});
        QCOMPARE(range.likelySeconds, estimate(large).value().stepSeconds);
        QCOMPARE_GT(range.slowSeconds - range.likelySeconds, 2 * (range.likelySeconds - range.fastSeconds));
    }

    void saysWhatNoMeasurementCovers() {
        QVERIFY(unmeasuredFeatures(planFromYaml("{model: llama3-8b, gpu: h100}")).empty());
        EXPECT_TEXT(plainText(unmeasuredFeatures(planFromYaml("{model: llama3-8b, gpu: h100, offload_layers: 2}"))),
                    "offloading");
    }
};

const Suite<EstimateTest> estimateSuite("estimate");

} // namespace meshplan::test

#include "estimatetest.moc"
