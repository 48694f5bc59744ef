#include "model/advise/check.h"
#include "model/base/csv.h"
#include "model/estimate/estimate.h"
#include "model/plan/fields.h"
#include "model/plan/planfile.h"
#include "model/runs/history.h"
#include "model/runs/lessons.h"
#include "model/site/timelimit.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

namespace meshplan::test {

class InputTest : public QObject {
    Q_OBJECT

    static constexpr const char* clean = "model: llama3-8b\ngpu: h100\ngpus: 16\nglobal_batch: 128\nfsdp: true\n";

    static Plan read(const std::string& text) { return readPlan(writeFile(scratch() / "é plan.yaml", text)); }

private slots:
    void tokensAreCountedAsPeopleSayThem() {
        const Field& budget = planTable().at("token_budget");
        EXPECT_JSON(Json({budget.coerce("1T"), budget.coerce("1.5 t"), budget.coerce("300B"), budget.coerce("839 M")}),
                    Json({1e12, 1.5e12, 3e11, 8.39e8}));
        EXPECT_TEXT(refusal([] { std::ignore = planTable().at("seq_len").coerce("1M"); }), "a whole number");
    }

    void filesAsPeopleSaveThem() {
        for (const auto& [from, to] :
             std::initializer_list<std::pair<const char*, const char*>>{{"\n", "\r\n"},
                                                                        {"\n", "\r"},
                                                                        {"model:", "\xEF\xBB\xBFmodel:"},
                                                                        {"h100", "H100"},
                                                                        {"128", "\"128\""},
                                                                        {"128", "128.0"},
                                                                        {"true", "Yes"},
                                                                        {"fsdp", "tp:\netp: ''\nfsdp"},
                                                                        {"llama3-8b", "meta-llama/Meta-Llama-3-8B"},
                                                                        {"llama3-8b", "Llama 3 8B"},
                                                                        {"model:", "---\n# mine\nmodel:"}})
            QCOMPARE(planText(read(replaced(clean, from, to))), planText(read(clean)));
    }

    void errorsNameTheCause() {
        for (const auto& [line, message] : std::initializer_list<std::pair<const char*, const char*>>{
                 {"micro_bach: 2", "line 6: unknown key 'micro_bach'. Did you mean 'micro_batch'?"},
                 {"gpus: 8", "line 6: the key 'gpus' is repeated (first on line 3)"},
                 {"version: 3\nnovelty: 1", "version 3 is newer"},
                 {"tp: 1.5", "line 6: tp: expected a whole number"},
                 {"tp: 99999999999999999999", "outside the limits"},
                 {"precision: fp8", "none of bf16"},
                 {"pipeline_layout: E(t|L", "pipeline_layout"},
                 {"pipeline_layout: E(tt|)*999999999L", "limit"},
                 {"tp: [", "line "},
                 {"overrides:\n\ta: 1", "starts with a tab"},
                 {"tag: hf_abcdefghijklmnopqrstuvwxyzabcdefgh", "access token"},
                 {"overrides: {'x; import os': 1}", "not an attribute path"},
                 {"overrides: {data.tokenizer.trust_remote_code: true}", "run other code"},
                 {"host: somewhere", "unknown key 'host'"}})
            EXPECT_TEXT(refusal([&] { read(clean + std::string(line)); }), message);
    }

    void aStrayCommaIsRefused() {
        for (const char* text : {"{model: llama3-8b, gpu: h100},", ","})
            EXPECT_TEXT(refusal([&] { read(text); }), "line 1: stray text");
    }

