#include "model/advise/examples.h"
#include "model/advise/recommend.h"
#include "model/cluster/slurm/jobfolder.h"
#include "model/job/export.h"

#include "model/plan/planfile.h"

#include "tests/support/harness.h"
#include "tests/support/random.h"

namespace meshplan::test {

class JobTest : public QObject {
    Q_OBJECT

    /// The files that are written for this plan, as against those that are copied.
    static std::string written(const Plan& plan, const Profile& profile = {},
                               std::string_view names = R"(\.sbatch|\.sh|(train|import|prepare)\.py)") {
        std::string text;
        for (const JobFile& file : renderJob(plan, {profile}))
            text += matches(file.name, names) ? fmt::format("==> {} <==\n{}\n", file.name, file.text) : "";
        return text;
    }

    static Path exported(const Plan& plan, const Profile& profile) {
        Path folder = scratch() / "a job's $folder";
        exportJob(renderJob(plan, {profile}), folder);
        return folder;
    }

private slots:
    /// `packaging/dev conformance` has passed these files through the real libraries.
    void goldenFiles() {
        for (const Example& example : examples())
            QCOMPARE(differenceFrom("tests/data/golden/" + example.name + ".txt",
                                    written(example.plan(), {},
                                            example.name == "own-data" ? R"(\.sbatch|\.sh|(train|prepare)\.py)"
                                                                       : R"((train|import|prepare)\.py)")),
                     "");
        for (const auto& [model, task] : {std::pair{"llama3-70b", "lora"}, {"deepseek-v3", "pretrain"}}) {
            const Plan plan =
                recommend({{"model", model}, {"task", task}, {"gpu", "gb200"}, {"target", "bridge"}}).plan;
            QCOMPARE(differenceFrom(fmt::format("tests/data/golden/bridge-{}.txt", model),
                                    written(plan, {.runtime = Runtime::Apptainer}, R"(train\.|(import|prepare)\.py)")),
                     "");
        }
        const Plan tuning = planFromYaml("{model: llama3-8b, gpu: h100, target: megatron, task: sft, data: "
                                         "/data/examples, tp: 2, global_batch: 32}");
        QCOMPARE(differenceFrom("tests/data/golden/megatron-sft.txt",
                                written(tuning, {}, R"(flags\.txt|(train|import|prepare)\.py)")),
                 "");
    }

    void ownDataIsTrainedSafely() {
        const std::string text = written(example("own-data").plan());
        for (const char* line : {"check_for_nan_in_grad = True", "grad_reduce_in_fp32 = True", "--signal=B:USR1@300",
                                 "Qwen/Qwen3-30B-A3B", "vocab_size = 151936"})
            EXPECT_TEXT(text, line);
    }

    void droplessExpertsStayOutOfGraphs() {
        const auto script = [](const std::string& keys) {
            return written(planFromYaml("{model: qwen3-30b-a3b, gpu: h100, cuda_graphs: true, " + keys + "}"));
        };
        EXPECT_TEXT(script("target: bridge"), R"(model.cuda_graph_modules = ["attn"])");
        EXPECT_TEXT(script("target: nemo2"), "config.enable_cuda_graph = False");
        EXPECT_TEXT(script("target: nemo2, moe_routing: token-drop"), "config.enable_cuda_graph = True");
    }

    void sitesAskForGpusTheirOwnWay() {
        const Plan plan = planFromYaml("{model: deepseek-v3, gpu: gb200, gpus: 288, ep: 32}");
        EXPECT_TEXT(written(plan), "#SBATCH --segment=8\n");
        EXPECT_TEXT(written(plan), "image='nvcr.io#nvidia/nemo:25.09'");
        EXPECT_TEXT(written(plan, {.gpuRequest = GpuRequest::Gres, .gpuType = "gb200"}),
                    "#SBATCH --gres=gpu:gb200:4\n");
        QVERIFY(!matches(written(plan, {.gpuRequest = GpuRequest::None, .slurmVersion = "23.02.1"}),
                         "--gres|--gpus|--segment|vboost"));
    }

