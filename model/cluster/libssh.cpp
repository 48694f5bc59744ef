#include "model/cluster/sshlogin.h"

#include <fmt/format.h>

#include <array>

namespace meshplan {
namespace {

using Channel = std::unique_ptr<ssh_channel_struct, decltype(&ssh_channel_free)>;

class LibsshTransport : public Transport {
public:
    explicit LibsshTransport(Profile profile) : m_profile(std::move(profile)) {}

    Reply exchange(const std::string& input, Seconds limit, const Prompter& prompter) override {
        try {
            Channel channel = open();
            if (!channel) { // nothing has been sent yet, so a new login is safe
                m_session = logIn(m_profile, prompter);
                channel = open();
            }
            if (!channel || ssh_channel_request_exec(channel.get(), "bash -l -s") != SSH_OK ||
                ssh_channel_write(channel.get(), input.data(), uint32_t(input.size())) != std::ssize(input) ||
                ssh_channel_send_eof(channel.get()) != SSH_OK)
                throw lost();
            return collect(channel.get(), limit, prompter);
        } catch (const ClusterError&) {
            m_session.reset();
            throw;
        }
    }

    void keepAlive() override {
        if (m_session && ssh_send_ignore(m_session.get(), "") != SSH_OK)
            m_session.reset();
    }

private:
    [[nodiscard]] ClusterError lost() const {
        return ClusterError{
            fmt::format("lost the connection to {}: {}", m_profile.host, ssh_get_error(m_session.get()))};
    }

    Channel open() {
        Channel channel(m_session ? ssh_channel_new(m_session.get()) : nullptr, ssh_channel_free);
        if (channel && ssh_channel_open_session(channel.get()) != SSH_OK)
            channel.reset();
        return channel;
    }

    Reply collect(ssh_channel channel, Seconds limit, const Prompter& prompter) {
        const auto deadline = std::chrono::steady_clock::now() + limit;
        Reply reply;
        std::array<char, 65536> buffer{};
        while (ssh_channel_is_eof(channel) == 0) {
            for (const int isErrors : {0, 1}) {
                const int count =
                    ssh_channel_read_timeout(channel, buffer.data(), buffer.size(), isErrors, isErrors != 0 ? 0 : 50);
                if (count == SSH_ERROR || ssh_is_connected(m_session.get()) == 0)
                    throw lost();
                (isErrors != 0 ? reply.errors : reply.output).append(buffer.data(), std::max(0, count));
            }
            if (std::chrono::steady_clock::now() > deadline || prompter.stop.stop_requested())
                throw ClusterError(fmt::format("{} did not answer in time", m_profile.host));
        }
        reply.status = ssh_channel_get_exit_status(channel);
        return reply;
    }

    Profile m_profile;
    SshSession m_session{nullptr, ssh_free};
};

} // namespace

std::unique_ptr<Transport> makeLibsshTransport(const Profile& profile) {
    return std::make_unique<LibsshTransport>(profile);
}

} // namespace meshplan
