#include "model/base/yaml.h"
#include "model/catalog/architecture.h"
#include "model/plan/fields.h"
#include "model/site/profile.h"
#include "tests/support/harness.h"
#include "tests/support/manual.h"

namespace meshplan::test {

class DocsTest : public QObject {
    Q_OBJECT

private slots:
    void generatedPagesAreCurrent() {
        QCOMPARE(differenceFrom("docs/plan-keys.md", cli("reference plan").output), "");
        QCOMPARE(differenceFrom("docs/profile-keys.md", cli("reference profile").output), "");
        QCOMPARE(differenceFrom("docs/plan.schema.json", cli("reference schema").output), "");
        const std::string page = readText(sourcePath("docs/from-nemo.md"));
        QCOMPARE(differenceFrom("docs/from-nemo.md",
                                page.substr(0, page.find("| NeMo's flag |")) + cli("reference nemo").output),
                 "");
    }

    void theManualQuotesTheStoredErrors() {
        const Json errors = fromJsonText(readText(sourcePath("tests/data/errors.json")));
        const Strings lines = words(readText(sourcePath("docs/estimates.md")), "\n");
        for (const auto& [name, fitted] : errors.at("Fitted").items()) {
            std::string cells;
            for (const Json& column : errors)
                cells += column.contains(name) ? fmt::format(" {:.1f} % |", column[name].get<double>()) : " |";
            const auto quotes = [&](const std::string& line) {
                return line.starts_with("| " + name + " |") && line.ends_with(cells);
            };
            EXPECT(std::ranges::any_of(lines, quotes), "{}:{}", name, cells);
        }
    }

    /// Help that only repeats its label, or another key's help, teaches nothing.
    void everyFieldHasHelpOfItsOwn() {
        for (const FieldList* table :
             std::initializer_list<const FieldList*>{&planTable(), &profileTable(), &architectureTable()}) {
            std::set<std::string_view> seen;
            for (const Field& field : table->fields()) {
                const Strings named = words(lowered(fmt::format("{} {} the a of", field.label, field.key)), " _");
                Strings added = words(lowered(field.help), " .,;:");
                std::erase_if(added, [&](const std::string& word) { return std::ranges::contains(named, word); });
                EXPECT(!field.label.empty() && added.size() >= 2 && seen.insert(field.help).second, "{}", field.key);
            }
        }
    }

    /// The first job needs a cluster, so the cluster tests run that page.
    void examplesRun() {
        for (const char* page : {"plans", "command-line", "from-nemo", "estimates", "jobs", "training"}) {
            const Ran ran = runExamples(page, scratch());
            EXPECT(ran.status == 0 && !ran.output.empty(), "{}: {}", page, ran.errors);
        }
    }

    void linksLeadSomewhere() {
        const Ran ran =
            shell("for page in *.md docs/*.md; do for link in $(grep -oP ']\\x28\\K(?!http)[\\w./-]+' $page); do "
                  "[[ -e $(dirname $page)/$link ]] || echo $page: $link; done; done",
                  sourcePath(""));
        QCOMPARE(ran.all(), "");
    }
};

const Suite<DocsTest> docsSuite("docs");

} // namespace meshplan::test

#include "docstest.moc"
