#include "tests/support/harness.h"

#include <QProcess>
#include <QTemporaryDir>

#include <csignal>

namespace meshplan::test {

namespace {

auto& suites() {
    static std::map<std::string, QObject* (*)()> all;
    return all;
}

} // namespace

AnySuite::AnySuite(const char* name, QObject* (*make)()) noexcept {
    suites()[name] = make;
}

Path scratch() {
    static const QTemporaryDir root;
    static int count = 0;
    Path folder = Path(root.path().toStdString()) / std::to_string(count++);
    makeFolder(folder);
    return folder;
}

void isolate() {
    std::signal(SIGPIPE, SIG_IGN);
    for (const char* name : {"HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"}) {
        const Path folder = scratch();
        std::filesystem::permissions(folder, std::filesystem::perms::owner_all);
        qputenv(name, folder.c_str());
    }
    for (const char* name : {"SSH_AUTH_SOCK", "SSH_ASKPASS", "SLURM_CONF"})
        qunsetenv(name);
    qputenv("QTEST_FUNCTION_TIMEOUT", "3000000"); // for the long form of the fault test
    qputenv("PATH", (Path(CLI_PROGRAM).parent_path().string() + ":/usr/bin:/bin").c_str());
}

int runSuite(int argc, char** argv) {
    if (argc < 2 || !suites().contains(argv[1])) {
        for (const auto& [name, make] : suites())
            fmt::print("{} {} [FUNCTION...]\n", argv[0], name);
        return 2;
    }
    const std::unique_ptr<QObject> suite(suites()[argv[1]]());
    try {
        return QTest::qExec(suite.get(), argc - 1, argv + 1);
    } catch (const std::exception& error) { // caught, so that the suite's servers are stopped
        qCritical("%s", error.what());
        return 1;
    }
}

Path writeFile(const Path& path, std::string_view text) {
    makeFolder(path.parent_path());
    writeAtomically(path, text, text.starts_with("#!"));
    return path;
}

Ran shell(const std::string& script, const Path& folder) {
    QProcess process;
    process.setWorkingDirectory(QString::fromStdString(folder.string()));
    process.start("bash", {"-c", QString::fromStdString(script)});
    process.closeWriteChannel();
    process.waitForFinished(600'000);
    return {process.exitStatus() == QProcess::NormalExit ? process.exitCode() : -1,
            process.readAllStandardOutput().toStdString(), process.readAllStandardError().toStdString()};
}

Ran cli(const std::string& arguments) {
    return shell("meshplan-cli " + arguments);
}

std::string refusal(const std::function<void()>& work) {
    try {
        work();
        return "";
    } catch (const std::runtime_error& error) {
        return error.what();
    }
}

std::string differenceFrom(const std::string& file, const std::string& text) {
    if (qEnvironmentVariableIsSet("MESHPLAN_UPDATE"))
        writeFile(sourcePath(file), text);
    return shell(fmt::format("diff {} {} 2>&1", shellQuoted(sourcePath(file).string()),
                             writeFile(scratch() / "new", text).string()))
        .output;
}

bool compareJson(const Json& found, const Json& expected, const char* foundCode, const char* expectedCode,
                 const char* file, int line) {
    return Json::diff(found, expected).empty() ||
           QTest::compare_string_helper(toJsonText(found).c_str(), toJsonText(expected).c_str(), foundCode,
                                        expectedCode, file, line);
}

} // namespace meshplan::test
