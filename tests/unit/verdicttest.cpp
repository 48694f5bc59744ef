// What check says about memory, time and releases, and that it is about the job that would run.
#include "model/advise/check.h"
#include "model/advise/examples.h"
#include "model/estimate/timeline.h"
#include "model/layout/split.h"
#include "model/plan/planfile.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

namespace meshplan::test {

class VerdictTest : public QObject {
    Q_OBJECT

    static std::optional<Issue> issueOf(const Plan& plan, std::string_view rule, const Site& site = {}) {
        Verdict verdict = check(plan, site);
        std::erase_if(verdict.issues, [&](const Issue& issue) { return issue.rule != rule; });
        addFixes(verdict, plan, site);
        return verdict.issues.empty() ? std::nullopt : std::optional(verdict.issues.front());
    }

    static double peakBytes(const Estimate& estimate) {
        return std::ranges::max(estimate.stages, {}, &StageEstimate::totalBytes).totalBytes;
    }

private slots:
    void nothingAboveTheGpuIsTight() {
        Random random(26);
        std::set<std::string> odds;
        for (int round = 0; round < 600; ++round) {
            const Estimate figures = estimate(random.validPlan()).value();
            const double highest = std::ranges::max(figures.stages, {}, &StageEstimate::highBytes).highBytes;
            QCOMPARE(figures.fit == Fit::No, peakBytes(figures) > figures.capacityBytes);
            QCOMPARE(figures.fit == Fit::Yes, highest <= figures.capacityBytes);
            odds.insert(describeOdds(figures));
        }
        QCOMPARE(odds.size(), 4U);
        const Plan plan =
            planFromYaml("{model: mixtral-8x7b, gpu: gb300, gpus: 64, tp: 8, cp: 2, etp: 1, global_batch: 512}");
        QVERIFY(check(plan, {}).overflows());
        const Issue issue = issueOf(plan, "memory").value();
        EXPECT_TEXT(issue.message, "more likely to run out of memory than to fit");
    }

    void memoryFixesLowerMemory() {
        Random random(27);
        std::map<Fit, int> tried;
        while (tried[Fit::Tight] < 12 || tried[Fit::No] < 12) {
            const Plan plan = random.validPlan();
            const Estimate before = estimate(plan).value();
            if (before.fit == Fit::Yes || ++tried[before.fit] > 12)
                continue;
            const std::vector<Fix> fixes = issueOf(plan, "memory").value().fixes;
            EXPECT(!fixes.empty(), "{}", toJsonText(savedForm(plan)));
            for (const Fix& fix : fixes) {
                const Verdict after = check(changed(plan, fix.set), {});
                QVERIFY(after.valid && after.estimate->fit < before.fit &&
                        peakBytes(*after.estimate) < peakBytes(before));
            }
        }
    }

    /// With pipeline_layout: auto it need not, since a longer sequence can move a layer to another stage.
    void memoryGrowsWithTheSequenceOnOneSplit() {
        Random random(29);
        for (int round = 0; round < 200; ++round) {
            Plan plan = random.validPlan();
            Split split;
            QVERIFY(split.assign(plan));
            plan = changed(plan, {{"pipeline_layout", split.text()}});
            QCOMPARE_LE(peakBytes(estimate(plan).value()),
                        peakBytes(estimate(changed(plan, {{"seq_len", 2 * plan.seqLen()}})).value()));
        }
    }

