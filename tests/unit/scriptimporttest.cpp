#include "model/cluster/slurm/jobfolder.h"
#include "model/import/import.h"
#include "model/plan/planfile.h"
#include "model/rules/rules.h"
#include "model/shell/trace.h"
#include "model/shell/unknown.h"
#include "tests/support/harness.h"
#include "tests/support/jobs.h"
#include "tests/support/random.h"

#include <fmt/ranges.h>

namespace meshplan::test {

class ScriptImportTest : public QObject {
    Q_OBJECT

    static constexpr const char* model =
        " --num-layers 8 --hidden-size 512 --num-attention-heads 8 --vocab-size 1024 --seq-length 128 --bf16"
        " --micro-batch-size 1 --global-batch-size 64 --train-iters 50 --lr 1e-3 ";

    static Imported importWith(const std::string& flags, const std::string& before = "",
                               const Supplied& supplied = {}) {
        return importText(before + "\ntorchrun --nproc_per_node=8 pretrain_gpt.py" + model + flags, supplied);
    }

    static std::string lastCommand(const std::string& script) {
        return meshplan::shell::shown(
            fmt::to_string(fmt::join(meshplan::shell::trace(script, {}).commands.back(), "|")));
    }

    static std::string refusalOf(const std::string& text) {
        return refusal([&] { importText(text); });
    }

private slots:
    void wordsAreThoseThatBashMakes() {
        const Strings scripts = split(replaced(readText(sourcePath("tests/data/shell-words.txt")), "\n\n", "\f"), '\f');
        QCOMPARE_GT(scripts.size(), 9UL);
        for (const std::string& script : scripts) {
            const std::string real = test::shell("show() { local IFS='|'; printf %s \"show|$*\"; }; " + script).output;
            QCOMPARE(lastCommand(script), real);
        }
    }

    void whatTheScriptDoesNotFixIsUnknown() {
        QCOMPARE(lastCommand("A=$(hostname); show $A $((N+1)) $2/x"), "show|$(hostname)|$N|$2/x");
        QCOMPARE(lastCommand("A=(a); if [ -f x ]; then A+=(b); fi; show ${A[@]}"), "show|a|$A");
        QCOMPARE(lastCommand("A=1; if [ -f x ]; then A=2; exit; fi; show $A"), "show|1");
        QCOMPARE(lastCommand("case $1 in a) L=1;; b) L=2;; esac; show $L"), "show|$L");
    }

    void nothingIsRun() {
        const QTemporaryDir folder;
        const std::string touch = "touch " + folder.path().toStdString() + "/ran";
        importWith("--mock-data",
                   fmt::format("{0}; A=$({0}); B=`{0}`; eval {0}; bash -c '{0} --a-b'; cat <({0})", touch));
        QVERIFY(QDir(folder.path()).isEmpty());
    }

    void megatronsDefaultsHoldWhereTheFileIsSilent() {
        const Imported imported = importWith("--mock-data");
        QCOMPARE(imported.unsupported, Strings());
        const Plan plan = imported.plan.value();
        const Architecture& architecture = plan.architecture();
        QVERIFY(architecture.tiedEmbeddings && architecture.linearBias && architecture.positions == Positions::Learned);
        QCOMPARE(architecture.hiddenDropout, 0.1);
        QVERIFY(!plan.distributedOptimizer && !plan.overlapGradReduce);
        for (const char* flag :
             {"--weight-decay 0.01\n", "--adam-beta2 0.999\n", "--lr-decay-style linear\n", "--min-lr 0\n"})
            EXPECT(fileOf(plan, "flags.txt").contains(flag), "the job lacks {}", flag);
    }

    void theGpusComeFromSlurmOrTorchrun() {
        const auto planOf = [](const std::string& script) { return importText(script).plan.value(); };
        const std::string directives = "#!/bin/bash\r\n#SBATCH -N 4 # four\r\n#SBATCH --gres=gpu:a100:8\r\n";
        QCOMPARE(planOf(directives + "srun python -u x.py" + model).gpus(), 32);
        QCOMPARE(planOf(directives + "srun python -u x.py" + model).gpu->id, "a100");
        QCOMPARE(planOf(directives + "CMD=\"torchrun --nnodes $SLURM_NNODES --nproc-per-node 4 x.py" + model +
                        "\"\nsrun bash -c \"$CMD\"")
                     .gpus(),
                 16);
        QCOMPARE(planOf(std::string("sbatch <<END\n#SBATCH --nodes=2\n#SBATCH --ntasks-per-node=8\nsrun python x.py") +
                        model + "\nEND\n")
                     .gpus(),
                 16);
        QVERIFY(plainText(importText(std::string("python x.py") + model).unresolved).contains("gpus: "));
    }

