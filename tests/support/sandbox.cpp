#include "tests/support/sandbox.h"

#include "model/base/yaml.h"
#include "model/runs/run.h"

#include <QTcpServer>
#include <QThread>

namespace meshplan::test {

namespace {

Ran sandboxScript(const char* verb, const Path& folder) {
    return shell(
        fmt::format("{} {} {}", shellQuoted(sourcePath("packaging/sandbox/sandbox").string()), verb, folder.string()));
}

int freePort() {
    QTcpServer probe;
    if (!probe.listen(QHostAddress::LocalHost))
        throw std::runtime_error("no free port");
    return probe.serverPort();
}

} // namespace

Sandbox::Sandbox() : m_folder(scratch()) {
    if (const Ran ran = sandboxScript("up", m_folder); ran.status != 0)
        throw std::runtime_error(ran.all());
}

Sandbox::~Sandbox() {
    sandboxScript("down", m_folder);
    for (const auto& login : m_logins)
        login->waitForFinished();
}

Path Sandbox::profileFile(const Json& changes) const {
    Json value = readYamlMap(m_folder / "cluster.yaml").value;
    value.update(changes);
    return writeFile(scratch() / "cluster.yaml", toYamlText(value));
}

Ran Sandbox::slurm(const std::string& script) const {
    return shell(fmt::format("PATH={}/bin:$PATH\n{}", m_folder.string(), script), m_folder);
}

Json Sandbox::waitFor(const std::string& run) const {
    Json entry;
    for (int round = 0; round < 600; ++round) {
        entry = slurm("meshplan-cli runs --json " + run).json().at("runs").at(0);
        if (Run{.state = JobState::named(plainText(entry["state"]))}.isOver())
            break;
        QThread::msleep(200);
    }
    return entry;
}

int Sandbox::addLogin(const Login& login) {
    const int port = freePort();
    const Path own = scratch();
    const std::string script =
        fmt::format(R"sh(. private.sh
sed "s|:[^:]*:/bin/bash$|:{home}:{shell}|" passwd >{own}/passwd
{{ printf '%s\n' {settings} 'Port {port}'; grep -v ^Port sshd_config; }} >{own}/config
echo "[127.0.0.1]:{port} $(cut -d' ' -f1,2 host_key.pub)" >>known_hosts
exec env NSS_WRAPPER_PASSWD={own}/passwd {variables} {sshd} -D -e -f {own}/config)sh",
                    fmt::arg("home", (login.home.empty() ? m_folder / "home" : login.home).string()),
                    fmt::arg("shell", login.shell), fmt::arg("own", own.string()),
                    fmt::arg("settings", shellQuoted(login.settings)), fmt::arg("port", port),
                    fmt::arg("variables", login.variables),
                    fmt::arg("sshd", shellQuoted(sourcePath("build/sandbox-tools/usr/sbin/sshd").string())));
    QProcess& daemon = *m_logins.emplace_back(std::make_unique<QProcess>());
    daemon.setWorkingDirectory(QString::fromStdString(m_folder.string()));
    // `sandbox down` knows an sshd by its log being in this folder.
    const Path log = m_folder / "log" / fmt::format("login-{}.log", port);
    daemon.setStandardErrorFile(QString::fromStdString(log.string()));
    daemon.start("bash", {"-c", QString::fromStdString(script)});
    if (!QTest::qWaitFor([&] { return shell("grep -q listening " + log.string()).status == 0; }, 10'000))
        throw std::runtime_error(readText(log));
    return port;
}

} // namespace meshplan::test
