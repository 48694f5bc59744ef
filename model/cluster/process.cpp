// The two transports that are a program of this machine: bash itself, and OpenSSH.
#include "model/base/errors.h"
#include "model/cluster/transport.h"

#include <QDeadlineTimer>
#include <QProcess>
#include <QStandardPaths>

namespace meshplan {
namespace {

Reply runProgram(const Strings& command, const std::string& input, Transport::Seconds limit, const Prompter& prompter) {
    QProcess process;
    QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
    for (const auto& [name, value] : askpassVariables(prompter))
        environment.insert(QString::fromStdString(name), QString::fromStdString(value));
    process.setProcessEnvironment(environment);
    QStringList arguments;
    std::transform(command.begin() + 1, command.end(), std::back_inserter(arguments), QString::fromStdString);
    process.start(QString::fromStdString(command.front()), arguments);
    if (!process.waitForStarted())
        throw ClusterError(fmt::format("cannot run {}: {}", command.front(), process.errorString().toStdString()));
    process.write(input.data(), std::ssize(input));
    process.closeWriteChannel();
    const QDeadlineTimer deadline(limit);
    while (process.state() != QProcess::NotRunning && !process.waitForFinished(50)) {
        if (deadline.hasExpired() || prompter.stop.stop_requested()) {
            process.kill();
            process.waitForFinished();
            throw ClusterError("the cluster did not answer in time");
        }
    }
    return {process.exitCode(), process.readAllStandardOutput().toStdString(),
            process.readAllStandardError().toStdString()};
}

class LocalTransport : public Transport {
public:
    Reply exchange(const std::string& input, Seconds limit, const Prompter& prompter) override {
        // A login shell would reset the PATH that the user gave this program.
        return runProgram({"bash", "-s"}, input, limit, prompter);
    }
};

class OpensshTransport : public Transport {
public:
    explicit OpensshTransport(Profile profile) : m_profile(std::move(profile)) {}

    Reply exchange(const std::string& input, Seconds limit, const Prompter& prompter) override {
        Strings command = baseCommand();
        const auto option = [&](const std::string& setting) { command.insert(command.end(), {"-o", setting}); };
        // A changed key is refused even where the user's config would let it pass.
        option(prompter.ask ? "StrictHostKeyChecking=ask" : "StrictHostKeyChecking=yes");
        if (!prompter.ask)
            option("BatchMode=yes");
        for (const char* setting :
             {"ConnectTimeout=15", "ServerAliveInterval=30", "RemoteCommand=none", "ClearAllForwardings=yes"})
            option(setting);
        if (!hasOwnMaster(prompter)) { // log in once, and share that login
            option("ControlMaster=auto");
            option("ControlPersist=10m");
            option("ControlPath=" +
                   quoted(QStandardPaths::writableLocation(QStandardPaths::RuntimeLocation).toStdString() +
                          "/meshplan-" + loginKey()));
        }
        command.insert(command.end(), {"-T", "--", m_profile.host, "bash -l -s"});
        return runProgram(command, input, limit + Seconds(prompter.ask ? 300 : 0), prompter);
    }

private:
    static std::string quoted(const std::string& path) {
        return "\"" + replaced(replaced(path, "\\", "\\\\"), "\"", "\\\"") + "\"";
    }

    /// A shared login skips the host key check, so only profiles that log in alike may share one.
    [[nodiscard]] std::string loginKey() const {
        std::string settings = m_profile.host;
        for (const std::string& word : baseCommand())
            settings += " " + word;
        return fmt::format("{:x}", std::hash<std::string>()(settings));
    }

    [[nodiscard]] Strings baseCommand() const {
        Strings command{"ssh"};
        const auto add = [&](const char* flag, const std::string& value) {
            if (!value.empty())
                command.insert(command.end(), {flag, value});
        };
        add("-F", withHome(m_profile.sshConfig));
        add("-l", m_profile.user);
        add("-p", m_profile.port ? std::to_string(*m_profile.port) : "");
        add("-i", withHome(m_profile.identityFile));
        add("-o", m_profile.identityFile.empty() ? "" : "IdentitiesOnly=yes");
        add("-J", m_profile.jumpHost);
        add("-o", m_profile.knownHosts.empty() ? "" : "UserKnownHostsFile=" + quoted(withHome(m_profile.knownHosts)));
        return command;
    }

    bool hasOwnMaster(const Prompter& prompter) {
        if (!m_ownMaster) {
            Strings query = baseCommand();
            query.insert(query.end(), {"-G", "--", m_profile.host});
            m_ownMaster = runProgram(query, "", Seconds(15), prompter).output.contains("\ncontrolpath ");
        }
        return *m_ownMaster;
    }

    Profile m_profile;
    std::optional<bool> m_ownMaster;
};

} // namespace

std::vector<std::pair<std::string, std::string>> askpassVariables(const Prompter& prompter) {
    if (prompter.ask && prompter.askpassProgram.empty())
        return {};
    return {{"SSH_ASKPASS", prompter.ask ? prompter.askpassProgram : "/bin/false"},
            {"SSH_ASKPASS_REQUIRE", "force"},
            {"MESHPLAN_ASKPASS", "1"}};
}

std::unique_ptr<Transport> makeTransport(const Profile& profile) {
    if (profile.transport == TransportKind::Local)
        return std::make_unique<LocalTransport>();
    if (profile.host.empty())
        throw InputError("the profile '{}' names no host", profile.name);
    return profile.transport == TransportKind::Libssh ? makeLibsshTransport(profile)
                                                      : std::make_unique<OpensshTransport>(profile);
}

} // namespace meshplan
