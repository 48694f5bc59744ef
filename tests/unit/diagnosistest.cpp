#include "model/runs/diagnosis.h"
#include "model/runs/causes.h"
#include "tests/support/harness.h"
#include "tests/support/random.h"

namespace meshplan::test {

class DiagnosisTest : public QObject {
    Q_OBJECT

    struct Case {
        Diagnosis expected; ///< with only a part of the line
        std::string log;
    };

    static std::vector<Case> cases() {
        std::vector<Case> all;
        for (const std::string& line : split(readText(sourcePath("tests/data/failures.txt")), '\n')) {
            if (line.starts_with("==")) {
                const Strings cells = split(line.substr(2), '|');
                const auto cell = [&](size_t index) { return std::string(trimmed(cells.at(index))); };
                all.push_back({{.cause = cell(0), .line = cell(2), .node = cell(1)}});
            } else if (!all.empty() && !line.starts_with('#')) {
                all.back().log += line + "\n";
            }
        }
        return all;
    }

    static Json jsonOf(const Diagnosis& found) { return Json::array({found.cause, found.line, found.node}); }
    static Diagnosis ofFailed(std::string_view log) { return diagnose(log, JobState::Failed, ""); }

private slots:
    void namesCauseLineAndNode() {
        std::set<std::string> named{std::string(noLogFolderCause)};
        for (const auto& [expected, log] : cases()) {
            const Diagnosis found = ofFailed(log);
            EXPECT(found.cause == expected.cause && found.node == expected.node && found.line.contains(expected.line),
                   "{} for {}", toJsonText(jsonOf(found)), log);
            QCOMPARE(found.advice().empty(), expected.isEmpty());
            named.insert(found.cause);
        }
        for (const Cause& cause : causes())
            EXPECT(named.contains(std::string(cause.name)), "no case shows {}", cause.name);
    }

    void slurmsStateWinsOnlyOverSymptoms() {
        const std::string timeout = "Watchdog caught collective operation timeout\n";
        QCOMPARE(diagnose(timeout, JobState::NodeFailed, "").cause, "node failure");
        QCOMPARE(diagnose(timeout + "CUDA out of memory", JobState::NodeFailed, "").cause, "GPU memory");
        QCOMPARE(diagnose("", JobState::TimedOut, "").cause, "time limit");
        QCOMPARE(diagnose("", JobState::Failed, "JobLaunchFailure").cause, "no log folder");
    }

    void earlierAttemptsAndShorteningChangeNothing() {
        const std::vector<Case> all = cases();
        const std::string steps = readText(sourcePath("tests/data/logs/bridge.log"));
        const Path file = scratch() / "train.log";
        Random random(14);
        for (const Case& last : all) {
            std::string log;
            for (int attempt = 2 + random.upTo(2); attempt > 1; --attempt)
                log +=
                    all[random.upTo(int(all.size()) - 1)].log + fmt::format("meshplan: attempt {} starts\n", attempt);
            log += random.of({std::string(), steps}) + replaced(last.log, "\n", random.of({"\n", "\r\n", "\nnoise\n"}));
            writeFile(file, log);
            const Ran shortened = shell("log=" + shellQuoted(file.string()) + "\n" + commandsToShortenLog());
            QCOMPARE(shortened.errors, "");
            QVERIFY(!shortened.output.contains("noise"));
            EXPECT_JSON(jsonOf(diagnoseFile(file)), jsonOf(ofFailed(last.log)));
            EXPECT_JSON(jsonOf(ofFailed(shortened.output)), jsonOf(ofFailed(last.log)));
        }
    }

    void aRequeuedJobMarksItsNewAttempt() {
        const Path folder = scratch() / "job";
        QCOMPARE(cli("render --model llama3-8b --gpu h100 --out " + folder.string()).errors, "");
        const Ran attempts = shell("scontrol() { :; }; srun() { echo \"$FAILURE\"; }; export -f scontrol srun\n"
                                   "export SLURM_JOB_ID=7; FAILURE='CUDA out of memory' bash train.sbatch\n"
                                   "SLURM_RESTART_COUNT=1 FAILURE='KeyError: 1' bash train.sbatch",
                                   folder);
        EXPECT_TEXT(attempts.output, "CUDA out of memory");
        EXPECT_JSON(jsonOf(ofFailed(attempts.output)), Json::array({"", "KeyError: 1", ""}));
    }

    void theLineHoldsNoSecretOrControlCharacter() {
        const std::string secret(34, 'q');
        for (const char* form : {"hf_{}", "WANDB_API_KEY={}", "Bearer {}", "'password': '{}'", "http://me:{}@proxy/",
                                 "https://store/file?signature={}"}) {
            const std::string line = ofFailed("ValueError: " + replaced(form, "{}", secret)).line;
            EXPECT(line.contains("[hidden]") && !line.contains(secret), "{}", line);
        }
        QCOMPARE(ofFailed("\x1b[31mKeyError: 'a'\x1b[0m\a").line, "KeyError: 'a'");
    }

    void theVerbReadsAnyLog() {
        const Path folder = scratch();
        writeFile(folder / "bytes.log", std::string("\xff\0\xfe\n", 4) + "No space left on device\n");
        for (const char* command : {"meshplan-cli diagnose bytes.log", "<bytes.log meshplan-cli diagnose -",
                                    "echo Disk quota exceeded | iconv -t UTF-16 | meshplan-cli diagnose -"})
            EXPECT_JSON(shell(command + std::string(" --json"), folder).json()["cause"], "disk full");
        EXPECT_TEXT(cli("diagnose /dev/null").output, "shows no exception");
        EXPECT_TEXT(cli("diagnose absent.log").errors, "cannot read absent.log");
        EXPECT_TEXT(cli("diagnose train.log.gz").errors, "is compressed");
    }

    void excludedNodesJoinThoseOfTheDirectives() {
        const Path folder = scratch() / "job";
        const std::string render = "render --model llama3-8b --gpu h100 --out " + folder.string();
        QCOMPARE(cli(render + " --exclude-nodes 'a[1,3] b' --directives=--exclude=c").errors, "");
        QCOMPARE(shell("grep -e --exclude train.sbatch", folder).output, "#SBATCH --exclude=a[1,3],b,c\n");
        EXPECT_TEXT(cli(render + " --exclude-nodes /etc/passwd").errors, "a node's name");
    }
};

const Suite<DiagnosisTest> diagnosisSuite("diagnosis");

} // namespace meshplan::test

#include "diagnosistest.moc"
