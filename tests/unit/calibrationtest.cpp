#include "model/estimate/calibrate.h"
#include "model/estimate/estimate.h"
#include "model/estimate/steprange.h"
#include "model/runs/lessons.h"
#include "tests/reference/reference.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

namespace meshplan::test {

/// What runs and measurements teach about a cluster.
class CalibrationTest : public QObject {
    Q_OBJECT

    static Plan dense() {
        return planFromYaml("{model: llama3-70b, gpu: h100, gpus: 64, tp: 4, pp: 4, vp: 5, global_batch: 128}");
    }
    static Plan sparse() {
        return planFromYaml(
            "{model: qwen3-30b-a3b, gpu: h100, gpus: 32, ep: 16, global_batch: 256, moe_routing: forced-balance}");
    }
    static double secondsOf(const Plan& plan, const Site& site = {}) {
        return estimate(plan, site).value().stepSeconds;
    }
    static Site siteAfter(const std::vector<TimedPlan>& runs) {
        return {.calibrations = {{runs.front().plan.gpu->id, calibrate(runs, noProfile())}}};
    }
    static double widthOf(const Plan& plan, const Site& site) {
        const StepRange range = stepRange(plan, site);
        return std::log(range.slowSeconds / range.fastSeconds);
    }
    static constexpr const char* printed =
        R"({"device": "NVIDIA H100 80GB HBM3", "product_tflops": 500, "attention_tflops": 400, "launch_us": 80, )"
        R"("node_gather_gb_per_s": 300, "node_all_to_all_gb_per_s": 250, "network_gather_gb_per_s": 10, )"
        R"("network_all_to_all_gb_per_s": 5, "node_write_gb_per_s": 0.5})";

private slots:
    void aPlanThatRanIsEstimatedAtWhatItTook() {
        Random random(15);
        for (int round = 0; round < 40; ++round) {
            const Plan plan = random.validPlan();
            const double seconds = secondsOf(plan) * (0.8 + 0.1 * random.upTo(30));
            const Site site = siteAfter({{plan, seconds}});
            QCOMPARE_LT(std::abs(secondsOf(plan, site) / seconds - 1), 1e-6);
            const StepRange range = stepRange(plan, site);
            QVERIFY(range.fastSeconds < seconds && seconds < range.slowSeconds);
        }
    }

    void oneSlowMoeRunLeavesDensePlansAlone() {
        for (const double factor : {1.5, 2.0, 3.0}) {
            const Site site = siteAfter({{sparse(), factor * secondsOf(sparse())}});
            QCOMPARE_LT(calibrationFactor(dense(), site).value(), 1.06);
            QCOMPARE_GT(calibrationFactor(changed(sparse(), {{"gpus", 64}}), site).value(), 0.85 * factor);
        }
    }

    void slowGpusSlowEveryPlan() {
        const Plan small = planFromYaml("{model: llama3-8b, gpu: h100, global_batch: 128}");
        const Site site = siteAfter({{small, 1.3 * secondsOf(small)}});
        QCOMPARE_GT(calibrationFactor(dense(), site).value(), 1.18);
        QVERIFY(!calibrationFactor(changed(dense(), {{"gpu", "b200"}}), site));
    }

    void aSlowNetworkIsFoundFromRunsThatLeanOnIt() {
        const Site truth{{.networkGbitPerSecond = 100}};
        const Plan alone = planFromYaml("{model: llama3-8b, gpu: h100, global_batch: 64}");
        std::vector<TimedPlan> runs;
        for (const Plan& plan : {alone, changed(alone, {{"gpus", 64}}), changed(dense(), {{"global_batch", 16}})})
            runs.push_back({plan, secondsOf(plan, truth)});
        const Site site = siteAfter(runs);
        for (const Plan& plan : {changed(alone, {{"gpus", 32}}), changed(alone, {{"global_batch", 256}})})
            QCOMPARE_LT(std::abs(secondsOf(plan, site) / secondsOf(plan, truth) - 1), 0.06);
    }

    void oneOddRunAmongSeveralCountsForLittle() {
        const double plain = secondsOf(dense());
        const Site site = siteAfter({{dense(), plain}, {dense(), 1.02 * plain}, {dense(), 4 * plain}});
        QCOMPARE(secondsOf(dense(), site), 1.02 * plain);
    }

    void theRangeNarrowsNearRuns() {
        const Site site = siteAfter({{sparse(), 1.2 * secondsOf(sparse())}});
        QCOMPARE_LT(widthOf(sparse(), site), 0.5 * widthOf(sparse(), {}));
        QCOMPARE_GT(widthOf(dense(), site), 0.8 * widthOf(dense(), {}));
    }

    void measuredRatesReplaceTheDefaults() {
        History history(scratch() / "history.sqlite");
        const Run run{.id = "measure",
                      .cluster = "site",
                      .gpu = "h100",
                      .measuredRates = printed,
                      .canCalibrate = true,
                      .calibrates = true};
        history.add(run);
        const Profile profile{.name = "site"};
        const Site site{profile, calibrationsOf(history, profile)};
        const Hardware hardware(resolve(dense()), site, builtInConstants());
        QCOMPARE(hardware.links.network.allToAllBytesPerSecond, 5e9);
        QCOMPARE(hardware.links.nvlink.ringBytesPerSecond, 300e9);
        QCOMPARE_GT(secondsOf(dense(), site), 1.25 * secondsOf(dense()));
        QCOMPARE_GT(secondsOf(sparse(), site), 3 * secondsOf(sparse()));
        QCOMPARE_LT(widthOf(dense(), site), widthOf(dense(), {}));
        const Plan training = changed(dense(), {{"data", "/d/text"}});
        QCOMPARE_GT(wholeRun(training, site, 10).saveSeconds, 2 * wholeRun(training, {profile}, 10).saveSeconds);
    }

    void brokenResultsAreNoMeasurement() {
        for (const std::string& text :
             {std::string(), std::string(printed).substr(0, 60), replaced(printed, "500", "0"),
              replaced(printed, "500", "NaN"), replaced(printed, "500", "\"fast\"")})
            EXPECT(!parseMeasuredRates(text), "{}", text);
    }

    void aStatedStepTimeCalibrates() {
        const Path folder = scratch();
        writePlan(folder / "plan.yaml", dense());
        writeFile(folder / "stated.yaml", "host: 127.0.0.1\n");
        const auto run = [&](const std::string& words) {
            return shell("meshplan-cli " + words + " --cluster stated.yaml --json", folder);
        };
        EXPECT_TEXT(run("calibrate plan.yaml --step-seconds 17000").errors, "milliseconds");
        EXPECT_TEXT(run("calibrate plan.yaml --step-seconds 0.5").errors, "peak");
        for (const char* bad : {"0", "nan", "fast", "17,5"})
            EXPECT_TEXT(run(std::string("calibrate plan.yaml --step-seconds ") + bad).errors, "above 0");
        QCOMPARE(run("calibrate plan.yaml --step-seconds 20").json()["runs"].size(), 1U);
        QCOMPARE(run("estimate plan.yaml").json()["step_seconds"].get<double>(), 20.0);
    }
};

const Suite<CalibrationTest> calibrationSuite("calibration");

} // namespace meshplan::test

#include "calibrationtest.moc"
