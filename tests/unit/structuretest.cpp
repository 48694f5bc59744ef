#include "model/catalog/release.h"
#include "tests/support/harness.h"

namespace meshplan::test {

/// The boundaries that docs/architecture.md draws.
class StructureTest : public QObject {
    Q_OBJECT

    /// The lines of the product's C++ that match, outside comments and the excepted paths.
    static std::string linesWith(const std::string& pattern, const std::string& exceptedPaths) {
        return shell(fmt::format("grep -rnP --include='*.cpp' --include='*.h' -- {} model app ui | grep -vP {}",
                                 shellQuoted("^(?:(?!//).)*(" + pattern + ")"),
                                 shellQuoted("^(" + exceptedPaths + ")")),
                     sourcePath(""))
            .all();
    }

private slots:
    void foldersUseOnlyThoseAboveThem() {
        const Strings order{"base",     "shell",  "catalog", "plan",    "site",   "blocks", "layout",  "rules",
                            "estimate", "search", "job",     "targets", "import", "advise", "cluster", "runs"};
        for (const auto& entry : std::filesystem::directory_iterator(sourcePath("model"))) {
            if (!entry.is_directory())
                continue;
            const auto folder = std::ranges::find(order, entry.path().filename().string());
            EXPECT(folder != order.end(), "{} has no place in the order", entry.path().string());
            const Ran includes = shell(R"(grep -rhoP '#include .(?=app|ui|model)(model/)?\K\w+' .)", entry.path());
            for (const std::string& used : words(includes.output, "\n"))
                EXPECT(std::ranges::find(order, used) <= folder, "{} uses {}", *folder, used);
        }
    }

    void onlyTheirFolderNamesTargetsOrReleases() {
        for (const Target& target : targets()) {
            QCOMPARE(linesWith('"' + target.id + '"', "model/targets/"), "");
            for (const Release& release : target.releases)
                QCOMPARE(linesWith("(?<!\\\\)\"" + release.tag + '"', "model/targets/"), "");
        }
        QVERIFY(!linesWith('"' + targets().front().id + '"', "nothing").empty());
    }

    /// The profile's help names the commands that its keys reach, the importer reads directives, and the Job page
    /// colours directives.
    void onlyOneFolderSpeaksToSlurm() {
        const std::string words =
            R"((?<![.\w])(sbatch|srun|squeue|scancel|scontrol|sinfo|sacct)\b|SLURM_|SBATCH|NODE_FAIL|CANCELLED)";
        QCOMPARE(linesWith(words,
                           "model/cluster/slurm/|model/import/script.cpp|model/site/profile.cpp|ui/pages/jobpage.cpp"),
                 "");
        QVERIFY(!linesWith(words, "nothing").empty());
    }
};

const Suite<StructureTest> structureSuite("structure");

} // namespace meshplan::test

#include "structuretest.moc"