    void aRunIsComparedWithItsTimeLimit() {
        const Plan plan =
            changed(example("own-data").plan(), {{"steps", 10'000}, {"token_budget", nullptr}, {"chain", 4}});
        const Site fourHours{{.timeLimit = {4 * 3600}}};
        const Issue issue = issueOf(plan, "time-limit", fourHours).value();
        EXPECT_TEXT(issue.message, "4 h (04:00:00) that needs at least 7 jobs, but the plan queues 4");
        EXPECT_JSON(issue.fixes.at(0).set, Json({{"chain", 10}})); // for the slow end of the range
        QVERIFY(!issueOf(plan, "time-limit", {{.timeLimit = {0}}}));
        QVERIFY(!issueOf(plan, "time-limit")); // without a profile
        const Issue endless = issueOf(changed(plan, {{"steps", 1'000'000}}), "time-limit", fourHours).value();
        EXPECT_JSON(endless.fixes.at(0).set, Json({{"chain", "auto"}}));

        const Plan inParts = changed(plan, {{"steps", 450}, {"steps_per_job", 100}});
        QVERIFY(!issueOf(inParts, "time-limit"));
        const Issue tooShort = issueOf(inParts, "chain-too-short").value();
        EXPECT_TEXT(tooShort.message, "meshplan-cli resume RUN");
        EXPECT_JSON(tooShort.fixes.at(0).set, Json({{"chain", 5}}));
    }

    void timeFixesAreEnough() {
        Random random(28);
        int fixed = 0;
        for (int round = 0; round < 200; ++round) {
            Plan plan = changed(random.validPlan(), {{"steps", random.of({100, 1000, 20'000})}});
            if (random.upTo(1) == 0)
                plan = changed(plan, {{"data", "/d/x"}, {"steps_per_job", random.of({Json(), Json(300)})}});
            const Site site{{.timeLimit = {random.of({1800, 4 * 3600})}}};
            for (const Fix& fix : issueOf(plan, "time-limit", site).value_or(Issue()).fixes) {
                ++fixed;
                const Plan after = changed(plan, fix.set);
                QVERIFY(fix.set.size() == 1 && fix.set.contains(plan.isBenchmark() ? "steps" : "chain"));
                QVERIFY(!issueOf(after, "time-limit", site));
                if (after.givenChain || after.isBenchmark())
                    QCOMPARE_LE(after.steps() * estimate(after).value().stepSeconds,
                                double(after.givenChain.value_or(1) * site.profile.timeLimit.seconds));
            }
        }
        QCOMPARE_GT(fixed, 50);
    }

    void theExamplesFinish() {
        for (const Example& each : examples())
            for (const char* rule : {"time-limit", "chain-too-short", "default-batch"})
                EXPECT(!issueOf(each.plan(), rule), "{}: {}", each.name, rule);
    }

    void aReleaseWithoutAJobStillHasFigures() {
        for (const auto& [target, release, own] :
             std::initializer_list<std::array<const char*, 3>>{{"nemo2", "25.11", "25.09"},
                                                               {"nemo2", "26.08", "25.09"},
                                                               {"bridge", "24.07", "26.08"},
                                                               {"bridge", "27.02.1", "26.12"}}) {
            const Plan plan = changed(planFromYaml("{model: llama3-8b, gpu: h100, tp: 2, global_batch: 8}"),
                                      {{"target", target}, {"release", release}});
            EXPECT_JSON(issueOf(plan, "release").value().fixes.at(0).set, Json({{"release", own}}));
            QVERIFY(check(changed(plan, {{"release", std::string(own) + ".01"}}), {}).valid);
            const std::string file = writeFile(scratch() / "plan.yaml", planText(plan)).string();
            const Path folder = scratch() / "job";
            QCOMPARE(cli("check " + file).status, 1);
            QVERIFY(cli("render " + file + " --out " + folder.string()).status == 1 &&
                    !std::filesystem::exists(folder));
            const Ran estimated = cli("estimate --json " + file);
            QVERIFY(estimated.status == 0 && estimated.json()["step_seconds"] > 0 &&
                    estimated.json()["valid"] == false);
            QCOMPARE(cli("estimate --vp 3 " + file).status, 1);
            QCOMPARE(cli("search --json --top 2 " + file).json()["results"].size(), 2U);
        }
    }

    void adamsSettingsAreIdleUnderMuon() {
        const Plan plan = planFromYaml("{model: kimi-k2, target: bridge, gpu: gb300, gpus: 256, pp: 8, ep: 32, "
                                       "pipeline_layout: auto, global_batch: 2048, grad_reduce_in_fp32: false}");
        const Estimate plain = estimate(plan).value();
        for (const char* keys : {"{distributed_optimizer: false}", "{precision_aware_optimizer: true}",
                                 "{precision_aware_optimizer: true, adam_moments: bf16}"}) {
            const Json set = parseYaml(keys).value;
            const Verdict verdict = check(changed(plan, set), {});
            QCOMPARE(peakBytes(verdict.estimate.value()), peakBytes(plain));
            QCOMPARE(verdict.estimate->stepSeconds, plain.stepSeconds);
            QCOMPARE(std::ranges::count(verdict.issues, "no-effect", &Issue::rule), std::ssize(set));
        }
    }

    void anOverlappedDispatchIsInEverySchedule() {
        const Plan plain = planFromYaml(
            "{model: qwen3-30b-a3b, target: bridge, gpu: h100, gpus: 32, pp: 4, vp: 2, ep: 8, global_batch: 256}");
        for (const bool overlaps : {false, true}) {
            const Plan plan = changed(plain, {{"moe_a2a_overlap", overlaps}});
            const Json stages =
                cli("layout --json " + writeFile(scratch() / "plan.yaml", planText(plan)).string()).json()["stages"];
            const Timeline timeline = playSchedule(resolve(plan), {}, 4000);
            for (int rank = 0; rank < plan.pp; ++rank) {
                const int inFlight = 11 - 2 * rank + (overlaps ? 1 : 0);
                const auto& spans = timeline.stages.at(rank);
                EXPECT_JSON(stages[rank]["peak_in_flight"], Json(inFlight));
                QCOMPARE(std::ranges::find_if(spans, [](const Timeline::Span& span) { return !span.pass.forward; }) -
                             spans.begin(),
                         inFlight);
            }
        }
    }
};

const Suite<VerdictTest> verdictSuite("verdict");

} // namespace meshplan::test

#include "verdicttest.moc"
