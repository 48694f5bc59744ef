#include "model/catalog/catalog.h"
#include "model/estimate/estimate.h"
#include "model/plan/planfile.h"
#include "model/runs/history.h"
#include "model/runs/migrations.h"
#include "tests/support/harness.h"
#include "tests/support/jobs.h"
#include "tests/support/random.h"

namespace meshplan::test {

/// What is stored stands alone, and opens in later releases.
class StoredTest : public QObject {
    Q_OBJECT

private slots:
    void aPlanHoldsItsOwnGpu() {
        Random random(32);
        for (int round = 0; round < 50; ++round) {
            Json gpu = {{"like", catalog().gpus()[random.upTo(int(catalog().gpus().size()) - 1)]->id},
                        {"memory_gib", 20 + random.upTo(200)}};
            gpu["gpus_per_node"] = random.of({Json(), Json(2), Json(4), Json(8)});
            gpu["nvlink_domain"] = random.of({Json(), Json(4), Json(8), Json(72)});
            gpu["name"] = random.awkwardText();
            const Plan plan = planOf({{"model", "llama3-8b"}, {"gpu", gpu}, {"gpus", 16}, {"tp", 8}});
            const Plan reread = planFromYaml(planText(plan));
            EXPECT_JSON(gpuTable().changes(*reread.gpu, *plan.gpu), Json::object());
            QCOMPARE(estimate(reread).value().stepSeconds, estimate(plan).value().stepSeconds);
        }
        EXPECT_TEXT(refusal([] { planFromYaml("{model: llama3-8b, gpu: {id: h100, like: h100}}"); }), "built-in");
        EXPECT_TEXT(refusal([] { planFromYaml("{model: llama3-8b, gpu: {memory_gib: 9}}"); }), "needs 'like'");
    }

    void aUsersGpuOutlivesABuiltInNamesake() {
        const Plan stored = planFromYaml("{model: llama3-8b, gpu: {id: gh200, like: h100, memory_gib: 141}}");
        QCOMPARE(planFromYaml(planText(stored)).gpu->memoryGib, 141.0);
        const Path home = scratch();
        writeFile(home / "gpus/gh200.yaml", "like: gh200\nmemory_gib: 141\n");
        const Catalog own(home);
        QCOMPARE(own.readGpu(own.writeGpu(*own.gpu("gh200")))->memoryGib, 141.0);
        QCOMPARE(catalog().readGpu(own.writeGpu(*own.gpu("gh200")))->memoryGib, 141.0);
    }

    void formatOneKeepsTheGradientsThatItsFsdpJobsHad() {
        const std::string keys = "model: llama3-8b, gpu: h100, target: bridge, fsdp: true";
        QVERIFY(!planFromYaml("{version: 1, " + keys + "}").gradReduceInFp32);
        QVERIFY(planFromYaml("{version: 1, grad_reduce_in_fp32: true, " + keys + "}").gradReduceInFp32);
        EXPECT_TEXT(fileOf(planFromYaml("{" + keys + "}"), "train.py"),
                    "megatron_fsdp_main_grads_dtype = torch.float32");
    }

    void runsOfVersionOneOutliveTheFileOfTheirGpu() {
        const Path home = scratch();
        const Path gpuFile = writeFile(home / "meshplan/gpus/mine.yaml", "like: h100\nmemory_gib: 93\n");
        const Path file = home / "meshplan/history.sqlite";
        std::filesystem::copy(sourcePath("tests/data/stored-v1/history.sqlite"), file);
        const Database old(file);
        old.execute(
            "UPDATE runs SET watched = 0, gpu = 'mine', plan = '{version: 1, model: llama3-8b, gpu: mine, tp: 2}'");
        const std::string id = old.query("SELECT id FROM runs").at(0).at("id");
        const std::string command = fmt::format("XDG_CONFIG_HOME={0} XDG_DATA_HOME={0} meshplan-cli runs {1} --plan",
                                                shellQuoted(home.string()), id);
        EXPECT_TEXT(shell(command).all(), "memory_gib: 93");
        std::filesystem::remove(gpuFile);
        const Plan plan = planFromYaml(shell(command).output);
        EXPECT_JSON(Json({plan.gpu->id, plan.gpu->memoryGib, plan.tp}), Json({"mine", 93, 2}));
    }

    void aFailedMigrationChangesNothing() {
        Database database(scratch() / "history.sqlite");
        std::vector<Migration> migrations(historyMigrations().begin(), historyMigrations().end());
        migrate(database, migrations);
        migrations.push_back([](const Database& open) { open.execute("ALTER TABLE runs ADD COLUMN later TEXT"); });
        migrations.push_back([](const Database& open) { open.execute("DROP TABLE absent"); });
        EXPECT_TEXT(refusal([&] { migrate(database, migrations); }), "no such table");
        QVERIFY(History(database.file()).all().empty());
        migrations.pop_back();
        migrate(database, migrations);
        QVERIFY(database.query("SELECT later FROM runs").empty());
        EXPECT_TEXT(refusal([&] { History{database.file()}; }), "upgrade meshplan");
    }
};

const Suite<StoredTest> storedSuite("stored");

} // namespace meshplan::test

#include "storedtest.moc"
