#pragma once

#include "model/cluster/transport.h"

#include <libssh/libssh.h>

namespace meshplan {

using SshSession = std::unique_ptr<ssh_session_struct, decltype(&ssh_free)>;

/// Connects, checks the host's key and authenticates. Throws a ClusterError.
SshSession logIn(const Profile& profile, const Prompter& prompter);

} // namespace meshplan
