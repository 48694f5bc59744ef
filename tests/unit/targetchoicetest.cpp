// Which target and release a new plan starts on.
#include "model/advise/targetchoice.h"
#include "model/advise/check.h"
#include "model/catalog/catalog.h"
#include "model/plan/planfile.h"
#include "tests/support/harness.h"

namespace meshplan::test {

class TargetChoiceTest : public QObject {
    Q_OBJECT

    static std::string trainerOf(const std::string& flags) {
        const Json plan = parseYaml(cli("new --gpu h100 " + flags).output).value;
        return plainText(plan["target"]) + " " + plainText(plan["release"]);
    }

private slots:
    void aNewPlanStatesTheBestTargetAndRelease() {
        for (const auto& [flags, trainer] :
             {std::pair{"--model llama3-8b", "bridge 26.12"},
              {"--model mixtral-8x7b", "megatron 26.12"},
              {"--model nemotronh-8b --task lora", "bridge 26.12"},
              {"--model mixtral-8x7b --task sft", "nemo2 25.09"},
              {"--model llama4-e16", "nemo2 25.09"},
              {"--model llama3-8b --target bridge", "bridge 26.12"},
              {"--model llama3-8b --release 26.08", "bridge 26.08"},
              {"--model llama3-8b --release 25.09", "nemo2 25.09"},
              {"--model llama31-8b --mlperf", "nemo2 25.09"},
              {"--model llama3-8b --overrides '{trainer.log_every_n_steps: 5}'", "nemo2 25.09"},
              {"--model llama3-8b -ng 8", "nemo2 25.09"},
              {"--model llama3-8b -ng 8 --target megatron", "megatron 26.12"}})
            EXPECT(trainerOf(flags) == trainer, "{} gives {}", flags, trainerOf(flags));
    }

    void aModelGetsARecipeIfAnyReleaseHasOne() {
        for (const ModelPtr& model : catalog().models()) {
            for (size_t task = 0; task < taskNames.size(); ++task) {
                const Json values = {{"model", model->id()}, {"task", taskNames[task]}, {"gpu", "h100"}};
                bool isPossible = false;
                for (const Target& target : targets()) {
                    for (const Release& release : target.releases)
                        isPossible = isPossible || model->supportIn(release).recipes[task].exists();
                }
                QCOMPARE(onBestRelease(changed({}, values), values).recipe().exists(), isPossible);
            }
        }
    }

    void filesKeepTheirMeaning() {
        QCOMPARE(planFromYaml("{model: llama3-8b, gpu: h100}").release(), "25.09");
        QCOMPARE(planFromYaml("{model: llama3-8b, gpu: h100, target: bridge}").release(), "26.08");
    }

    void aStatedReleaseFollowsASwitchOfTarget() {
        const Plan plan = planFromYaml("{model: llama3-8b, gpu: h100, target: bridge, release: '26.12'}");
        QCOMPARE(changed(plan, {{"target", "nemo2"}}).release(), "25.09");
        QCOMPARE(changed(plan, {{"target", "megatron"}}).release(), "26.12");
        QVERIFY(!check(changed(plan, {{"target", "nemo2"}, {"release", "26.12"}}), {}).valid);
    }
};

const Suite<TargetChoiceTest> targetChoiceSuite("targetchoice");

} // namespace meshplan::test

#include "targetchoicetest.moc"
