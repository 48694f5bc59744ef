#include "model/site/profile.h"

#include "model/base/errors.h"
#include "model/base/secrets.h"
#include "model/plan/planfile.h"
#include "model/site/timelimit.h"

namespace meshplan {

template <>
struct Codec<TimeLimit> {
    static constexpr Kind kind = Kind::Text;
    static Json encode(const TimeLimit& limit) {
        if (limit.isLeftToPartition)
            return "default";
        return limit.seconds == 0 ? "unlimited" : formatTimeLimit(limit.seconds);
    }
    static TimeLimit decode(const Json& value) {
        if (value == "default")
            return {.isLeftToPartition = true};
        const auto seconds = parseTimeLimit(plainText(value));
        if (!seconds)
            throw InputError("expected a time such as 04:00:00, 2-00:00:00 or 4h, not '{}'", plainText(value));
        return {*seconds};
    }
};

namespace {

using P = Profile;

Field oneLine(Field&& text) {
    return std::move(text).matching(R"(\A[^\x00-\x1f]*\z)", "one line of text");
}

std::vector<Field> loginFields() {
    return {
        field("transport", &P::transport, "Transport",
              "libssh is built in. openssh runs the system's ssh, for shared logins and hardware keys. local is for "
              "the login node itself.")
            .oneOf({"libssh", "openssh", "local"}),
        field("host", &P::host, "Host", "The login node, or a Host of your SSH config.")
            .matching(R"(\A[A-Za-z0-9_:][A-Za-z0-9_.:-]*\z)", "a host name; put the user in 'user'"),
        field("user", &P::user, "User", "Empty means what your SSH config says, or your own name.")
            .matching(R"(\A[A-Za-z0-9_][A-Za-z0-9_.@-]*\z)", "a user name"),
        field("port", &P::port, "Port", "Where the login node listens for SSH.")
            .range(1, 65535)
            .follows("your SSH config, or 22"),
        oneLine(field("identity_file", &P::identityFile, "Key file",
                      "A private key; a certificate beside it is used too. Empty tries the agent and the usual keys.")),
        oneLine(field("known_hosts", &P::knownHosts, "Known hosts",
                      "The file that host keys are checked against. Empty means your own.")),
        field("jump_host", &P::jumpHost, "Jump host",
              "[user@]host[:port] to go through; several are separated by commas.")
            .matching(R"(\A(?<hop>[A-Za-z0-9_][A-Za-z0-9_.@:-]*)(,(?&hop))*\z)", "[user@]host[:port]"),
        oneLine(field("ssh_config", &P::sshConfig, "SSH config",
                      "Read this file instead of your own SSH config; none reads no file.")),
    };
}

std::vector<Field> slurmFields() {
    return {
        field("job_dir", &P::jobDir, "Job folder",
              "Each run gets a folder under this one. The compute nodes must see it.")
            .matching(R"(\A(/|~/)[^\x00-\x1f%\\]*\z)",
                      "a path from / or ~/ without % or \\, which Slurm would rewrite"),
        oneLine(field("account", &P::account, "Account", "The Slurm account to charge.")),
        oneLine(field("partition", &P::partition, "Partition", "Empty means the cluster's default.")),
        oneLine(field("qos", &P::qos, "QOS", "Slurm's quality of service.")),
        field("time_limit", &P::timeLimit, "Time limit",
              "For each job. Slurm reads 4:00 as four minutes; write 04:00:00 or 4h. default leaves it to the "
              "partition."),
        field("gpu_request", &P::gpuRequest, "GPU request",
              "The directive that asks for GPUs. Some sites need one, and some refuse both.")
            .oneOf({"gpus-per-node", "gres", "none"}),
        field("gpu_type", &P::gpuType, "Slurm's GPU type", "Put into the request, for sites that ask for a type.")
            .matching(R"(\A[\w.-]+\z)", "one word"),
        field("exclusive", &P::exclusive, "Whole nodes", "Ask for each node's CPUs and memory in full."),
        field("segments", &P::segments, "Segments",
              "On NVL72 systems, ask for racks that hold whole tensor and expert groups.")
            .follows("true from Slurm 24.05 on"),
        field("signal_seconds", &P::signalSeconds, "Warning time",
              "Your own training is told to save this many seconds before the limit. Allow a step and a checkpoint.")
            .range(1, 65535),
        field("hang_seconds", &P::hangSeconds, "Hang time",
              "Your own training counts as hung, and is ended, after this many seconds without a step. 0 turns the "
              "watchdog off.")
            .range(0, 1e7)
            .follows("five minutes, ten steps and three saves"),
        field("notify_email", &P::notifyEmail, "Mail to", "Slurm writes to this address when a run ends or fails.")
            .matching(R"(\A\w[\w.+'-]*(@[\w.-]+)?\z)", "a mail address"),
        field("exclude_nodes", &P::excludeNodes, "Excluded nodes",
              "Jobs stay off these nodes. Ranges such as gpu[01-04] are allowed.")
            .separatedBy("\n ")
            .matching(nodeListPattern, "a node's name, or a range such as gpu[01-04]"),
        field("directives", &P::directives, "More directives", "sbatch options such as --constraint=ib, one to a line.")
            .separatedBy("\n")
            .matching(R"(\A--[a-z][a-z-]*([= ][^\x00-\x1f]+)?\z)", "a long sbatch option such as --constraint=ib"),
    };
}

std::vector<Field> containerFields() {
    return {
        field("runtime", &P::runtime, "Runtime", "What runs the container; none uses the Python of the compute nodes.")
            .oneOf({"pyxis", "apptainer", "none"}),
        oneLine(
            field("image", &P::image, "Image",
                  "A registry name, or a .sqsh or .sif file. Empty means NVIDIA's NeMo image of the plan's release.")),
        field("mounts", &P::mounts, "Mounts",
              "SOURCE[:TARGET[:ro]], one to a line. The job folder and the cache are always mounted.")
            .separatedBy("\n,")
            .matching(R"(\A/[^\x00-\x1f,:]*(:/[^\x00-\x1f,:]*(:[a-z+]+)?)?\z)",
                      "SOURCE[:TARGET[:ro]] with absolute paths that hold no comma or colon"),
        field(
            "env", &P::env, "Variables",
            "Environment variables for the job, as NAME: value. They win over meshplan's and the image's. No secrets."),
        field(
            "setup", &P::setup, "Set-up lines",
            "Shell lines that run at the start of each job, and on the login node when Slurm is not yet on its PATH."),
        field("recipe_lines", &P::recipeLines, "Recipe lines",
              "Python lines that run after the plan is applied, with recipe (NeMo), cfg (Bridge) or the list flags "
              "(Megatron-LM) in scope."),
        oneLine(field("python", &P::python, "Python", "The program that runs train.py.")),
        field("entry_point", &P::entryPoint, "Entry point",
              "For the target megatron: your own pretrain_gpt.py, or that of a fork. It gets the job's flags. In a "
              "container, its folder has to be among the mounts.")
            .matching(R"(\A/[^\x00-\x1f]*\z)", "an absolute path"),
        field("mpi", &P::mpi, "MPI plugin", "For srun --mpi, such as pmix. Empty means the site's default.")
            .matching(R"(\A\w+\z)", "one word"),
        field("cache_dir", &P::cacheDir, "Cache folder",
              "Holds downloads and imported checkpoints between runs. Empty means cache/ under the job folder.")
            .matching(R"(\A(/|~/)[^\x00-\x1f]*\z)", "a path from / or ~/"),
        field("secrets_file", &P::secretsFile, "Secrets file",
              "A private file on the cluster with lines such as HF_TOKEN=..., which each job reads.")
            .matching(R"(\A(/|~/)[^\x00-\x1f]*\z)", "a path from / or ~/"),
        field("offline", &P::offline, "Offline",
              "Take Hugging Face files from the cache only, for nodes with no internet."),
        field("numa_binding", &P::numaBinding, "NUMA binding",
              "Bind each rank to the CPU socket of its GPU, where numactl can."),
        field("vboost", &P::vboost, "vboost",
              "Run sudo nvidia-smi boost-slider on each node first, which favours the cores over the L2 cache."),
    };
}

std::vector<Field> factFields() {
    return {
        field("gpu", &P::gpu, "GPU",
              "The catalogue id of the partition's GPUs. Test connection fills this and the next four."),
        field("gpus_per_node", &P::gpusPerNode, "GPUs per node", "In the partition's nodes.")
            .range(1, 1024)
            .follows("unknown"),
        field("max_nodes", &P::maxNodes, "Most nodes", "The largest job that the partition can run.")
            .range(1, 1 << 20)
            .follows("unknown"),
        field("max_time", &P::maxTime, "Longest job", "The partition's time limit."),
        field("max_jobs", &P::maxJobs, "Most queued jobs",
              "How many jobs the site lets you queue. An automatic chain stays within that, and renews itself.")
            .range(1, 1 << 20)
            .follows("unknown"),
        field("slurm_version", &P::slurmVersion, "Slurm version", "Decides which options can be used."),
        field("fabric", &P::fabric, "Fabric",
              "The kind of network between the nodes. It decides how fast experts exchange tokens, and how much of the "
              "network's rate a large job gets.")
            .oneOf({fabricNames.begin(), fabricNames.end()})
            .follows("NVIDIA's reference system"),
        field("network_gbit_per_s", &P::networkGbitPerSecond, "Network", "Gbit/s between nodes, for each GPU.")
            .range(0.1, 1e6)
            .follows("NVIDIA's reference system"),
        field("nvlink_domain", &P::nvlinkDomain, "NVLink domain", "GPUs that NVLink joins.")
            .range(1, 4096)
            .follows("the GPU's usual system"),
        field("price_per_gpu_hour", &P::pricePerGpuHour, "Price", "Of one GPU for one hour, in any currency.")
            .range(0, 1e9)
            .follows("no cost is shown"),
        field("failures_per_gpu_hour", &P::failuresPerGpuHour, "Failure rate",
              "Unplanned stops for each GPU and hour. It spaces the checkpoints, and enters days and cost.")
            .range(0, 1),
        field("storage_gb_per_s", &P::storageGbPerSecond, "Storage speed",
              "GB/s at which a job writes and reads a checkpoint.")
            .range(0.001, 1e6),
        field("stand_in", &P::standIn, "Stand-in trainer",
              "Nothing really trains here, so runs never calibrate estimates."),
        field("version", &P::version, "Format version", "Which edition of these keys the file is written in.")
            .range(1, 1),
    };
}

void refuseSecretsIn(const Profile& profile) {
    const Json stated = profileTable().changes(profile);
    refuseSecrets(stated);
    constexpr std::string_view secretName = R"((?i)(\A|_)(TOKEN|API_KEY|PASSWORD|SECRET(_ACCESS_KEY)?)\z)";
    for (const auto& [name, value] : profile.env) {
        if (!matches(name, R"(\A[A-Za-z_][A-Za-z0-9_]*\z)") || value.is_structured())
            throw InputError("env: '{}' must be a variable's name with one value", name);
        if (matches(name, secretName))
            throw InputError("env: {} is a secret, and scripts are not private; store it with 'meshplan-cli secret {}'",
                             name, name);
    }
    for (const std::string& line : profile.setup)
        if (matches(line, R"((?i)\b\w*(_TOKEN|_API_KEY)=["']?[\w-])"))
            throw InputError(
                "setup: a line holds a secret, and scripts are not private; store it with 'meshplan-cli secret'");
}

void requireMountable(const Profile& profile) {
    const bool pyxis = profile.runtime == Runtime::Pyxis;
    for (const std::string& path : {profile.jobDir, profile.cacheDir})
        if (matches(path, pyxis ? "[ ,:]" : "[,:\"]"))
            throw InputError("'{}' cannot be mounted: the container runtime has no escape for {}", path,
                             pyxis ? "a space, comma or colon" : "a comma, colon or quotation mark");
    for (const std::string& mount : profile.mounts)
        if (mount.contains(pyxis ? " " : "\""))
            throw InputError("mounts: '{}' holds {}, which the container runtime cannot carry", mount,
                             pyxis ? "a space" : "a quotation mark");
}

} // namespace

const Table<Profile>& profileTable() {
    static const Table<Profile> table({{"Login", loginFields(), {.isLogin = true}},
                                       {"Slurm", slurmFields()},
                                       {"Container", containerFields()},
                                       {"Hardware and limits", factFields()}});
    return table;
}

void validate(const Profile& profile) {
    refuseSecretsIn(profile);
    if (profile.runtime != Runtime::None)
        requireMountable(profile);
}

Profile parseProfile(const YamlDocument& document, const std::string& name) {
    requireKnownVersion(document, Profile().version);
    Profile profile{.name = name};
    profileTable().read(profile, document);
    // A variable keeps its spelling: False is not false, and 1.10 is not 1.1.
    for (auto& [variable, value] : profile.env)
        if (const auto source = document.sources.find("env." + variable);
            source != document.sources.end() && value.is_primitive())
            value = source->second.scalar;
    validate(profile);
    return profile;
}

Profile readProfile(const Path& path) {
    const YamlDocument document = readYamlMap(path);
    const bool isPractice = path.filename() == "cluster.yaml" && document.value.value("stand_in", Json()) == true;
    return within(path.string(),
                  [&] { return parseProfile(document, isPractice ? "practice" : path.stem().string()); });
}

std::string profileText(const Profile& profile) {
    Json value = {{"version", profile.version}};
    value.update(profileTable().changes(profile));
    return toYamlText(value);
}

void writeProfile(const Path& path, const Profile& profile) {
    makeFolder(std::filesystem::absolute(path).parent_path());
    writeYamlFile(path, profileText(profile));
}

Path newProfilePath(const std::string& name) {
    if (!matches(name, R"((*UCP)\A\w[\w -]{0,99}\z)"))
        throw InputError("give the cluster a name made of letters, digits, spaces and dashes");
    Path path = profilePath(name);
    if (std::filesystem::exists(path))
        throw InputError("there is already a cluster named '{}'", name);
    return path;
}

Path profilePath(const std::string& nameOrFile) {
    if (nameOrFile.contains('/') || matches(nameOrFile, R"(\.(ya?ml|json)\z)"))
        return nameOrFile;
    for (const Path& file : namedProfiles())
        if (file.stem() == nameOrFile)
            return file;
    return configFolder() / "clusters" / (nameOrFile + ".yaml");
}

std::vector<Path> namedProfiles() {
    std::vector<Path> files = filesIn(configFolder() / "clusters");
    std::erase_if(files, [](const Path& file) { return file.extension() != ".yaml" && file.extension() != ".yml"; });
    return files;
}

} // namespace meshplan
