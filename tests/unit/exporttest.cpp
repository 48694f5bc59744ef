#include "tests/support/harness.h"

namespace meshplan::test {

class ExportTest : public QObject {
    Q_OBJECT

    /// A folder in which job/ is the export of a fine-tune.
    static Path withExport() {
        Path folder = scratch();
        writeFile(folder / "mine.yaml", "{model: llama3-8b, gpu: h100, task: lora, seq_len: 2048}");
        const Ran ran = shell("meshplan-cli render mine.yaml --out job", folder);
        if (ran.status != 0)
            throw std::runtime_error(ran.all());
        return folder;
    }

private slots:
    void anUneditedExportIsReplacedWhole() {
        const Path folder = withExport();
        const Ran ran = shell("echo '# mine' >> job/prepare.py; echo notes > job/notes.txt; meshplan-cli render "
                              "mine.yaml --task pretrain --tp 2 --out job",
                              folder);
        QCOMPARE(ran.status, 0);
        EXPECT_TEXT(ran.output, "Removed job/import.sbatch");
        EXPECT_TEXT(ran.output, "Kept job/prepare.py, which is no part of this job");
        EXPECT_TEXT(readText(folder / "job/plan.yaml"), "task: pretrain");
        QCOMPARE(shell("ls import.* prepare.* notes.*", folder / "job").output, "notes.txt\nprepare.py\n");
    }

    void handEditsAreNeverErased() {
        for (const char* name : {"train.py", "plan.yaml", "job.py"}) {
            const Path folder = withExport();
            const std::string before = shell(fmt::format("echo '# mine' >> job/{}; cat job/*", name), folder).output;
            const Ran ran = shell("meshplan-cli render mine.yaml --steps 7 --out job", folder);
            QCOMPARE(ran.status, 2);
            EXPECT_TEXT(ran.errors, name + std::string(" was edited after the last export"));
            QCOMPARE(shell("cat job/*", folder).output, before);
        }
    }

    void theInputPlanStaysAsItIs() {
        const Path folder = withExport();
        EXPECT_TEXT(shell("meshplan-cli render job/plan.yaml --steps 7 --out job", folder).errors,
                    "the plan's own file");
        const std::string edited = "# mine\n" + readText(folder / "job/plan.yaml") + "steps: 77\n";
        writeFile(folder / "job/plan.yaml", edited);
        QCOMPARE(shell("meshplan-cli render job/plan.yaml --out job", folder).status, 0);
        QCOMPARE(readText(folder / "job/plan.yaml"), edited);
        EXPECT_TEXT(readText(folder / "job/train.py"), "77");
    }
};

const Suite<ExportTest> exportSuite("export");

} // namespace meshplan::test

#include "exporttest.moc"
