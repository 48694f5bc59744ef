#pragma once

#include "model/site/profile.h"
#include "tests/support/harness.h"

#include <QProcess>

namespace meshplan::test {

/// A practice cluster of the test's own.
class Sandbox {
public:
    Sandbox();
    Sandbox(const Sandbox&) = delete;
    Sandbox& operator=(const Sandbox&) = delete;
    ~Sandbox();

    [[nodiscard]] const Path& folder() const { return m_folder; }
    /// A file with the cluster's profile and `changes` on top.
    [[nodiscard]] Path profileFile(const Json& changes = Json::object()) const;
    [[nodiscard]] Profile profile(const Json& changes = Json::object()) const {
        return readProfile(profileFile(changes));
    }
    /// A shell with Slurm's commands on its PATH.
    Ran slurm(const std::string& script) const; // NOLINT(modernize-use-nodiscard)
    /// The entry of `meshplan-cli runs --json` once the run has ended.
    [[nodiscard]] Json waitFor(const std::string& run) const;

    struct Login {
        std::string settings; ///< lines of sshd_config, which win over the cluster's
        std::string shell = "/bin/bash";
        Path home;
        std::string variables; ///< NAME=value words for the daemon
    };
    /// Starts another sshd on loopback, whose key is already known. Returns its port.
    int addLogin(const Login& login);

private:
    Path m_folder;
    std::vector<std::unique_ptr<QProcess>> m_logins;
};

/// A plan for both nodes of the practice cluster, as flags.
inline constexpr const char* smallJob = " --model llama3-8b --gpu h100 --gpus 16 --steps 8 ";

} // namespace meshplan::test
