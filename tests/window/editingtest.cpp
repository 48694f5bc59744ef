#include "model/plan/fields.h"
#include "model/plan/planfile.h"
#include "tests/window/driver.h"
#include "ui/form/fieldform.h"

#include <QClipboard>
#include <QMimeData>

namespace meshplan::test {

class EditingTest : public QObject {
    Q_OBJECT

private slots:
    void aBrokenLayoutIsExplainedAndMended() {
        Driver user;
        EXPECT_TEXT(user.text("verdict"), "Fits: ");
        QCOMPARE(user.text("replicas"), "Data parallel (DP) 2");
        user.type("vp", "3");
        QCOMPARE(user.text("verdict"), "Will not start");
        EXPECT_TEXT(user.text("message"), "3 chunks");
        QVERIFY(!user.find("submit").isEnabled() && user.find("vp").palette() != user.find("cp").palette());
        user.find("steps").setFocus();
        user.click("reveal");
        QVERIFY(user.find("vp").hasFocus());
        Driver::press(user.window, "Use vp 4");
        QVERIFY(user.plan().vp == 4 && user.find("submit").isEnabled());
        user.act("undo");
        QCOMPARE(user.find<QComboBox>("vp").currentText(), "3");
    }

    void typingIsOneUndoStep() {
        Driver user;
        user.type("global_batch", "1024");
        user.type("steps", "250");
        QVERIFY(user.window.isWindowModified());
        for (int step = 0; step < 2; ++step)
            QTest::keyClick(QApplication::focusWidget(), Qt::Key_Z, Qt::ControlModifier);
        QVERIFY(user.plan().globalBatch() == 256 && !user.window.isWindowModified());
        user.act("redo");
        QCOMPARE(user.find<QLineEdit>("global_batch").text(), "1024");
    }

    void badTextChangesNothingAndBlocksSubmit() {
        Driver user;
        user.type("steps", "<b>many");
        EXPECT_TEXT(user.text("refusal"), "expected a whole number, not '<b>many'");
        QVERIFY(user.plan().steps() == 100 && !user.find("submit").isEnabled());
        user.type("steps", "7");
        QVERIFY(user.find("submit").isEnabled());
    }

    void pickersMarkAndStep() {
        Driver user;
        auto& box = user.find<QComboBox>("vp");
        box.showPopup();
        QVERIFY(!box.itemIcon(box.findText("10")).isNull() && box.itemIcon(box.findText("3")).isNull());
        box.hidePopup();
        user.choose("vp", "10");
        QTest::keyClick(&user.find("tp"), Qt::Key_Up);
        EXPECT_JSON(Json({user.plan().vp, user.plan().tp}), Json({10, 8}));
        EXPECT_TEXT(user.find("tp").toolTip().toStdString(), "The preset has tp 4");
    }

    void pickingAModelChangesNothingElse() {
        Driver user;
        user.type("model", "mixtral 8x7");
        QTest::keyClick(&user.find("model"), Qt::Key_Return);
        EXPECT_JSON(Json({user.plan().model->id(), user.plan().tp, user.plan().ep}), Json({"mixtral-8x7b", 4, 1}));
        Driver::press(user.window, "recommended");
        QTRY_VERIFY(user.plan().ep > 1 && user.window.document().verdict().valid);
    }

    void ownDataRemovesShortcutsInTheSameStep() {
        Driver user;
        QVERIFY(!user.plan().gradReduceInFp32);
        user.click("Data");
        user.type("data", "mock");
        QVERIFY(!user.plan().gradReduceInFp32);
        user.type("data", "/data/web");
        QVERIFY(user.plan().gradReduceInFp32);
        EXPECT_TEXT(user.text("notice"), "grad_reduce_in_fp32 on");
        user.act("undo");
        QVERIFY(user.plan().isBenchmark() && !user.plan().gradReduceInFp32);
    }

    void savesOpensAndAsksBeforeLosingWork() {
        const Path file = scratch() / "mine.yaml";
        Driver user;
        user.type("steps", "7");
        user.answer("Cancel");
        QVERIFY(!user.window.close());
        user.answerFile(file);
        user.act("save");
        QCOMPARE(readPlan(file).steps(), 7);
        QVERIFY(user.window.windowTitle().startsWith("mine.yaml") && !user.window.isWindowModified());

        user.answerFile(writeFile(scratch() / "bad.yaml", "model: llama3-8b\ngpu: h100\ntpp: 2\n"));
        user.act("open");
        EXPECT_TEXT(user.text("notice"), "line 3: unknown key 'tpp'");
        user.type("steps", "9");
        user.answer("Save");
        user.act("maverick");
        EXPECT_JSON(Json({readPlan(file).steps(), user.plan().model->id()}), Json({9, "llama4-e128"}));
    }

    void unsavedWorkComesBackAfterACrash() {
        const Path drafts = dataFolder() / "unsaved";
        std::string draft;
        {
            Driver user;
            user.type("steps", "4242");
            QTRY_VERIFY(shell("cat *.yaml", drafts).output.contains("4242"));
            draft = shell("cat *.yaml", drafts).output;
            QCOMPARE(Driver().plan().steps(), 100); // a window that is still open keeps its own
        }
        QVERIFY(filesIn(drafts).empty());
        writeFile(drafts / "crashed.yaml", draft);
        Driver user;
        QVERIFY(user.plan().steps() == 4242 && user.window.isWindowModified());
    }

