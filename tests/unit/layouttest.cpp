#include "model/estimate/estimate.h"
#include "model/estimate/timeline.h"
#include "model/layout/split.h"
#include "model/plan/planfile.h"
#include "model/rules/rules.h"
#include "model/site/ranks.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

namespace meshplan::test {

class LayoutTest : public QObject {
    Q_OBJECT

    static Json layoutOf(const Json& plan) {
        return cli("layout --json " + writeFile(scratch() / "plan.json", toJsonText(plan)).string()).json();
    }

private slots:
    void groupsAreMegatrons() {
        for (const Json& row : referenceRows("groups"))
            EXPECT_JSON(layoutOf(row["plan"])["groups"], row["groups"]);
    }

    void stagesAreMegatrons() {
        for (const Json& row : referenceRows("stages")) {
            const Json stages = layoutOf(row["plan"])["stages"];
            const Estimate figures = estimate(planOf(row["plan"])).value();
            QCOMPARE(stages.size(), row["stages"].size());
            for (size_t rank = 0; const Json& expected : row["stages"]) {
                for (const char* key : {"pp_rank", "chunks", "warmup", "peak_in_flight", "order"})
                    if (expected.contains(key))
                        EXPECT_JSON(stages[rank][key], expected[key]);
                QCOMPARE(figures.stages[rank++].parameters,
                         expected["dense_params"].get<double>() + expected["expert_params"].get<double>());
            }
        }
    }

    void autoBalancesAnyDepth() {
        Random random(2);
        for (int round = 0; round < 300; ++round) {
            const int pp = 2 + random.upTo(14);
            const int vp = 1 + random.upTo(5);
            const int layers = pp * vp + random.upTo(90);
            const Plan plan =
                planOf({{"model", {{"base", "llama3-8b"}, {"num_layers", layers}, {"mtp_num_layers", random.upTo(1)}}},
                        {"gpu", "h100"},
                        {"gpus", pp},
                        {"pp", pp},
                        {"vp", vp},
                        {"global_batch", 2 * pp},
                        {"pipeline_layout", "auto"}});
            Split split;
            QVERIFY(countErrors(plan, {}) == 0 && split.assign(plan));
            // What it writes is a layout that Megatron's rules take, with no chunk far above the mean.
            QCOMPARE(countErrors(changed(plan, {{"pipeline_layout", split.text()}}), {}), 0);
            QVERIFY(std::ranges::max_element(split.chunks(), {}, &Chunk::layers)->layers <=
                    (layers + 8) / (pp * vp) + 1);
        }
    }

    void segmentsHoldWholeGroups() {
        const Plan plan = planFromYaml("{model: deepseek-v3, gpu: gb200, gpus: 288, ep: 32, pipeline_layout: auto}");
        QCOMPARE(nvlinkRanks(plan, {}), 32); // not the 72 that would divide the job too
    }

    void theTimelineKeepsEveryDependency() {
        Random random(3);
        for (int round = 0; round < 40; ++round) {
            const Plan plan = random.validPlan();
            const Timeline timeline = playSchedule(resolve(plan), {}, 4000);
            QCOMPARE(std::ssize(timeline.stages), plan.pp);
            std::map<std::pair<int, int>, Timeline::Span> spans; // by microbatch and place on its way
            for (int rank = 0; rank < plan.pp; ++rank) {
                for (double free = 0; const Timeline::Span& span : timeline.stages[rank]) {
                    QVERIFY(std::exchange(free, span.end) <= span.start);
                    const int depth = span.pass.chunk * plan.pp + rank;
                    spans[{span.pass.microbatch, span.pass.forward ? depth : 2 * plan.pp * plan.vp - 1 - depth}] = span;
                }
            }
            QCOMPARE(std::ssize(spans), 2LL * timeline.microbatches * plan.pp * plan.vp);
            for (const auto& [key, span] : spans)
                QVERIFY(key.second == 0 || spans.at({key.first, key.second - 1}).end <= span.start);
        }
    }
};

const Suite<LayoutTest> layoutSuite("layout");

} // namespace meshplan::test

#include "layouttest.moc"
