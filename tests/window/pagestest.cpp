#include "model/job/job.h"
#include "model/plan/planfile.h"
#include "tests/window/driver.h"
#include "ui/pages/rankmap.h"

#include <QAbstractItemModelTester>
#include <QClipboard>
#include <QPlainTextEdit>

namespace meshplan::test {

class PagesTest : public QObject {
    Q_OBJECT

    /// MESHPLAN_SHOTS names a folder for a picture of each page and plan.
    static void photograph(Driver& user, const std::string& name) {
        if (qEnvironmentVariableIsSet("MESHPLAN_SHOTS"))
            user.window.grab().save(qEnvironmentVariable("MESHPLAN_SHOTS") + "/" + name.c_str() + ".png");
    }

private slots:
    void everyPageShowsEveryKindOfPlan_data() {
        QTest::addColumn<QString>("plan");
        QTest::newRow("tiny") << "{model: {base: llama3-8b, num_layers: 2}, gpu: h100, gpus: 1}";
        QTest::newRow("huge") << "{model: llama31-405b, gpu: h100, gpus: 16384, tp: 8, pp: 16, vp: 8, pipeline_layout: "
                                 "auto, global_batch: 2048}";
        QTest::newRow("moe") << "{model: deepseek-v3, target: bridge, gpu: gb200, gpus: 256, pp: 4, vp: 4, ep: 64, "
                                "pipeline_layout: auto, global_batch: 2048}";
        QTest::newRow("broken") << "{model: llama3-70b, gpu: a100, gpus: 60, tp: 3, pp: 7, precision: fp8-cs}";
    }