    void refusesInputPastTheLimits() {
        std::string aliases = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
        for (int level = 1; level < 12; ++level)
            aliases += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", level, level - 1);
        for (const std::string& text : {aliases, "a: " + std::string(50'000, '['), std::string(maxInputBytes + 1, '#'),
                                        std::string("a: &a [*a]")})
            EXPECT_TEXT(refusal([&] { read(text); }), "limit");
    }

    void extremeNumbersGiveFiniteAnswers() {
        Random random(5);
        for (int round = 0; round < 300; ++round) {
            Plan plan = random.validPlan();
            for (const Field& field : planTable().fields())
                if (field.kind == Kind::Integer && random.upTo(9) == 0)
                    planTable().set(plan, field.key, random.of({field.low, field.high}));
            const Verdict verdict = check(plan, {});
            QVERIFY(!verdict.valid ||
                    (verdict.estimate && verdict.estimate->stepSeconds > 0 &&
                     std::isfinite(verdict.estimate->stepSeconds + verdict.estimate->fullest().totalBytes)));
        }
    }

    void anyPlanSurvivesItsFile() {
        Random random(6);
        for (int round = 0; round < 200; ++round) {
            const Plan plan = changed(random.plan(), {{"name", random.awkwardText()},
                                                      {"tag", random.of({"true", "null", "1e3", "25.10", "~"})},
                                                      {"data", {random.awkwardText()}},
                                                      {"learning_rate", 1e-5},
                                                      {"overrides", {{"a.b", random.awkwardText()}}}});
            const Path file = writeFile(scratch() / random.of({"p.yaml", "p.json"}), "# mine\nname: x # named\n");
            writePlan(file, plan);
            EXPECT_JSON(planTable().changes(readPlan(file), plan), Json::object());
        }
    }

    void absentKeysStayAbsent() {
        const Plan plan = read(clean + std::string("tp: 4"));
        QVERIFY(plan.etp() == 4 && plan.sequenceParallel() && !plan.tpCommOverlap);
        QVERIFY(!planText(plan).contains("etp") && !planText(plan).contains("sequence_parallel"));
    }

    void savingKeepsComments() {
        const Path file = writeFile(scratch() / "plan.yaml", "# Ours\nmodel: llama3-8b\n# the old racks\ngpu: h100 # "
                                                             "not the new\ntag: \"a # b\"\nsharp: true # it helped\n");
        writePlan(file, changed(readPlan(file), {{"sharp", false}, {"tp", 2}}));
        const std::string text = readText(file);
        QVERIFY(text.starts_with("# Ours\nversion: 2\n") && text.ends_with("tag: \"a # b\"\n# it helped\n"));
        EXPECT_TEXT(text, "# the old racks\ngpu: h100  # not the new\n");
    }

    void aFullDiskLosesNoPlan() {
        const Path file = writeFile(scratch() / "mine.yaml", "transport: local\n");
        const Path bin = scratch();
        writeFile(bin / "sbatch", "#!/bin/sh\necho slurm 24.05.1\n");
        writeFile(bin / "sinfo", "#!/bin/sh\n");
        const Ran ran =
            shell(fmt::format("trap '' XFSZ; ulimit -f 0; PATH={1}:$PATH meshplan-cli probe --cluster {0} --save {0}",
                              file.string(), bin.string()));
        EXPECT_TEXT(ran.errors, "cannot write");
        QCOMPARE(readText(file), "transport: local\n");
    }

    void profilesRefuseSecretsAndKeepSpelling() {
        const auto profile = [](const char* text) { return parseProfile(parseYaml(text), "mine"); };
        EXPECT_TEXT(refusal([&] { profile("env: {HF_TOKEN: abc}"); }), "is a secret");
        EXPECT_TEXT(refusal([&] { profile("host: -oProxyCommand=x"); }), "a host name");
        EXPECT_TEXT(refusal([&] { profile("mounts: [/my data]"); }), "a space");
        EXPECT_TEXT(profileText(profile("env: {A: False, B: 1.10}")), "A: \"False\"\n  B: \"1.10\"");
    }

    void timeLimitsMeanWhatSlurmSays() {
        QCOMPARE(parseTimeLimit("4:00"), 240);
        QCOMPARE(parseTimeLimit("1-12"), 36 * 3600);
        QCOMPARE(parseTimeLimit("4h"), 4 * 3600);
        QVERIFY(!parseTimeLimit("4 o'clock") && !parseTimeLimit("99999999999999999999"));
        Random random(7);
        for (int round = 0; round < 200; ++round) {
            const long long seconds = 1 + random.upTo(3'000'000);
            QCOMPARE(parseTimeLimit(formatTimeLimit(seconds)), seconds);
        }
    }

    void spreadsheetsGetNoFormulas() {
        const Rows rows = parseCsv(toCsvText({{"=1+1", "@x", "a,\"b\"", "-2.5"}}));
        QCOMPARE(plainText(rows.at(0)), "'=1+1, '@x, a,\"b\", -2.5");
    }

    /// These three files are never changed: every later release must open them whole.
    void opensFormatVersion1() {
        for (const char* name : {"plan.yaml", "profile.yaml"}) {
            const Path file = sourcePath("tests/data/stored-v1") / name;
            const Json now = std::string_view(name) == "plan.yaml" ? statedForm(readPlan(file))
                                                                   : parseYaml(profileText(readProfile(file))).value;
            Json stored = readYamlMap(file).value;
            stored.erase("version");
            for (const auto& [key, value] : stored.items())
                EXPECT_JSON(now.value(key, Json()), value);
        }
        const Path copy = scratch() / "history.sqlite";
        std::filesystem::copy(sourcePath("tests/data/stored-v1/history.sqlite"), copy);
        const History history(copy);
        const Run run = history.find("4711");
        QCOMPARE(history.all().size(), 2U);
        EXPECT_JSON(Json({run.state.word(), run.finished, run.plan().gpus(), run.profile().account, run.jobs.size(),
                          run.measuredSeconds / run.estimatedSeconds}),
                    Json({"COMPLETED", true, 16, "lab", 2, 1.25}));
        const Site site{run.profile(), calibrationsOf(history, run.profile())};
        QCOMPARE(estimate(run.plan(), site).value().stepSeconds, run.measuredSeconds);
    }
};

const Suite<InputTest> inputSuite("input");

} // namespace meshplan::test

#include "inputtest.moc"
