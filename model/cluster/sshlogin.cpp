#include "model/cluster/sshlogin.h"

#include <fmt/format.h>

#include <fstream>
#include <thread>

namespace meshplan {
namespace {

constexpr std::string_view tryOpenssh = "Set 'transport: openssh' in the profile to use the system's ssh instead.";

using Key = std::unique_ptr<ssh_key_struct, decltype(&ssh_key_free)>;

std::string taken(char* text) {
    std::string copy = text != nullptr ? text : "";
    ssh_string_free_char(text);
    return copy;
}

class Login {
public:
    Login(ssh_session session, const Profile& profile, const Prompter& prompter)
        : m_session(session), m_profile(profile), m_prompter(prompter) {}

    void configure() {
        set(SSH_OPTIONS_SSH_DIR, withHome("~/.ssh"));
        if (ssh_options_set(m_session, SSH_OPTIONS_HOST, m_profile.host.c_str()) != SSH_OK)
            throw ClusterError(fmt::format("libssh refuses the host name '{}'. {}", m_profile.host, tryOpenssh));
        // The config overwrites what was set before it, so the profile's own values come after.
        const std::string config = m_profile.sshConfig == "none" ? "/dev/null" : withHome(m_profile.sshConfig);
        if (ssh_options_parse_config(m_session, config.empty() ? nullptr : config.c_str()) != SSH_OK)
            throw ClusterError(
                fmt::format("libssh cannot read your SSH config ({}). {}", ssh_get_error(m_session), tryOpenssh));
        set(SSH_OPTIONS_USER, m_profile.user);
        set(SSH_OPTIONS_PORT_STR, m_profile.port ? std::to_string(*m_profile.port) : "");
        set(SSH_OPTIONS_KNOWNHOSTS, replaced(withHome(m_profile.knownHosts), "%", "%%"));
        const long seconds = 20;
        const int noDelay = 1;
        ssh_options_set(m_session, SSH_OPTIONS_TIMEOUT, &seconds);
        ssh_options_set(m_session, SSH_OPTIONS_NODELAY, &noDelay);
        configureProxy(config);
    }

    void connect() {
        const auto deadline =
            std::chrono::steady_clock::now() + std::chrono::seconds(m_proxied && m_prompter.ask ? 300 : 15);
        ssh_set_blocking(m_session, 0);
        int result = ssh_connect(m_session);
        while (result == SSH_AGAIN && std::chrono::steady_clock::now() < deadline &&
               !m_prompter.stop.stop_requested()) {
            std::this_thread::sleep_for(std::chrono::milliseconds(2));
            result = ssh_connect(m_session);
        }
        ssh_set_blocking(m_session, 1);
        if (result != SSH_OK)
            throw ClusterError(fmt::format(
                "cannot reach {}: {}{}", m_profile.host, result == SSH_AGAIN ? "no answer" : ssh_get_error(m_session),
                m_proxied
                    ? fmt::format(". The jump host or proxy may have refused; libssh hides its reason. {}", tryOpenssh)
                    : ""));
    }

    void checkHostKey() {
        ssh_key raw = nullptr;
        unsigned char* hash = nullptr;
        size_t length = 0;
        char* encoded = nullptr;
        ssh_get_server_publickey(m_session, &raw);
        const Key key(raw, ssh_key_free);
        if (!key || ssh_get_publickey_hash(raw, SSH_PUBLICKEY_HASH_SHA256, &hash, &length) != SSH_OK ||
            ssh_pki_export_pubkey_base64(raw, &encoded) != SSH_OK)
            throw ClusterError(fmt::format("cannot read the host key of {}", m_profile.host));
        const std::string fingerprint = taken(ssh_get_fingerprint_hash(SSH_PUBLICKEY_HASH_SHA256, hash, length));
        ssh_clean_pubkey_hash(&hash);
        if (isRevoked(taken(encoded)))
            throw ClusterError(fmt::format("the host key of {} ({}) has been revoked", m_profile.host, fingerprint));
        switch (ssh_session_is_known_server(m_session)) {
        case SSH_KNOWN_HOSTS_OK: return;
        case SSH_KNOWN_HOSTS_CHANGED:
        case SSH_KNOWN_HOSTS_OTHER:
            throw ClusterError(fmt::format("the host key of {} has changed to {}. Someone may be intercepting the "
                                           "connection. If the cluster announced "
                                           "the change, remove the old key from {}.",
                                           m_profile.host, fingerprint, option(SSH_OPTIONS_KNOWNHOSTS)));
        case SSH_KNOWN_HOSTS_ERROR:
            throw ClusterError(fmt::format("cannot check the host key: {}", ssh_get_error(m_session)));
        default: break;
        }
        if (!m_prompter.trust || !m_prompter.trust(m_profile.host, fingerprint))
            throw ClusterError(fmt::format("the host key of {} is unknown and was not accepted. Its fingerprint is {}",
                                           m_profile.host, fingerprint));
        if (ssh_session_update_known_hosts(m_session) != SSH_OK)
            throw ClusterError(fmt::format("cannot remember the host key: {}", ssh_get_error(m_session)));
    }

