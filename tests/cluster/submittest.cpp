#include "tests/support/manual.h"
#include "tests/support/sandbox.h"

namespace meshplan::test {

class SubmitTest : public QObject {
    Q_OBJECT

    std::optional<Sandbox> m_sandbox;

    Ran submit(const std::string& flags, const Json& profile = Json::object()) {
        return m_sandbox->slurm(fmt::format("meshplan-cli submit --json --cluster {} {} {}",
                                            m_sandbox->profileFile(profile).string(), smallJob, flags));
    }
    Json runToEnd(const std::string& flags, const Json& profile = Json::object()) {
        const Ran ran = submit(flags, profile);
        if (ran.status != 0)
            throw std::runtime_error(ran.all());
        return m_sandbox->waitFor(ran.json()["run"]);
    }
    std::string logOf(const Json& run) { return m_sandbox->slurm("meshplan-cli logs " + plainText(run["run"])).all(); }
    std::string statesOf(const Json& run) {
        Strings states;
        for (const Json& id : run["jobs"])
            states.emplace_back(trimmed(m_sandbox->slurm("squeue -h -t all -o %T -j " + plainText(id)).output));
        return plainText(states);
    }
    static std::string emptyDataset() {
        const Path prefix = scratch() / "text";
        writeFile(prefix.string() + ".bin", "");
        writeFile(prefix.string() + ".idx", "");
        return prefix.string();
    }
    static std::string ownData() { return " --export none --data " + emptyDataset(); }

private slots:
    void initTestCase() { m_sandbox.emplace(); }
    void cleanupTestCase() { m_sandbox.reset(); }

    void eachTransportRunsOneTaskForEachGpu() {
        for (const char* transport : {"libssh", "openssh", "local"}) {
            const Json run = runToEnd("--name \"Zoë's \\$(job) #1\"", {{"transport", transport}});
            EXPECT_JSON(Json({run["state"], run["finished"]}), Json({"COMPLETED", true}));
            EXPECT_TEXT(logOf(run), "rank 15 of 16 on node2");
            // The upload is the export, and the history has the plan that ran.
            QCOMPARE(
                m_sandbox
                    ->slurm(fmt::format("meshplan-cli runs {} --plan >ran.yaml; meshplan-cli render ran.yaml --cluster "
                                        "cluster.yaml --out out >/dev/null; diff -rq out {} | grep -v '^Only in /'",
                                        plainText(run["run"]), plainText(run["dir"])))
                    .all(),
                "");
        }
        EXPECT_JSON(m_sandbox->slurm("meshplan-cli calibrate --cluster cluster.yaml --json").json()["runs"],
                    Json::array());
    }

    /// A script that prints a result takes Python's place; tests/training runs the real one.
    void measuringTeachesTheEstimates() {
        const Path python =
            writeFile(scratch() / "python", "#!/bin/bash\n((RANK > 0)) || echo 'meshplan: measured {\"device\": "
                                            "\"NVIDIA H200 NVL\", \"product_tflops\": 300, \"attention_tflops\": 200, "
                                            "\"node_write_gb_per_s\": 1, \"launch_us\":' \"$WORLD_SIZE}\"\n");
        std::filesystem::permissions(python, std::filesystem::perms::owner_all);
        const std::string cluster =
            " --json --cluster " + m_sandbox->profileFile({{"python", python.string()}, {"stand_in", false}}).string();
        const auto estimated = [&] { return cli("estimate --model llama3-8b --gpu h200-nvl" + cluster).json(); };
        const double plainSeconds = estimated()["step_seconds"];
        const Json run = m_sandbox->waitFor(cli("measure" + cluster).json()["run"]);
        EXPECT_JSON(Json({run["state"], run["calibrates"], run["measured_rates"]["launch_us"]}),
                    Json({"COMPLETED", true, 16}));
        QCOMPARE_GT(estimated()["step_seconds"].get<double>(), 1.5 * plainSeconds);
        QCOMPARE(cli("calibrate --drop all" + cluster).status, 0);
        QCOMPARE(estimated()["step_seconds"].get<double>(), plainSeconds);
        EXPECT_TEXT(cli("measure --gpus-per-node 9" + cluster).errors, "cannot give");
    }