    void whatIsUnsettledKeepsTheJobBack() {
        const Imported imported =
            importWith("--data-path $DATA --rampup-batch-size 8 8 100 --hub-token abc --log-params-norm");
        QCOMPARE(imported.ignored, Strings{"--log-params-norm"});
        QCOMPARE(imported.unsupported.size(), 2UL);
        const Plan plan = imported.plan.value();
        QCOMPARE(plan.unsettled.size(), 3UL);
        QVERIFY(!planText(plan).contains("abc"));
        QCOMPARE(countErrors(plan, {}), 0);
        QVERIFY(std::ranges::contains(findIssues(plan, {}), "unsettled", &Issue::rule));
        QVERIFY_THROWS_EXCEPTION(InputError, renderJob(plan, {}));
        QVERIFY(!renderJob(changed(plan, {{"unsettled", nullptr}}), {}).empty());
    }

    void theUserSuppliesWhatIsMissing() {
        const Supplied supplied{
            .variables = {{"1", "/data/text"}}, .flags = {"--seed", "7"}, .keys = {{"gpu", "b200"}, {"tp", 2}}};
        const Imported imported = importWith("--data-path $1 --tensor-model-parallel-size $TP", "", supplied);
        QCOMPARE(imported.unresolved, Strings());
        const Plan plan = imported.plan.value();
        QVERIFY(plan.tp == 2 && plan.givenData == Strings{"/data/text"} && plan.seeds == Strings{"7"});
        QVERIFY(!importText("python x.py --num-layers $L --hidden-size 8 --num-attention-heads 1").plan);
    }

    void layersAndSamplesAreConverted() {
        const Plan plan =
            importWith("--mock-data ${A[@]}",
                       "A=(--num-experts 4 --moe-layer-freq [0]*2+[1]*6 --pipeline-model-parallel-size 2 "
                       "--num-layers-per-virtual-pipeline-stage 2 --train-samples 6400 --lr-warmup-samples 640)")
                .plan.value();
        QCOMPARE(plan.architecture().moeLayers.marks, (std::vector{0, 0, 1, 1, 1, 1, 1, 1}));
        QVERIFY(plan.vp == 2 && plan.steps() == 100 && plan.warmupSteps == 10);
    }

