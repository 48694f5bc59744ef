#include "model/plan/planfile.h"
#include "model/runs/history.h"
#include "tests/support/harness.h"

namespace meshplan::test {

class UsageTest : public QObject {
    Q_OBJECT

    Path m_folder;

    [[nodiscard]] Ran run(const std::string& words) const { return shell("meshplan-cli " + words, m_folder); }

private slots:
    void init() {
        m_folder = scratch();
        qputenv("XDG_DATA_HOME", scratch().c_str());
        writeFile(m_folder / "plan.yaml", "{model: llama3-8b, gpu: h100, tp: 2}");
        for (const char* name : {"a.yaml", "b.yaml"})
            writeFile(m_folder / name, "{host: 127.0.0.1, port: 1, ssh_config: none}");
    }

    void whatAVerbWouldIgnoreIsAnError() {
        for (const auto& [words, named] : std::initializer_list<std::pair<const char*, const char*>>{
                 {"submit plan.yaml --cluster a.yaml --pin tp=4", "--pin"},
                 {"submit plan.yaml --cluster a.yaml --top 2 --chain 3", "--chain"},
                 {"submit plan.yaml --cluster a.yaml --adopt-checkpoints", "--adopt-checkpoints"},
                 {"submit plan.yaml --cluster a.yaml --price-per-gpu-hour 2", "--price-per-gpu-hour"},
                 {"check plan.yaml --cluster a.yaml --cluster b.yaml", "--cluster"},
                 {"check plan.yaml --cluster ''", "--cluster"},
                 {"check plan.yaml plan.yaml", "one operand"},
                 {"new plan.yaml -a lab", "--account"},
                 {"estimate plan.yaml --host 127.0.0.1", "--host"},
                 {"render plan.yaml --out job --port 22", "--port"},
                 {"search plan.yaml --scaling --top 3", "--top"},
                 {"probe --transport local --accept-host-key x", "--accept-host-key"},
                 {"probe --cluster a.yaml --tp 2", "--tp"},
                 {"probe plan.yaml --cluster a.yaml", "plan.yaml"},
                 {"probe --cluster a.yaml --time-limit 4h", "--time-limit"},
                 {"calibrate plan.yaml --cluster a.yaml", "--log"},
                 {"calibrate --cluster a.yaml --tp 2", "--log"},
                 {"catalog llama3-8b", "llama3-8b"},
                 {"logs 7 --head 1 --follow", "--follow"},
                 {"runs 7 --plan --accept-host-key x", "--accept-host-key"},
                 {"reference schema --json", "--json"}}) {
            const Ran ran = run(words);
            EXPECT(ran.status == 2 && ran.errors.contains(named), "{}: {}", words, ran.all());
        }
        const Ran ran = run("secret HF_TOKEN my-value --cluster a.yaml");
        QVERIFY(ran.status == 2 && !ran.all().contains("my-value"));
    }

    void repeatedMapsAddUp() {
        EXPECT_JSON(
            run("new plan.yaml --json --overrides '{a.b: 1}' --overrides '{c.d: 2}'").json()["plan"]["overrides"],
            Json({{"a.b", 1}, {"c.d", 2}}));
    }

    void aRunIsLookedForOnTheNamedCluster() {
        History().add({.id = "first",
                       .cluster = "a",
                       .profileText = profileText(readProfile(m_folder / "a.yaml")),
                       .planText = readText(m_folder / "plan.yaml"),
                       .state = JobState::Running,
                       .jobs = {{"train", 4711}}});
        for (const std::string verb : {"cancel", "logs", "runs", "resume"}) {
            EXPECT_TEXT(run(verb + " 4711 --cluster b.yaml").errors, "no run '4711' on b");
            QCOMPARE(run(verb + " 4711 --cluster nosuch").status, 2);
        }
        EXPECT_TEXT(run("calibrate --drop 4711 --cluster b.yaml").errors, "on b");
        EXPECT_TEXT(run("resume 4711").errors, "benchmark");
        writeFile(m_folder / "a.yaml", "{host: 127.0.0.1, port: 1, ssh_config: none, user: other}");
        EXPECT_TEXT(run("cancel 4711 --cluster a.yaml").errors, "another user");
    }

    void aCorruptHistoryStopsNoPlanning() {
        writeFile(History::defaultPath(), std::string(4096, 'x'));
        for (const char* words : {"check plan.yaml --cluster a.yaml", "render plan.yaml --cluster a.yaml --out job"}) {
            const Ran ran = run(words);
            EXPECT(ran.status == 0 && ran.errors.contains("not calibrated"), "{}", ran.all());
        }
    }
};

const Suite<UsageTest> usageSuite("usage");

} // namespace meshplan::test

#include "usagetest.moc"