    void everyPageShowsEveryKindOfPlan() {
        QFETCH(const QString, plan);
        const std::string kind = QTest::currentDataTag();
        Driver user({writeFile(scratch() / "plan.yaml", plan.toStdString())});
        if (kind == "moe")
            user.act("dark");
        for (const auto& [page, content] : {std::pair{"Memory", "memory plot"},
                                            {"Layout", "rank map"},
                                            {"Pipeline", "pipeline plot"},
                                            {"Job", "job text"},
                                            {"Compare", "comparison"},
                                            {"Search", "results"}}) {
            user.showPage(page);
            QVERIFY(user.find(kind == "broken" && !matches(page, "Compare|Search") ? "excuse" : content).height() >
                    200);
            if (std::string_view(page) == "Search")
                QTRY_VERIFY_WITH_TIMEOUT(!user.text("search status").contains("Searching"), 60'000);
            QTest::qWait(qEnvironmentVariableIsSet("MESHPLAN_SHOTS") ? 500 : 0);
            QCOMPARE(user.window.size(), QSize(1280, 720));
            photograph(user, kind + "-" + page);
        }
        if (kind == "moe")
            user.act("dark");
    }

    void picturesFollowEachEdit() {
        for (const auto& [page, picture] :
             {std::pair{"Memory", "memory plot"}, {"Layout", "rank map"}, {"Pipeline", "pipeline plot"}}) {
            Driver user;
            user.showPage(page);
            const QImage before = user.find(picture).grab().toImage();
            user.type("pp", "2");
            QVERIFY2(user.find(picture).grab().toImage() != before, page);
            user.act("undo");
            QVERIFY2(user.find(picture).grab().toImage() == before, page);
        }
    }

    void aStageIsSelectedInEveryPicture() {
        Driver user;
        for (int step = 0; step < 2; ++step)
            QTest::keyClick(&user.find("memory plot"), Qt::Key_Right);
        QCOMPARE(user.table("memory parts")[0][0], "Stage 1");
        user.showPage("Pipeline");
        EXPECT_TEXT(user.text("pipeline caption"), "Stage 1 holds layers 4-7");
        user.showPage("Layout");
        auto& map = user.find<ui::RankMap>("rank map");
        QTest::mouseMove(&map, map.cellOf(45).center().toPoint());
        EXPECT_TEXT(user.text("rank details"), "Rank 45, GPU 5 of node 5: tp 1, cp 1, dp 1, pp 2");
        QTest::mouseClick(&map, Qt::LeftButton, {}, map.cellOf(45).center().toPoint());
        QCOMPARE(plainText(Strings(user.table("groups")[1])).substr(0, 17), "Tensor, 4, NVLink");
        user.showPage("Memory");
        QCOMPARE(user.table("memory parts")[0][0], "Stage 2");
    }

    void theMapZoomsToTheKeyboardsCursor() {
        Driver user({writeFile(scratch() / "plan.yaml", "{model: llama3-8b, gpu: h100, gpus: 16384, tp: 2}")});
        user.showPage("Layout");
        auto& map = user.find<ui::RankMap>("rank map");
        QVERIFY(QRectF(map.rect()).contains(map.cellOf(16383)));
        for (const Qt::Key key : {Qt::Key_Down, Qt::Key_Down, Qt::Key_Right, Qt::Key_Plus, Qt::Key_Plus, Qt::Key_Plus,
                                  Qt::Key_Plus, Qt::Key_Plus})
            QTest::keyClick(&map, key);
        QVERIFY(map.current() == 9 && map.cellOf(9).width() > 10 &&
                QRectF(map.rect()).contains(map.cellOf(9).center()));
    }

    void aSearchResultIsAppliedInOneStep() {
        Driver user;
        const std::string before = planText(user.plan());
        user.act("find best");
        const QAbstractItemModelTester tester(user.find<QTableView>("results").model());
        user.type("pins", "tp = 8, pp <= 4");
        QTRY_VERIFY_WITH_TIMEOUT(user.text("search status").contains("tp 8"), 30'000);
        auto& table = user.find<ui::TableView>("results");
        table.sortByColumn(1, Qt::AscendingOrder);
        table.selectRow(0);
        const double leanest = toNumber<double>(table.csvRows()[1][1]).value();
        user.click("apply");
        QVERIFY(user.plan().tp == 8 &&
                std::abs(user.window.document().verdict().estimate.value().fullest().totalBytes / gib - leanest) <
                    1e-5);
        user.act("undo");
        QCOMPARE(planText(user.plan()), before);
        user.type("pins", "");
        user.choose("search mode", "GPU count");
        QTRY_VERIFY_WITH_TIMEOUT(user.text("search status").contains("at the fewest"), 30'000);
        photograph(user, "scaling");
        user.type("pins", "tq=1");
        QTRY_VERIFY(user.text("search status").contains("unknown key 'tq'"));
    }

    void pinnedPlansStandSideBySide() {
        Driver user;
        user.act("pin plan");
        user.choose("precision", "current scaling");
        QCOMPARE(plainText(user.table("comparison").back()), "precision, fp8-cs, bf16");
        photograph(user, "compare");
        user.find<QTableView>("comparison").selectColumn(2);
        user.click("use pinned");
        QVERIFY(user.plan().precision == Precision::Bf16);
    }

    void thePreviewIsTheExport() {
        Driver user;
        user.showPage("Job");
        QVERIFY(user.find("job files").width() > 300 && user.find("job files").height() > 10);
        user.type("steps", "77");
        user.click("copy");
        const Path folder = scratch();
        user.answerFile(folder);
        user.click("export");
        EXPECT_TEXT(readText(folder / "train.py"), "lr_decay_iters = 77\n");
        QCOMPARE(user.find<QPlainTextEdit>("job text").toPlainText().toStdString(), readText(folder / "train.py"));
        QCOMPARE(QApplication::clipboard()->text().toStdString(), readText(folder / "train.py"));
    }

    void picturesAndTablesExport() {
        Driver user;
        const Path folder =
            qEnvironmentVariableIsSet("MESHPLAN_SHOTS") ? Path(qgetenv("MESHPLAN_SHOTS").toStdString()) : scratch();
        for (const std::string page : {"Memory", "Layout", "Pipeline"}) {
            user.showPage(page.c_str());
            for (const auto& [ending, start] :
                 {std::pair{".png", "PNG"}, {".svg", "<svg"}, {".pdf", "%PDF"}, {".csv", ","}}) {
                const Path file = folder / (page + ending);
                std::filesystem::remove(file);
                user.answerFile(file);
                user.act(file.extension() == ".csv" ? "export table" : "export picture");
                EXPECT_TEXT(shell("head -c 200 " + file.string()).output, start);
                QVERIFY(std::filesystem::file_size(file) > (file.extension() == ".csv" ? 50 : 3000));
            }
        }
    }

    /// The README shows this moment, and MESHPLAN_UPDATE takes its picture.
    void anOverflowIsShownWithItsFixes() {
        Driver user({.cluster = writeFile(scratch() / "practice.yaml", "host: 127.0.0.1\n").string()});
        user.type("micro_batch", "2");
        user.window.setFocus();
        QTRY_VERIFY_WITH_TIMEOUT(user.window.findChild<QPushButton*>("fix") != nullptr, 30'000);
        QVERIFY(user.window.document().verdict().overflows());
        QTest::qWait(50);
        if (qEnvironmentVariableIsSet("MESHPLAN_UPDATE"))
            user.window.grab().save(sourcePath("docs/window.png").c_str());
    }
};

const Suite<PagesTest> pagesSuite("pages");

} // namespace meshplan::test

#include "pagestest.moc"
