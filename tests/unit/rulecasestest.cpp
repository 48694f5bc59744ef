#include "model/base/yaml.h"
#include "model/rules/rules.h"
#include "model/site/profile.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

namespace meshplan::test {

/// The rules that neither Megatron's recorded verdicts nor another test reaches.
class RuleCasesTest : public QObject {
    Q_OBJECT

    static bool fires(const std::string& rule, const Json& keys, const Site& site) {
        return std::ranges::any_of(findIssues(planOf(keys), site),
                                   [&](const Issue& issue) { return issue.rule == rule; });
    }

private slots:
    void oneChangeFiresEachRule() {
        const Json cases = readYamlMap(sourcePath("tests/data/rule-cases.yaml")).value;
        for (const auto& [rule, example] : cases.items()) {
            Json keys{{"model", "llama3-8b"}, {"gpu", "h100"}};
            keys.update(example["plan"]);
            EXPECT(!fires(rule, keys, {}), "{} fires before the change", rule);
            keys.update(example.value("change", Json::object()));
            const YamlDocument profile = parseYaml(toJsonText(example.value("profile", Json::object())));
            EXPECT(fires(rule, keys, {parseProfile(profile, "test")}), "{} does not fire", rule);
        }
    }

    void everyRuleIsNamedInATest() {
        // A rule's id stands before the keys that it blames.
        const std::string search =
            R"(grep -rhzoP '\x22\K[a-z0-9-]+(?=\x22,\s*(\x7b|keys|ways))' rules blocks plan | tr '\0' ' ')";
        const Strings rules = words(shell(search, sourcePath("model")).output, " ");
        QVERIFY(rules.size() > 100);
        const std::string tests =
            shell("cat unit/*.cpp cluster/*.cpp data/verdicts.jsonl data/rule-cases.yaml", sourcePath("tests")).output;
        for (const std::string& rule : rules)
            EXPECT(tests.contains('"' + rule + '"') || tests.contains("\n" + rule + ":"), "{} has no test", rule);
    }
};

const Suite<RuleCasesTest> ruleCasesSuite("rulecases");

} // namespace meshplan::test

#include "rulecasestest.moc"
