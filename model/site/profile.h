#pragma once

#include "model/base/table.h"

namespace meshplan {

enum class TransportKind : std::uint8_t { Libssh, Openssh, Local };
enum class Runtime : std::uint8_t { Pyxis, Apptainer, None };
enum class GpuRequest : std::uint8_t { GpusPerNode, Gres, None };
enum class Fabric : std::uint8_t { Infiniband, Efa, Slingshot, Roce, Ethernet };

inline constexpr std::array<std::string_view, 5> fabricNames{"infiniband", "efa", "slingshot", "roce", "ethernet"};

struct TimeLimit {
    long long seconds = 0; ///< 0 is no limit, or none that meshplan knows
    bool isLeftToPartition = false;
};

/// Names of nodes with commas between them, each of which may hold ranges, as gpu[01-04,07] does.
inline constexpr std::string_view nodeListPattern = R"(\A(?<node>\w([\w.-]|\[[0-9,-]+\])*+)(,(?&node))*\z)";

/// How to reach a cluster and what its jobs look like. profileTable() declares each member.
struct Profile {
    std::string name; ///< from its file

    int version = 1;
    TransportKind transport = TransportKind::Libssh;
    std::string host;
    std::string user;
    std::optional<int> port;
    std::string identityFile;
    std::string knownHosts;
    std::string jumpHost;
    std::string sshConfig;

    std::string jobDir = "~/meshplan";
    std::string account;
    std::string partition;
    std::string qos;
    TimeLimit timeLimit{1800};
    GpuRequest gpuRequest = GpuRequest::GpusPerNode;
    std::string gpuType;
    bool exclusive = true;
    std::optional<bool> segments;
    int signalSeconds = 300;
    std::optional<int> hangSeconds;
    std::string notifyEmail;
    Strings excludeNodes;
    Strings directives;

    Runtime runtime = Runtime::Pyxis;
    std::string image;
    Strings mounts;
    TextMap env;
    Strings setup;
    Strings recipeLines;
    std::string python = "python";
    std::string entryPoint;
    std::string mpi;
    std::string cacheDir;
    std::string secretsFile = "~/.config/meshplan/secrets";
    bool offline = false;
    bool numaBinding = true;
    bool vboost = false;

    std::string gpu;
    std::optional<int> gpusPerNode;
    std::optional<int> maxNodes;
    TimeLimit maxTime;
    std::optional<int> maxJobs;
    std::string slurmVersion;
    std::optional<Fabric> fabric;
    std::optional<double> networkGbitPerSecond;
    std::optional<int> nvlinkDomain;
    std::optional<double> pricePerGpuHour;
    double failuresPerGpuHour = 2e-5; ///< as in the training of Llama 3 405B, arXiv 2407.21783
    double storageGbPerSecond = 15;
    bool standIn = false;

    /// Whether this Slurm takes --segment, which came with 24.05.
    [[nodiscard]] bool takesSegments() const {
        return segments.value_or(slurmVersion.empty() || slurmVersion >= "24.05");
    }
};

/// What stands in when the user has named no cluster. It assumes no time limit.
inline Profile noProfile() {
    return {.name = "default", .timeLimit = {.isLeftToPartition = true}};
}

const Table<Profile>& profileTable();

/// Throws an InputError for what no job could carry, and for secrets.
void validate(const Profile& profile);

Profile parseProfile(const YamlDocument& document, const std::string& name);
Profile readProfile(const Path& path);
std::string profileText(const Profile& profile);
void writeProfile(const Path& path, const Profile& profile);

/// Named profiles live in the user's clusters/ folder.
Path profilePath(const std::string& nameOrFile);
/// Throws an InputError if the name is taken or cannot be a file's.
Path newProfilePath(const std::string& name);
std::vector<Path> namedProfiles();

} // namespace meshplan