    void badInputIsRefusedByName() {
        QVERIFY(refusalOf("if true; then").contains("line 1"));
        QVERIFY(refusalOf("ls -l").contains("no command"));
        QVERIFY(refusalOf("f() { f; }; f").contains("nested"));
        QVERIFY(refusalOf("A=ab; for i in 1 2 3 4 5 6 7 8; do for j in 1 2 3 4 5; do A=$A$A; done; done")
                    .contains("grow past"));
        QVERIFY(refusalOf(std::string(200'000, 'a')).contains("KiB"));
    }

    void aLogGivesThePlanOfItsJob() {
        const Plan logged = readPlan(sourcePath("tests/data/megatron-log/plan.yaml"));
        const Imported imported = importText(readForImport(sourcePath("tests/data/megatron-log/train.log")));
        QCOMPARE(imported.unsupported, Strings());
        QCOMPARE(fileOf(imported.plan.value(), "flags.txt"), fileOf(logged, "flags.txt"));
    }

    void aLogCalibratesItsCluster() {
        const std::string profile = writeFile(scratch() / "theirs.yaml", "{transport: local}").string();
        std::string log = readText(sourcePath("tests/data/megatron-log/train.log"));
        for (int step = 1; step <= 12; ++step)
            log += fmt::format(" iteration {}/ 12 | elapsed time per iteration (ms): 250.0 | lm loss: 5.0 |\n", step);
        const std::string command =
            fmt::format("import {} --json --cluster {}", writeFile(scratch() / "old.log", log).string(), profile);
        EXPECT_TEXT(cli(command).errors, "name it with --gpu");
        QCOMPARE(cli(command + " --gpu h100").errors, "");
        QVERIFY(cli("calibrate --json --cluster " + profile).json()["factors"]["h100"] > 0);
    }

    void aScriptIsNoPlan() {
        const Path script = writeFile(scratch() / "train.sh", "#!/bin/bash\nA=1: 2\n");
        EXPECT_TEXT(cli("check " + script.string()).errors, "meshplan-cli import");
    }

    void chatFineTuningIsUnsupported() {
        const Imported imported = importWith("--sft --tokenizer-type SFTTokenizer --data-path /d/chats.jsonl");
        QCOMPARE(imported.plan.value().task, Task::Sft);
        EXPECT_TEXT(plainText(imported.plan.value().unsettled), "--sft");
    }

    void aJobImportsBackToTheSameJob() {
        Random random(13);
        int compared = 0;
        for (int round = 0; round < 400 && compared < 60; ++round) {
            const Plan plan = changed(random.validPlan(), {{"target", "megatron"},
                                                           {"release", nullptr},
                                                           {"task", round % 3 == 0 ? "sft" : "pretrain"},
                                                           {"name", "fixed"},
                                                           {"data", round % 2 == 0 ? Json() : Json("/my data/text")},
                                                           {"tokenizer", round % 3 == 0 ? "my/tokenizer" : "none"}});
            if (countErrors(plan, {}) > 0 || fileOf(plan, "train.py").contains("without_flag"))
                continue;
            const std::string flags = fileOf(plan, "flags.txt");
            const Imported imported = importText(flags, {.keys = {{"gpu", plan.gpu->id}, {"gpus", plan.gpus()}}});
            EXPECT(imported.plan.value().unsettled.empty(), "{} in {}", plainText(imported.plan.value().unsettled),
                   flags);
            EXPECT(fileOf(imported.plan.value(), "flags.txt") == flags, "{} came back as {}", planText(plan),
                   planText(imported.plan.value()));
            ++compared;
        }
        QCOMPARE(compared, 60);
    }

    void theFlagsWorkOnTheCommandLine() {
        const Json whole =
            cli(std::string("check --json --gpu h100 --gpus 8 --mock-data --swiglu") + model).json()["plan"];
        EXPECT_JSON(Json({whole["target"], whole["model"]["num_layers"], whole["global_batch"]}),
                    Json({"megatron", 8, 64}));
        const Json beside =
            cli("new --json --model llama3-8b --gpu h100 --tensor-model-parallel-size 4 --train-iters 7")
                .json()["plan"];
        EXPECT_JSON(Json({beside["tp"], beside["steps"]}), Json({4, 7}));
        EXPECT_TEXT(cli("check --model llama3-8b --gpu h100 --swiglu").errors, "--swiglu");
        QCOMPARE(cli("resume 1 --train-iters 7").status, 2);
    }

    void overridesAreFlags() {
        const Plan plan = changed(importWith("--mock-data").plan.value(),
                                  {{"overrides", {{"clip_grad", 0.5}, {"no_rope_fusion", true}}}});
        QVERIFY(fileOf(plan, "flags.txt").ends_with("--clip-grad 0.5\n--no-rope-fusion\n"));
        const auto firstRule = [&](const Json& overrides) {
            return std::string(findIssues(changed(plan, {{"overrides", overrides}}), {}).front().rule);
        };
        QCOMPARE(firstRule({{"optimizer.clip_grad", 1}}), "override-is-no-flag");
        QCOMPARE(firstRule({{"apply_rope_fusion", false}}), "override-is-no-flag");
        QCOMPARE(firstRule({{"profile_ranks", {"0", "--spec", "evil"}}}), "override-is-no-flag");
        QCOMPARE_GT(countErrors(changed(plan, {{"overrides", {{"train_iters", 5}}}}), {}), 0);
        QVERIFY_THROWS_EXCEPTION(InputError, changed(plan, {{"overrides", {{"spec", "evil"}}}}));
    }
};

const Suite<ScriptImportTest> scriptImportSuite("scriptimport");

} // namespace meshplan::test

#include "scriptimporttest.moc"
