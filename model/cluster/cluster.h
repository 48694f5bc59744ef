#pragma once

#include "model/cluster/transport.h"

namespace meshplan {

/// A login node with Slurm on its PATH.
class Cluster {
public:
    explicit Cluster(Profile profile, std::unique_ptr<Transport> transport = nullptr);

    [[nodiscard]] const Profile& profile() const { return m_profile; }
    /// Goes on with another profile that logs in alike.
    void setProfile(Profile profile) { m_profile = std::move(profile); }
    Prompter prompter;

    /// Runs a bash script, whole or not at all, and returns only what the script itself printed.
    Reply attempt(const std::string& script, Transport::Seconds limit = Transport::Seconds(90));
    /// The same, but a failure becomes a ClusterError in the script's own words.
    std::string run(const std::string& script, Transport::Seconds limit = Transport::Seconds(90));
    void keepAlive() { m_transport->keepAlive(); }

    /// Puts NAME=value into the cluster's private secrets file. The value never appears in a command line.
    void storeSecret(const std::string& name, const std::string& value);

private:
    Profile m_profile;
    std::unique_ptr<Transport> m_transport;
};

/// A command that writes `bytes` to its standard output.
std::string printCommand(std::string_view bytes);

} // namespace meshplan
