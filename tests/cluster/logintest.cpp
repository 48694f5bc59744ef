#include "model/cluster/cluster.h"
#include "tests/support/sandbox.h"

#include <QSysInfo>

namespace meshplan::test {

class LoginTest : public QObject {
    Q_OBJECT

    std::optional<Sandbox> m_sandbox;

    /// What logging in leads to: "ok", or the refusal.
    std::string attempt(const Json& changes, const Prompter& prompter = {}) {
        std::string output;
        const std::string refused = refusal([&] {
            Cluster cluster(m_sandbox->profile(changes));
            cluster.prompter = prompter;
            cluster.run("sinfo >/dev/null");
            cluster.prompter = {}; // the login is kept, so nothing is asked again
            output = cluster.run("printf %s ok");
        });
        return refused + output;
    }

    /// Through both SSH transports, which must agree.
    bool bothGive(Json changes, std::string_view pattern, const Prompter& prompter = {}) {
        return std::ranges::all_of(std::array{"libssh", "openssh"}, [&](const char* transport) {
            changes["transport"] = transport;
            const std::string result = attempt(changes, prompter);
            if (!matches(result, pattern))
                qWarning("%s: %s", transport, result.c_str());
            return matches(result, pattern);
        });
    }

    /// Answers each question with the next of `answers`, for libssh and for the system's ssh.
    static Prompter answering(const Strings& answers) {
        const Path program = writeFile(scratch() / "ask", "#!/bin/sh\nhead -n 1 \"$0.left\"; sed -i 1d \"$0.left\"\n");
        writeFile(program.string() + ".left", replaced(plainText(answers), ", ", "\n") + "\n");
        return {
            .ask = [left = std::make_shared<Strings>(answers)](const std::string&, bool) -> std::optional<std::string> {
                if (left->empty())
                    return std::nullopt;
                std::string answer = left->front();
                left->erase(left->begin());
                return answer;
            },
            .askpassProgram = program.string()};
    }

    static std::string pam(const Strings& passwords) {
        const Path folder = scratch();
        const std::string module(trimmed(shell("ls /usr/lib/*/pam_wrapper/pam_matrix.so").output));
        const std::string user(trimmed(shell("id -un").output));
        std::string service = "account required pam_permit.so\nsession required pam_permit.so\n";
        for (const std::string& password : passwords)
            service += fmt::format("auth required {} passdb={}\n", module,
                                   writeFile(scratch() / "db", fmt::format("{}:{}:sshd\n", user, password)).string());
        writeFile(folder / "sshd", service);
        return "LD_PRELOAD=libpam_wrapper.so:libnss_wrapper.so PAM_WRAPPER=1 PAM_WRAPPER_SERVICE_DIR=" +
               folder.string();
    }

    static Path newKey(const std::string& passphrase = "") {
        Path key = scratch() / "key";
        shell(fmt::format("ssh-keygen -q -t ed25519 -N '{}' -f {}", passphrase, key.string()));
        return key;
    }

private slots:
    void initTestCase() { m_sandbox.emplace(); }
    void cleanupTestCase() {
        const std::string folder = m_sandbox->folder().string();
        m_sandbox.reset();
        QCOMPARE(shell("grep -lszF MESHPLAN_SANDBOX=" + folder + " /proc/[0-9]*/environ").output, "");
    }

    void key() {
        QVERIFY(bothGive(Json::object(), "^ok$"));
        QVERIFY(bothGive({{"identity_file", newKey().string()}}, "denied"));
    }

    void hostKeys() {
        const std::string known = readText(m_sandbox->folder() / "known_hosts");
        const std::string other = known.substr(0, known.find(' ') + 1) + readText(newKey().string() + ".pub");
        const auto with = [](const std::string& text) {
            return Json{{"known_hosts", writeFile(scratch() / "known_hosts", text).string()}};
        };
        Prompter trusting = answering({"yes"});
        std::string shown;
        trusting.trust = [&](const std::string&, const std::string& fingerprint) {
            return !(shown = fingerprint).empty();
        };
        QVERIFY(bothGive(with(other), "(?i)has changed", trusting));
        QVERIFY(bothGive(with(known + "@revoked " + known), "(?i)revoked", trusting));
        QVERIFY(shown.empty());

        const Json unknown = with("");
        QVERIFY(bothGive(unknown, "unknown|verification failed"));
        QCOMPARE(attempt(unknown, trusting), "ok");
        EXPECT_TEXT(m_sandbox->slurm("ssh-keygen -lf host_key.pub").output, shown);
        QVERIFY(bothGive(unknown, "^ok$"));
    }

