#pragma once

#include "model/base/errors.h"
#include "model/site/profile.h"

#include <chrono>
#include <memory>
#include <stop_token>

namespace meshplan {

/// The cluster could not be reached, or refused. The message has its own words.
class ClusterError : public Failure {
public:
    using Failure::Failure;
};

/// How to ask the user while logging in. A background poll leaves all of it empty, and so never prompts.
struct Prompter {
    /// Nothing means that the user gave up. `echo` is whether the answer may be shown.
    std::function<std::optional<std::string>(const std::string& prompt, bool echo)> ask;
    std::function<bool(const std::string& host, const std::string& fingerprint)> trust;
    /// What the system's ssh runs to ask; empty lets it use the terminal.
    std::string askpassProgram;
    std::stop_token stop;
};

struct Reply {
    int status = 0;
    std::string output;
    std::string errors;
};

/// A way to run bash on a cluster's login node. It logs in when first used, and again after losing the link. One thread
/// at a time may use it.
class Transport {
public:
    using Seconds = std::chrono::seconds;

    Transport() = default;
    Transport(const Transport&) = delete;
    Transport& operator=(const Transport&) = delete;
    virtual ~Transport() = default;

    /// Feeds `input` to `bash -l -s`: one fixed command, which every login shell reads alike. Throws a ClusterError.
    virtual Reply exchange(const std::string& input, Seconds limit, const Prompter& prompter) = 0;
    /// Keeps an idle login from being dropped.
    virtual void keepAlive() {}
};

std::unique_ptr<Transport> makeTransport(const Profile& profile);
std::unique_ptr<Transport> makeLibsshTransport(const Profile& profile);

/// The variables that make the system's ssh ask as `prompter` would.
std::vector<std::pair<std::string, std::string>> askpassVariables(const Prompter& prompter);

} // namespace meshplan