    void nothingListensBeyondLoopback() {
        const Json run = submit("--steps 200").json();
        QTRY_VERIFY_WITH_TIMEOUT(logOf(run).contains("iteration"), 30'000);
        const Ran ports = m_sandbox->slurm(
            R"sh(for pid in $(grep -lszF "$PWD" /proc/[0-9]*/environ | cut -d/ -f3); do ss -Hltnp | grep "pid=$pid,"; done | awk '{ print $4 }')sh");
        EXPECT_JSON(cli("cancel " + plainText(run["run"])).status, 0);
        EXPECT(ports.output.contains("127.0.0.1:") && !matches(ports.output, R"((?m)^(?!127\.0\.0\.1:).)"), "{}",
               ports.all());
    }

    void refusalsComeInTheClustersWords() {
        for (const auto& [flags, message] : {std::pair{"--partition nowhere", "invalid partition"},
                                             {"--gpus 64", "node"},
                                             {"--data /no/such/text", "does not exist: /no/such/text.bin"},
                                             {"--runtime apptainer --image /no/image.sif", "The image does not exist"},
                                             {"--runtime pyxis --image /", "no pyxis"},
                                             {"--job-dir /proc/jobs", "Cannot write"}}) {
            const Ran ran = submit(flags);
            QCOMPARE(ran.status, 3);
            EXPECT_TEXT(lowered(ran.errors), lowered(message));
        }
    }

    void aTagThatTheRegistryLacksStopsTheSubmission() {
        QProcess registry;
        registry.start("python3", {QString::fromStdString(sourcePath("tests/cluster/registry.py").string())});
        QVERIFY(registry.waitForReadyRead());
        const std::string port = registry.readLine().trimmed().toStdString();
        const auto tryImage = [&](const char* name) {
            return submit(fmt::format("--test-only --runtime apptainer --image 127.0.0.1:{}/team/{}", port, name));
        };
        EXPECT_TEXT(tryImage("open:2").errors, "its registry has no tag 2");
        QCOMPARE(tryImage("open:1").status, 0);
        QCOMPARE(tryImage("private:1").status, 0);
        registry.kill();
        registry.waitForFinished();
    }

    void probingTeachesTheCheck() {
        const std::string file = m_sandbox->profileFile().string();
        EXPECT_TEXT(cli(fmt::format("probe --cluster {0} --save {0}", file)).output,
                    "2 nodes of 8 GPUs, up to 04:00:00");
        EXPECT_JSON(cli("check --json --model llama3-70b --gpu h100 --cluster " + file).json()["issues"][0]["rule"],
                    "cluster-nodes");
    }

    void fineTuningIsAChain() {
        const Json run = runToEnd("--task lora");
        QCOMPARE(statesOf(run), "COMPLETED, COMPLETED, COMPLETED");
        QVERIFY(matches(logOf(run), R"((?s)runs import\.py.*runs prepare\.py.*runs train\.py)"));
    }

    void aChainResumesAndStopsAtTheLastStep() {
        const std::string flags =
            ownData() + " --target nemo2 --steps-per-job 5 --checkpoint-dir " + scratch().string();
        const Json run = runToEnd(flags + " --chain 3");
        EXPECT_JSON(Json({run["state"], run["finished"], statesOf(run)}),
                    Json({"COMPLETED", true, "COMPLETED, COMPLETED, COMPLETED, CANCELLED"}));
        EXPECT_TEXT(logOf(run), "Resuming from step 5");
        EXPECT_JSON(submit(flags + " --test-only --tp 2").json()["warning"], "");
    }

    void theMlperfExampleRunsEachSeedInParts() {
        const Ran ran = m_sandbox->slurm(fmt::format(
            "meshplan-cli submit {} --json --cluster cluster.yaml --seeds 1,2 --validation-data {} {} --index-dir {} "
            "--tokenizer {} --checkpoint-dir {}",
            shellQuoted(sourcePath("resources/examples/mlperf-8b.yaml").string()), emptyDataset(), ownData(),
            scratch().string(), scratch().string(), scratch().string()));
        EXPECT(ran.status == 0, "{}", ran.all());
        const Json run = m_sandbox->waitFor(ran.json()["run"]);
        EXPECT_JSON(Json({run["state"], run["finished"]}), Json({"COMPLETED", true}));
        EXPECT(matches(logOf(run), "(?s)(Resuming from step 40.*training finished.*){2}"), "{}", logOf(run));
    }

    void aJobSavesBeforeItsLimit() {
        // Slurm signals up to 30 s early. The stand-in has a worker that would die if the signal reached it.
        const Json run =
            runToEnd(ownData() + " --steps 100000 --chain 1",
                     {{"time_limit", "00:02:00"}, {"signal_seconds", 85}, {"env", {{"STAND_IN_STEP_SECONDS", 1}}}});
        EXPECT_JSON(Json({run["state"], run["finished"]}), Json({"COMPLETED", false}));
        EXPECT_TEXT(logOf(run), "saving checkpoint");
    }

    void aFailureEndsTheChainAndIsDiagnosed() {
        const Json run = runToEnd(ownData() + " --chain 2",
                                  {{"env", {{"STAND_IN_FAIL", "torch.OutOfMemoryError: CUDA out of memory."}}}});
        EXPECT_JSON(Json({run["state"], run["diagnosis"]}), Json({"FAILED", "GPU memory"}));
        QTRY_COMPARE(statesOf(run), "COMPLETED, FAILED, CANCELLED");
        EXPECT_TEXT(cli("runs " + plainText(run["run"])).output, "Use ");
    }

    void cancellingStartsNoSuccessor() {
        const Json run =
            submit(ownData() + " --chain 3 --steps 150 --steps-per-job 50", {{"env", {{"STAND_IN_STEP_SECONDS", 1}}}})
                .json();
        QTRY_VERIFY_WITH_TIMEOUT(logOf(run).contains("iteration"), 30'000);
        EXPECT_JSON(cli("cancel " + plainText(run["jobs"][0])).status, 0);
        EXPECT_JSON(m_sandbox->waitFor(run["run"])["state"], "CANCELLED");
        QVERIFY(!logOf(run).contains("train-2"));
    }

    void aLogOfGigabytesIsReadFromItsEnd() {
        const Json run = runToEnd("");
        const std::string log = fmt::format("{}/runs/{}/train.log", plainText(run["dir"]), plainText(run["run"]));
        shell(fmt::format("truncate -s 5G {0}; echo 'the last line' >>{0}", log));
        const std::string shown = logOf(run);
        QCOMPARE_LT(shown.size(), 2U << 20);
        QVERIFY(shown.contains("without its first 5367660558 bytes") && shown.ends_with("the last line\n"));
        const std::string logs = "meshplan-cli logs " + plainText(run["run"]);
        EXPECT_TEXT(shell(logs + " --head 4").output, "stand-in trainer");
        QCOMPARE_GT(toNumber<int>(trimmed(shell(logs + " --tail 70000 | wc -c").output)).value_or(0), 70000 * 1024);
    }

    void aTrialNamesItsWinner() {
        const Json runs = submit("--top 2").json()["runs"];
        const std::array seconds{m_sandbox->waitFor(runs[0]["run"])["measured_step_seconds"],
                                 m_sandbox->waitFor(runs[1]["run"])["measured_step_seconds"]};
        QVERIFY(seconds[0] > 0 && seconds[1] > 0);
        EXPECT_JSON(m_sandbox->waitFor(runs[seconds[0] < seconds[1] ? 0 : 1]["run"])["winner"], true);
    }

    void theFirstJobOfTheManualRuns() {
        const Path folder = scratch();
        writeFile(folder / "build/sandbox/cluster.yaml", readText(m_sandbox->profileFile()));
        qputenv("XDG_DATA_HOME", scratch().c_str());
        EXPECT_TEXT(runExamples("first-job", folder).all(), "training finished");
    }

    /// Needs an ordinary user and Apptainer, which `packaging/dev apptainer` provides.
    void aJobRunsInApptainer() {
        if (!qEnvironmentVariableIsSet("MESHPLAN_APPTAINER"))
            QSKIP("MESHPLAN_APPTAINER does not name the folder of apptainer");
        const Path image = scratch();
        shell("mkdir -p usr etc tmp proc sys dev var/tmp; touch etc/{passwd,group}; ln -s usr/{bin,lib,lib64} .",
              image);
        writeFile(image / ".singularity.d/env/90-environment.sh", "#!/bin/sh\nexport MINE=image\n");
        writeFile(image / ".singularity.d/env/99-base.sh", "#!/bin/sh\n"); // where Apptainer puts the caller's values
        const Path trainer =
            writeFile(scratch() / "trainer",
                      fmt::format("#!/bin/bash\necho \"in $APPTAINER_CONTAINER with $MINE\"\n. {}/stand-in-trainer\n",
                                  m_sandbox->folder().string()));
        const Json run =
            runToEnd("", {{"runtime", "apptainer"},
                          {"image", image.string()},
                          {"python", trainer.string()},
                          {"env", {{"MINE", "a $b `c`"}}},
                          {"mounts", {"/usr:/usr:ro", trainer.parent_path().string(), m_sandbox->folder().string()}},
                          {"setup", "PATH=$PATH:" + qgetenv("MESHPLAN_APPTAINER").toStdString()}});
        EXPECT_TEXT(logOf(run), "in " + image.string() + " with a $b `c`");
        EXPECT_JSON(Json({run["state"], run["finished"]}), Json({"COMPLETED", true}));
    }

    void pyxisGetsItsOptions() {
        writeFile(m_sandbox->folder() / "plugstack.conf", "required " PYXIS_PLUGIN "\n");
        const Json run = runToEnd("", {{"runtime", "pyxis"},
                                       {"mounts", "/usr:/host:ro"},
                                       {"env", {{"MINE", "1"}}},
                                       {"image", "127.0.0.1:1/nvidia/nemo:26.12"}});
        EXPECT_JSON(run["state"], "COMPLETED");
        for (const char* part : {"--container-image=127.0.0.1:1#nvidia/nemo:26.12\n", ",/usr:/host:ro\n", ",MINE\n"})
            EXPECT_TEXT(logOf(run), part);
    }
};

const Suite<SubmitTest> submitSuite("submit");

} // namespace meshplan::test

#include "submittest.moc"