    void shellPassesShellcheck() {
        for (const Runtime runtime : {Runtime::Pyxis, Runtime::Apptainer, Runtime::None}) {
            for (const char* name : {"mlperf-405b", "fsdp-profiled", "llama3-70b-lora"}) {
                const Ran ran = shell(
                    "shellcheck ./*.sh ./*.sbatch",
                    exported(example(name).plan(),
                             {.runtime = runtime, .mounts = {"/a:/b"}, .env = {{"A", "$x `y` it's"}}, .vboost = true}));
                EXPECT(ran.status == 0, "{}", ran.all());
            }
        }
    }

    /// Runs each batch script, with an srun that starts one task here, and has Python read each literal back.
    void usersTextStaysText() {
        const Path bin = scratch();
        writeFile(bin / "scontrol", "#!/bin/sh\necho localhost\n");
        writeFile(bin / "srun", "#!/bin/bash\nwhile [[ $1 == --* ]]; do shift; done\nSLURM_PROCID=0 SLURM_LOCALID=0 "
                                "SLURM_NTASKS=1 exec \"$@\"\n");
        writeFile(bin / "report", R"(#!/usr/bin/python3
import ast, json, os, sys
texts = [n.value for n in ast.walk(ast.parse(open(sys.argv[1]).read())) if isinstance(n, ast.Constant) and isinstance(n.value, str)]
print(json.dumps({"texts": texts, "value": os.environ["MINE"], "token": os.environ["HF_TOKEN"]}))
)");
        Random random(13);
        for (int round = 0; round < 25; ++round) {
            const Strings texts{random.awkwardText(), "/" + random.awkwardText(), random.awkwardText(),
                                random.awkwardText(), (bin / replaced(random.awkwardText(), "/", "")).string()};
            const Plan plan = planOf({{"model", "llama3-8b"},
                                      {"gpu", "h100"},
                                      {"target", random.of({"nemo2", "bridge"})},
                                      {"name", texts[0]},
                                      {"chain", 1},
                                      {"data", texts[1]},
                                      {"wandb_project", texts[2]},
                                      {"overrides", {{"a.b", texts[3]}}},
                                      {"checkpoint_dir", texts[4]}});
            const std::string value = random.awkwardText();
            const Path secrets = writeFile(scratch() / "se crets", "HF_TOKEN=a$b `c`\n");
            std::filesystem::permissions(secrets, std::filesystem::perms::owner_read);
            const Path folder = exported(plan, {.runtime = Runtime::None,
                                                .env = {{"MINE", value}},
                                                .setup = {"set -x"},
                                                .python = (bin / "report").string(),
                                                .secretsFile = secrets.string()});
            const Ran ran = shell(fmt::format("PATH={}:$PATH SLURM_JOB_ID=1 bash train.sbatch", bin.string()), folder);
            EXPECT(ran.status == 0, "{}", ran.all());
            const Json seen = ran.json();
            EXPECT_JSON(Json({seen["value"], seen["token"]}), Json({value, "a$b `c`"}));
            for (const std::string& text : texts)
                EXPECT(std::ranges::contains(seen["texts"], Json(text)), "{}", toJsonText(text));
            QVERIFY(std::filesystem::is_directory(texts[4]) && !std::filesystem::exists(folder / "ran") &&
                    !ran.errors.contains("a$b"));
        }
    }

    void anExportOverwritesOnlyItsOwnFiles() {
        const Path folder = scratch();
        writeFile(folder / "train.py", "mine\n");
        EXPECT_TEXT(refusal([&] { exportJob(renderJob(example("own-data").plan(), {}), folder); }),
                    "not from an earlier export");
        QCOMPARE(readText(folder / "train.py"), "mine\n");
    }
};

const Suite<JobTest> jobSuite("job");

} // namespace meshplan::test

#include "jobtest.moc"
