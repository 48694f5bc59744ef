#include "model/estimate/estimate.h"
#include "model/advise/presets.h"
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
        std::vector<double> predicted;
        std::ranges::transform(runs, std::back_inserter(predicted),
                               [](const Measurement& run) { return run.predict(builtInConstants()); });
        const Accuracy reached = accuracy(runs, predicted);
        QCOMPARE_LT(reached.dense.mean, 0.04);
        QCOMPARE_LT(reached.moe.mean, 0.11);
        QCOMPARE_LT(reached.memory.mean, 0.025);
        QCOMPARE_LT(reached.memory.worst, 0.19);
        QCOMPARE_LT(reached.simumax.mean, 0.005);
        QCOMPARE_GT(reached.firmSweeps.rightOrder, 0.93);
        QCOMPARE_LT(reached.firmSweeps.regret, 0.01);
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
        QCOMPARE(estimate(plan, {.timeFactors = {{"h100", 1.5}}}).value().stepSeconds, 1.5 * plain);
        const Throughput rate = throughput(plan, {{.pricePerGpuHour = 2}}, 1);
        QCOMPARE(rate.cost.value(), 2 * 32 * std::ceil(1e9 / (256.0 * plan.seqLen())) / 3600 / rate.goodput);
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