    /// A server may want several methods, one after another.
    void authenticate() {
        int result = ssh_userauth_none(m_session, nullptr);
        unsigned tried = 0;
        while (result != SSH_AUTH_SUCCESS && result != SSH_AUTH_ERROR) {
            const unsigned left = unsigned(ssh_userauth_list(m_session, nullptr)) & ~tried;
            const unsigned method = firstUsable(left);
            tried |= method;
            if (method == SSH_AUTH_METHOD_PUBLICKEY)
                result = byKey();
            else if (method == SSH_AUTH_METHOD_INTERACTIVE)
                result = byQuestions();
            else if (method == SSH_AUTH_METHOD_PASSWORD)
                result = ssh_userauth_password(m_session, nullptr,
                                               answer(fmt::format("Password for {}:", m_profile.host), false).c_str());
            else
                break;
        }
        if (result != SSH_AUTH_SUCCESS)
            throw ClusterError(fmt::format("{} refused the login: {}", m_profile.host, ssh_get_error(m_session)));
    }

private:
    /// 0 if there is none. Without a way to ask the user, only keys are usable.
    [[nodiscard]] unsigned firstUsable(unsigned methods) const {
        for (const unsigned method :
             {SSH_AUTH_METHOD_PUBLICKEY, SSH_AUTH_METHOD_INTERACTIVE, SSH_AUTH_METHOD_PASSWORD}) {
            if ((methods & method) != 0 && (method == SSH_AUTH_METHOD_PUBLICKEY || m_prompter.ask))
                return method;
        }
        return 0;
    }

    void set(ssh_options_e name, const std::string& value) {
        if (!value.empty() && ssh_options_set(m_session, name, value.c_str()) != SSH_OK)
            throw ClusterError(fmt::format("libssh refuses '{}'. {}", value, tryOpenssh));
    }

    [[nodiscard]] std::string option(ssh_options_e name) const {
        char* value = nullptr;
        ssh_options_get(m_session, name, &value);
        return taken(value);
    }

    /// libssh reaches a jump host through the system's ssh, which must ask, or not ask, as we do.
    void configureProxy(const std::string& config) {
        std::string proxy = option(SSH_OPTIONS_PROXYCOMMAND);
        if (const std::string& hops = m_profile.jumpHost; !hops.empty()) {
            const size_t comma = hops.rfind(',');
            proxy = fmt::format("ssh {}-W '[%h]:%p' ssh://{}",
                                comma == std::string::npos ? "" : "-J " + hops.substr(0, comma) + " ",
                                hops.substr(comma + 1));
        }
        m_proxied = !proxy.empty();
        if (!m_proxied)
            return;
        const auto word = [](const std::string& text) { return replaced(shellQuoted(text), "%", "%%"); };
        if (proxy.starts_with("ssh ") && !config.empty())
            proxy.insert(4, "-F " + word(config) + " ");
        std::string variables = "env";
        for (const auto& [name, value] : askpassVariables(m_prompter))
            variables += " " + word(name + "=" + value);
        set(SSH_OPTIONS_PROXYCOMMAND, variables + " " + proxy);
    }

    /// libssh skips the @revoked lines of known_hosts.
    [[nodiscard]] bool isRevoked(const std::string& key) const {
        for (const ssh_options_e file : {SSH_OPTIONS_KNOWNHOSTS, SSH_OPTIONS_GLOBAL_KNOWNHOSTS}) {
            std::ifstream lines(option(file));
            for (std::string line; std::getline(lines, line);)
                if (trimmed(line).starts_with("@revoked") && line.contains(key))
                    return true;
        }
        return false;
    }

