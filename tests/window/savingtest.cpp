#include "model/plan/planfile.h"
#include "tests/window/driver.h"

namespace meshplan::test {

class SavingTest : public QObject {
    Q_OBJECT

    static Path planFile() {
        return writeFile(
            scratch() / "plan.yaml",
            "model: llama3-8b\ntask: lora\ngpu: h100\nglobal_batch: 32\nseq_len: 4096\nsteps: 40\nlora_rank: 128\n");
    }

private slots:
    void halfAValueIsNeverSaved() {
        const Path file = planFile();
        Driver user({.plan = file});
        user.type("steps", "10,00");
        QVERIFY(user.plan().steps() == 40 && !user.window.isWindowModified());
        QCOMPARE(user.find<QLineEdit>("steps").text(), "10,00");
        user.act("save");
        EXPECT_TEXT(user.text("notice"), "Not saved");
        user.act("export job");
        EXPECT_TEXT(user.text("notice"), "Not exported");
        QCOMPARE(readPlan(file).steps(), 40);
        QTest::keyClicks(&user.find("steps"), "0");
        user.act("save");
        QCOMPARE(readPlan(file).steps(), 10'000);
        user.type("steps", "5x"); // right after a save, too
        QVERIFY(user.plan().steps() == 10'000 && !user.window.isWindowModified());
        user.act("undo");
        QCOMPARE(user.plan().steps(), 40);
    }

    void halfAValueLeavesTheModelAlone() {
        Driver user;
        user.act("architecture");
        user.type("num_layers", "4O");
        QCOMPARE(user.plan().architecture().layers, 80);
    }

    void outsideEditsAreOverwrittenOnlyWithConsent() {
        const Path file = planFile();
        Driver user({.plan = file});
        user.type("steps", "7");
        user.act("save");
        writeFile(file, readText(file) + "checkpoint_dir: /d/mine\n");
        user.type("steps", "8");
        user.answer("Cancel");
        user.act("save");
        QVERIFY(readPlan(file).checkpointDir == "/d/mine" && user.window.isWindowModified());
        user.answer("Overwrite");
        user.act("save");
        QCOMPARE(readPlan(file).steps(), 8);
    }

    void anExportLeavesTheOpenFileAlone() {
        const Path file = planFile();
        const std::string before = readText(file);
        Driver user({.plan = file});
        user.type("steps", "7");
        user.answerFile(file.parent_path());
        user.act("export job");
        EXPECT_TEXT(user.text("notice"), "the plan's own file");
        QCOMPARE(readText(file), before);
    }

    void overridesKeepTheirTypes() {
        const Path file = planFile();
        Driver user({.plan = file});
        user.click("Names and logs");
        user.type("overrides", "{a: {b: off}, c: 'off'}");
        user.act("save");
        EXPECT_TEXT(readText(file), "overrides:\n  a.b: false\n  c: \"off\"\n");
    }

    void aPresetKeepsTheAdaptersAndNamesTheRest() {
        Driver user({.plan = planFile()});
        user.type("global_batch", "24");
        user.act("recommended");
        QTRY_VERIFY(user.window.document().preset() != nullptr);
        QCOMPARE(user.plan().loraRank(), 128);
        EXPECT_TEXT(user.text("notice"), "global_batch from 24 to ");
        user.click("Data");
        user.type("data", "/d/examples");
        user.choose("preset", "pretrain");
        EXPECT_JSON(user.plan().dataValue(), Json("/d/examples"));
        EXPECT_TEXT(user.text("notice"), "task from lora to pretrain");
    }
};

const Suite<SavingTest> savingSuite("saving");

} // namespace meshplan::test

#include "savingtest.moc"
