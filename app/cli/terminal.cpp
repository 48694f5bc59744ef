#include "app/cli/verbs.h"

#include <QProcess>

#include <fstream>
#include <unistd.h>

namespace meshplan::cli {
namespace {

std::optional<std::string> askOnTerminal(const std::string& prompt, bool echo) {
    if (!echo) {
        const char* answer = getpass((prompt + " ").c_str());
        return answer != nullptr ? std::optional<std::string>(answer) : std::nullopt;
    }
    std::ofstream("/dev/tty") << prompt << ' ';
    std::string answer;
    return std::getline(std::ifstream("/dev/tty"), answer) ? std::optional(answer) : std::nullopt;
}

std::optional<std::string> askThroughProgram(const std::string& prompt, bool /*echo*/) {
    QProcess process;
    process.start(qEnvironmentVariable("SSH_ASKPASS"), {QString::fromStdString(prompt)});
    if (!process.waitForFinished(-1) || process.exitCode() != 0)
        return std::nullopt;
    return split(process.readAllStandardOutput().toStdString(), '\n').front();
}

} // namespace

Prompter terminalPrompter(const Arguments& arguments) {
    Prompter prompter;
    const bool terminal =
        isatty(STDERR_FILENO) != 0 && std::ifstream("/dev/tty") && qgetenv("SSH_ASKPASS_REQUIRE") != "force";
    if (terminal) {
        prompter.ask = askOnTerminal;
    } else if (!qEnvironmentVariableIsEmpty("SSH_ASKPASS")) {
        prompter.ask = askThroughProgram;
        prompter.askpassProgram = qgetenv("SSH_ASKPASS").toStdString();
    }
    prompter.trust = [terminal, accepted = arguments.text("accept-host-key")](const std::string& host,
                                                                              const std::string& fingerprint) {
        if (!accepted.empty() || !terminal)
            return accepted == fingerprint;
        return askOnTerminal(fmt::format("The key of {} is unknown. Its fingerprint is {}.\nTrust it (yes/no)?", host,
                                         fingerprint),
                             true) == "yes";
    };
    return prompter;
}

} // namespace meshplan::cli