    [[nodiscard]] std::string answer(const std::string& prompt, bool echo) const {
        const auto text = m_prompter.ask(prompt, echo);
        if (!text)
            throw ClusterError("the login was cancelled");
        return *text;
    }

    int byKeyFile(const std::string& path, const std::string& passphrase) {
        ssh_key raw = nullptr;
        if (ssh_pki_import_privkey_file(path.c_str(), passphrase.c_str(), nullptr, nullptr, &raw) != SSH_OK)
            return SSH_AUTH_AGAIN; // locked
        const Key key(raw, ssh_key_free);
        const int plain = ssh_userauth_publickey(m_session, nullptr, key.get());
        if (plain != SSH_AUTH_DENIED || ssh_pki_import_cert_file((path + "-cert.pub").c_str(), &raw) != SSH_OK)
            return plain;
        const Key certificate(raw, ssh_key_free);
        ssh_pki_copy_cert_to_privkey(certificate.get(), key.get());
        return ssh_userauth_publickey(m_session, nullptr, key.get());
    }

    int byKey() {
        Strings files{withHome(m_profile.identityFile)};
        if (m_profile.identityFile.empty())
            files = {option(SSH_OPTIONS_IDENTITY), withHome("~/.ssh/id_ed25519"), withHome("~/.ssh/id_ecdsa"),
                     withHome("~/.ssh/id_rsa")};
        else if (!std::ifstream(files.front()))
            throw ClusterError(fmt::format("cannot read the key file {}", files.front()));
        std::erase_if(files, [](const std::string& file) { return !std::ifstream(file); });
        files.erase(std::ranges::unique(files).begin(), files.end());
        const auto accepted = [](int result) { return result == SSH_AUTH_SUCCESS || result == SSH_AUTH_PARTIAL; };
        Strings locked;
        for (const std::string& file : files) {
            const int result = byKeyFile(file, "");
            if (accepted(result))
                return result;
            if (result == SSH_AUTH_AGAIN)
                locked.push_back(file);
        }
        // The agent goes before any question. With no key named, this also tries the config's other keys.
        int result = SSH_AUTH_DENIED;
        if (m_profile.identityFile.empty())
            result = ssh_userauth_publickey_auto(m_session, nullptr, "");
        else if (!locked.empty())
            result = ssh_userauth_agent(m_session, nullptr);
        if (accepted(result) || !m_prompter.ask)
            return result;
        for (const std::string& file : locked) {
            int unlocked = SSH_AUTH_AGAIN;
            for (int attempt = 0; attempt < 3 && unlocked == SSH_AUTH_AGAIN; ++attempt)
                unlocked = byKeyFile(file, answer(fmt::format("Passphrase for {}:", file), false));
            if (accepted(unlocked))
                return unlocked;
        }
        return SSH_AUTH_DENIED;
    }

    int byQuestions() {
        const auto askServer = [this] { return ssh_userauth_kbdint(m_session, nullptr, nullptr); };
        int result = askServer();
        for (; result == SSH_AUTH_INFO; result = askServer()) {
            const std::string heading(trimmed(fmt::format("{}\n{}", ssh_userauth_kbdint_getname(m_session),
                                                          ssh_userauth_kbdint_getinstruction(m_session))));
            for (int i = 0; i < ssh_userauth_kbdint_getnprompts(m_session); ++i) {
                char echo = 0;
                const std::string prompt = ssh_userauth_kbdint_getprompt(m_session, i, &echo);
                ssh_userauth_kbdint_setanswer(
                    m_session, i,
                    answer(heading.empty() ? prompt : fmt::format("{}\n{}", heading, prompt), echo != 0).c_str());
            }
        }
        return result;
    }

    ssh_session m_session;
    const Profile& m_profile;
    const Prompter& m_prompter;
    bool m_proxied = false;
};

} // namespace

SshSession logIn(const Profile& profile, const Prompter& prompter) {
    SshSession session(ssh_new(), ssh_free);
    Login login(session.get(), profile, prompter);
    login.configure();
    login.connect();
    login.checkHostKey();
    login.authenticate();
    return session;
}

} // namespace meshplan
