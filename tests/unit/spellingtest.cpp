// Values as people write them mean what they meant, or are refused by name.
#include "model/advise/check.h"
#include "model/advise/presets.h"
#include "model/plan/planfile.h"
#include "model/site/timelimit.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

namespace meshplan::test {

class SpellingTest : public QObject {
    Q_OBJECT

    static Plan with(const std::string& lines) { return planFromYaml("model: llama3-8b\ngpu: h100\ntp: 2\n" + lines); }
    /// As JSON text, in which 1 and 1.0 differ.
    static std::string overridesOf(const Plan& plan) { return toJsonText(planTable().get(plan, "overrides")); }

private slots:
    void standardInputIsReadToItsEnd() {
        const Ran ran = shell("{ echo 'model: llama3-8b'; sleep 0.3; echo 'gpu: h100'; sleep 0.3; echo 'data: /d/x'; } "
                              "| meshplan-cli new -");
        EXPECT_TEXT(ran.output, "data: /d/x\n");
        EXPECT_TEXT(shell("yes '# more' | meshplan-cli new -").errors, "larger than the limit");
    }

    void bareWordsInOverridesAreValues() {
        const std::string map =
            R"({a: off, b: No, c: None, d: 1_000, e: 1e4, f: 1e-4, g: 2.0, h: [on, "on"], i: "off", j: 'None', k: "1e4", l: none, m: {n: {o: yes}, p: 1}, q: {"x-y": 1}})";
        const std::string meant =
            R"({"a":false,"b":false,"c":null,"d":1000,"e":10000,"f":0.0001,"g":2.0,"h":[true,"on"],"i":"off","j":"None","k":"1e4","l":"none","m.n.o":true,"m.p":1,"q":{"x-y":1}})";
        const Plan plan = with("overrides: " + map);
        QCOMPARE(overridesOf(plan), meant);
        QCOMPARE(overridesOf(changed(with(""), {{"overrides", map}})), meant);
        QCOMPARE(
            overridesOf(planFromYaml(cli("new --model llama3-8b --gpu h100 --overrides " + shellQuoted(map)).output)),
            meant);
        for (const char* name : {"plan.yaml", "plan.json"}) {
            const Path file = scratch() / name;
            writePlan(file, plan);
            QCOMPARE(overridesOf(readPlan(file)), meant);
        }
        EXPECT_TEXT(refusal([] { with("overrides: {a.b: 1, a: {b: 2}}"); }), "'a.b' is set twice");
        EXPECT_TEXT(refusal([] { with("overrides: {data: {trust_remote_code: on}}"); }), "run other code");
    }

    void anyOverrideSurvivesItsFile() {
        Random random(21);
        for (int round = 0; round < 200; ++round) {
            const auto value = random.of<Json>({"off", "ON", "None", "NONE", "null", "1_000", "1e4", "+5", "", 1e4,
                                                1e22, 1e-7, 7, false, nullptr, random.awkwardText()});
            const Plan plan = changed(with(""), {{"overrides", {{"a", value}, {"b", Json::array({value})}}}});
            QCOMPARE(overridesOf(planFromYaml(planText(plan))), overridesOf(plan));
        }
    }

    void otherSpellingsAreRead() {
        for (const auto& [written, plain] : std::initializer_list<std::pair<const char*, const char*>>{
                 {"steps: 10,000", "steps: 10000"},
                 {"seq_len: 4,096.0", "seq_len: 4096"},
                 {"token_budget: 1,000,000,000", "token_budget: 1e9"},
                 {"token_budget: 1,500B", "token_budget: 1.5e12"},
                 {"data_split: 98, 1, 1", "data_split: 98,1,1"},
                 {"data_split: [98,1,1]", "data_split: 98,1,1"},
                 {"tokenizer: None", "tokenizer: none"},
                 {"data: 0.7 /d/a 0.3 /d/b", "data: [0.7, /d/a, 0.3, /d/b]"},
                 {"data: 70, /d/a, 30, /d/my set", "data: [70, /d/a, 30, /d/my set]"},
                 {"validation_data: [0.7 /a, .3 /b 2]", "validation_data: [0.7, /a, '.3', /b 2]"}})
            QCOMPARE(planText(with(written)), planText(with(plain)));
        QCOMPARE(parseTimeLimit("4h30m"), 16'200);
        QCOMPARE(parseTimeLimit("1d 2h"), 26 * 3600);
        QVERIFY(!parseTimeLimit("30m4h") && !parseTimeLimit("4h30") && !parseTimeLimit(""));
    }

    void ambiguousNumbersAreRefused() {
        EXPECT_TEXT(refusal([] { with("steps: 10.000"); }), "thousands or decimals");
        for (const char* line : {"steps: 1,5", "steps: 10,00", "steps: 0,100", "learning_rate: 1,000"})
            EXPECT_TEXT(refusal([&] { with(line); }), "number");
    }

    void jsonEscapesAnyCharacter() {
        const Plan plan =
            planFromYaml(R"({"model": "llama3-8b", "gpu": "h100", "name": "\ud83d\udc69 \\ud83d\\udc69"})");
        QCOMPARE(plan.name(), "\U0001F469 \\ud83d\\udc69");
    }

    void aTableMayBeWrittenForPeople() {
        const Path folder = scratch();
        makeFolder(folder / "presets");
        writeFile(
            folder / "presets/mine.csv",
            "Task,Model,Size,System,Dtype,Num Gpus,Seq Len,Tp Size\npre_train,llama3,8b,h100,bf16,8,\"4,096.0\",2\n");
        const Presets read(folder);
        QCOMPARE(plainText(read.problems()), "");
        const Plan plan = read.all().front().plan();
        EXPECT_JSON(Json({plan.seqLen(), plan.tp}), Json({4096, 2}));
    }

    /// They still open, since a stored plan may hold them.
    void valuesThatCannotTrainAreErrorsWithAFix() {
        for (const auto& [lines, rule, fix] : std::initializer_list<std::array<const char*, 3>>{
                 {"data: /d/x\nlearning_rate: 0", "learning-rate-zero",
                  "Use learning_rate unset, which makes min_learning_rate 3e-05"},
                 {"data: /d/x\ndata_split: 0,0,0", "data-split", "Use data_split 990,8,2"},
                 {"data: /d/x.bin", "data-prefix", "Use data /d/x"},
                 {"data: [0.7, /d/a, /d/b]", "data-weights", "Use data 0.7 + /d/a + 0.3 + /d/b"},
                 {"data: [70, /d/a, /d/b]", "data-weights", "Use data /d/a + /d/b without weights"},
                 {"seeds: [0, 1]", "seed-zero", "Use seeds 2 + 1"}}) {
            const Plan plan = with(lines);
            Verdict verdict = check(plan, {});
            addFixes(verdict, plan, {});
            QVERIFY(!verdict.valid);
            QCOMPARE(std::string(verdict.issues.at(0).rule), rule);
            QCOMPARE(verdict.issues.at(0).fixes.at(0).label, fix);
        }
        QCOMPARE(std::ranges::count(check(with("data: /d/a /d/b"), {}).issues, "data-one-path", &Issue::rule), 1);
    }

    void anExampleTakesNoFile() {
        const Ran ran = cli("new --example own-data /no/such.yaml");
        QCOMPARE(ran.status, 2);
        EXPECT_TEXT(ran.errors, "not from both");
    }
};

const Suite<SpellingTest> spellingSuite("spelling");

} // namespace meshplan::test

#include "spellingtest.moc"
