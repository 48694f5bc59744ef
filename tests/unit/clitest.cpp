#include "tests/support/harness.h"

namespace meshplan::test {

class CliTest : public QObject {
    Q_OBJECT

    static constexpr const char* llama = " --model llama3-70b --gpu h100 ";

private slots:
    void verbsPrintTheirFields() {
        for (const auto& [verb, keys] : std::initializer_list<std::pair<std::string, const char*>>{
                 {"new", "plan"},
                 {"check", "plan valid fits nodes dp expert_dp microbatches issues"},
                 {"estimate", "fits parameters step_seconds tokens_per_s_per_gpu model_tflops_per_gpu mfu stages"},
                 {"layout", "groups stages"},
                 {"search --top 2", "estimated results"},
                 {"render --out " + scratch().string(), "files"}}) {
            const Ran ran = cli(verb + llama + "--json");
            QCOMPARE(ran.status, 0);
            for (const std::string& key : words(keys, " "))
                EXPECT(ran.json().contains(key), "{} lacks {}", verb, key);
            EXPECT_TEXT(cli(verb + " --help").output, "Example:");
        }
        QVERIFY(cli("catalog --json").json()["presets"].size() > 400);
        EXPECT_JSON(cli("runs --json").json()["runs"], Json::array());
    }

    void exitStatuses() {
        const auto status = [](const std::string& verb, const std::string& flags) {
            return cli(verb + llama + flags).status;
        };
        QCOMPARE(status("check", "--vp 3"), 1);
        QCOMPARE(status("check", "--tp 1"), 1); // valid, but too large
        QCOMPARE(status("check", "--tp many"), 2);
        QCOMPARE(status("chek", ""), 2);
        QCOMPARE(status("submit", "--host 127.0.0.1 --port 1 --ssh-config none"), 3);
        QCOMPARE(status("submit", "--host 127.0.0.1 --port 1 --ssh-config none --tp 1"), 1);
        EXPECT_JSON(cli(std::string("check --json --vp 3") + llama).json()["issues"][0]["fixes"][0]["set"],
                    Json({{"vp", 4}}));
    }

    void aFileMeansExactlyWhatItSays() {
        const Json plan = shell("echo '{model: llama3-70b, gpu: h100}' | LC_ALL=de_DE.UTF-8 meshplan-cli check - "
                                "--global-batch 16 --json")
                              .json()["plan"];
        EXPECT_JSON(Json({plan["tp"], plan["gpus"], plan["global_batch"]}), Json({1, 8, 16}));
    }

    void nemosFlagsMeanWhatTheyMeant() {
        QCOMPARE(
            cli("new --model llama3-70b -g h100 -tp 4 -pp 8 -ng 64 -c fp8 -fr cs -cg false -rm mlp core_attn").output,
            cli(std::string("new --target nemo2 --tp 4 --pp 8 --gpus 64 --precision fp8-cs --cuda-graphs false "
                            "--recompute-modules "
                            "mlp,core_attn") +
                llama)
                .output);
        const Ran secret = cli(std::string("new -hf mysecret") + llama);
        QVERIFY(secret.status == 2 && secret.errors.contains("secret HF_TOKEN") && !secret.all().contains("mysecret"));
        EXPECT_TEXT(cli(std::string("new --global-bach 4") + llama).errors, "Did you mean '--global-batch'");
    }
};

const Suite<CliTest> cliSuite("cli");

} // namespace meshplan::test

#include "clitest.moc"