    void passphraseAndAgent() {
        const Path key = newKey("open sesame");
        const Json changes = {{"port", m_sandbox->addLogin({"AuthorizedKeysFile " + key.string() + ".pub"})},
                              {"identity_file", key.string()}};
        QVERIFY(bothGive(changes, "denied")); // a poll never asks
        QVERIFY(bothGive(changes, "^ok$", answering({"wrong", "open sesame"})));

        const Path socket = scratch() / "agent";
        QProcess agent;
        agent.start("ssh-agent", {"-D", "-a", socket.c_str()});
        QTRY_VERIFY(std::filesystem::exists(socket));
        qputenv("SSH_AUTH_SOCK", socket.c_str());
        shell(fmt::format("SSH_ASKPASS_REQUIRE=force SSH_ASKPASS={} ssh-add {}",
                          answering({"open sesame"}).askpassProgram, key.string()));
        QCOMPARE(attempt(changes), "ok");
        qunsetenv("SSH_AUTH_SOCK");
        agent.terminate();
        agent.waitForFinished();
    }

    void certificate() {
        const Path authority = newKey();
        const Path key = newKey();
        shell(fmt::format("ssh-keygen -q -s {} -I test -n \"$(id -un)\" {}.pub", authority.string(), key.string()));
        QVERIFY(bothGive({{"port", m_sandbox->addLogin({"TrustedUserCAKeys " + authority.string() + ".pub"})},
                          {"identity_file", key.string()}},
                         "^ok$"));
    }

    void password() {
        const int port = m_sandbox->addLogin(
            {.settings = "UsePAM yes\nPasswordAuthentication yes\nPubkeyAuthentication no\nPermitRootLogin yes",
             .variables = pam({"secret"})});
        QVERIFY(bothGive({{"port", port}}, "^ok$", answering({"secret"})));
    }

    void keyThenTwoQuestions() {
        const int port =
            m_sandbox->addLogin({.settings = "UsePAM yes\nKbdInteractiveAuthentication yes\nAuthenticationMethods "
                                             "publickey,keyboard-interactive\nPermitRootLogin yes",
                                 .variables = pam({"secret", "123456"})});
        QVERIFY(bothGive({{"port", port}}, "denied|refused"));
        QVERIFY(bothGive({{"port", port}}, "^ok$", answering({"secret", "123456"})));
        QCOMPARE(shell("grep -rl 123456 $HOME $XDG_CONFIG_HOME $XDG_DATA_HOME").output, "");
    }

    void configAndJumpHost() {
        const Profile direct = m_sandbox->profile();
        const std::string common = fmt::format("Host *\nHostName 127.0.0.1\nIdentityFile {}\nUserKnownHostsFile {}\n",
                                               direct.identityFile, direct.knownHosts);
        const std::string gate = fmt::format("Host gate\nPort {}\n", m_sandbox->addLogin({"AllowTcpForwarding yes"}));
        const auto through = [&](const std::string& lines) {
            return Json{
                {"host", "inner"},
                {"port", nullptr},
                {"identity_file", nullptr},
                {"ssh_config", writeFile(scratch() / "config", fmt::format("{}Host inner\nPort {}\n{}\n{}", gate,
                                                                           direct.port.value(), lines, common))
                                   .string()}};
        };
        QVERIFY(bothGive(through("ProxyJump gate"), "^ok$"));
        Json inProfile = through("");
        inProfile["jump_host"] = "gate";
        QVERIFY(bothGive(inProfile, "^ok$"));
        EXPECT_TEXT(attempt(through("Match localnetwork 127.0.0.0/8")), "transport: openssh");
    }

    void chattyTcshWithSlurmBehindAModule() {
        const Path home = scratch();
        writeFile(home / ".cshrc", "echo Welcome to the cluster\n");
        writeFile(home / ".bash_profile", "echo 'Quota: 12 %'; echo warning >&2; PATH=/usr/bin:/bin\n");
        Json changes = {{"port", m_sandbox->addLogin({.shell = "/usr/bin/tcsh", .home = home})}};
        QVERIFY(bothGive(changes, "sinfo: command not found"));
        changes["setup"] = "PATH=" + (m_sandbox->folder() / "bin").string() + ":$PATH";
        QVERIFY(bothGive(changes, "^ok$"));
    }

    void secretsGoToAPrivateFile() {
        const std::string profile = m_sandbox->profileFile().string();
        QCOMPARE(shell(fmt::format("echo old | meshplan-cli secret HF_TOKEN --cluster {0} && echo new | meshplan-cli "
                                   "secret HF_TOKEN --cluster {0}",
                                   profile))
                     .status,
                 0);
        QCOMPARE(m_sandbox->slurm("stat -c %a home/secrets; cat home/secrets").output, "600\nHF_TOKEN=new\n");
    }
};

const Suite<LoginTest> loginSuite("login");

} // namespace meshplan::test

#include "logintest.moc"