    void importsADroppedConfigAndEditsIt() {
        Driver user;
        QMimeData dropped;
        const Json config = fromJsonText(readText(sourcePath("tests/data/huggingface.json")))["qwen3-30b-a3b"];
        dropped.setUrls({QUrl::fromLocalFile(writeFile(scratch() / "config.json", toJsonText(config)).c_str())});
        QDragEnterEvent enter({600, 20}, Qt::CopyAction, &dropped, Qt::LeftButton, {});
        QDropEvent drop({600, 20}, Qt::CopyAction, &dropped, Qt::LeftButton, {});
        QApplication::sendEvent(&user.window, &enter);
        QApplication::sendEvent(&user.window, &drop);
        QTRY_COMPARE(user.plan().architecture().layers, 48);
        user.act("architecture");
        user.type("num_layers", "40");
        EXPECT_JSON(Json({user.plan().architecture().layers, user.plan().architecture().hidden}), Json({40, 2048}));
        EXPECT_TEXT(user.text("parameters"), "25.5 B");
    }

    void opensAPastedScriptAndHoldsItsJobBack() {
        Driver user;
        QApplication::clipboard()->setText(
            "torchrun --nproc_per_node 8 pretrain_gpt.py --num-layers 24 --hidden-size 2048 --num-attention-heads 16 "
            "--vocab-size 32000 --seq-length 2048 --micro-batch-size 4 --train-iters 9 --lr 3e-4 --fp16 --mock-data");
        user.act("paste");
        QTRY_COMPARE(user.plan().architecture().layers, 24);
        QCOMPARE(user.plan().target->id, "megatron");
        EXPECT_TEXT(plainText(user.plan().unsettled), "--fp16");
        EXPECT_TEXT(user.text("verdict"), "Fits");
        QVERIFY(!user.window.document().undoStack().isClean());
    }

    void anImportedModelIsLedToItsFineTuning() {
        Driver user;
        Json config = fromJsonText(readText(sourcePath("tests/data/huggingface.json")))["qwen3-30b-a3b"];
        config.erase("_name_or_path");
        user.answerFile(writeFile(scratch() / "config.json", toJsonText(config)));
        user.act("import");
        user.choose("task", "SFT");
        user.type("gpus", "16");
        Driver::press(user.window, "recommended");
        QTRY_VERIFY(!user.window.document().hasOutgrownPreset());
        Driver::press(user.window, "Name the model");
        user.type("hf_id", "Qwen/Qwen3-30B-A3B");
        EXPECT_TEXT(user.text("verdict"), "Fits");
        QVERIFY(user.plan().gpus() == 16 && !user.window.document().hasOutgrownPreset());
    }

    void aTokenBudgetSetsTheStepsAndTheCeiling() {
        Driver user;
        user.click("Data");
        user.type("data", "/data/web");
        user.click("Training");
        user.type("token_budget", "1T");
        EXPECT_TEXT(user.find<QPushButton>("submit").text().toStdString(), "GPU-hours");
        EXPECT_TEXT(user.find("submit").toolTip().toStdString(), "in 1 job"); // no cluster, so no time limit
        user.click("Optimizer and schedule");
        QCOMPARE(user.find<QLineEdit>("learning_rate").placeholderText(), "0.0003");
        if (qEnvironmentVariableIsSet("MESHPLAN_SHOTS"))
            user.window.grab().save(qEnvironmentVariable("MESHPLAN_SHOTS") + "/budget.png");
        QCOMPARE(user.plan().steps(), 476'838); // of 256 x 8,192 tokens
    }

    void everyFieldIsReachedByKeyboard() {
        Driver user({writeFile(scratch() / "plan.yaml", "{model: qwen3-30b-a3b, gpu: h100, task: lora}")});
        QStringList wanted{"preset", "Memory", "cluster", "submit", "memory plot", "memory parts"};
        for (const Field& field : planTable().fields()) {
            if (!appliesTo(field, user.plan()))
                continue;
            user.window.findChild<ui::FieldForm*>()->reveal(field.key);
            wanted << QString::fromUtf8(field.key);
        }
        QSet<QString> reached;
        for (qsizetype step = 0; step < 3 * wanted.size(); ++step) {
            QTest::keyClick(QApplication::focusWidget(), Qt::Key_Tab);
            reached << QApplication::focusWidget()->objectName();
        }
        for (const QString& name : wanted)
            QVERIFY2(reached.contains(name), qPrintable(name));
    }

    void aPlanBringsItsOwnGpu() {
        Driver user(
            {writeFile(scratch() / "plan.yaml", "{model: llama3-8b, gpu: {id: mine, like: h100, memory_gib: 93}}")});
        QCOMPARE(user.find<QComboBox>("gpu").currentText(), "mine (from this plan)");
        user.choose("gpu", "H200");
        QCOMPARE(user.plan().gpu->id, "h200");
        user.act("undo");
        QVERIFY(user.plan().gpu->memoryGib == 93 && user.find<QComboBox>("gpu").currentText().startsWith("mine"));
    }
};

const Suite<EditingTest> editingSuite("editing");

} // namespace meshplan::test

#include "editingtest.moc"
