#include "model/cluster/submission.h"

#include "model/site/paths.h"

#include <fmt/format.h>

namespace meshplan {
namespace {

/// sbatch itself waits for two minutes when the queue is full.
constexpr Transport::Seconds sbatchLimit(300);

} // namespace

Preflight preflight(Cluster& cluster, const Plan& plan, const std::vector<JobFile>& files) {
    const Profile& profile = cluster.profile();
    std::string script = fmt::format(R"(
wrong() {{ printf '%s\n' "$*" >&2; failed=1; }}
need() {{ [[ -e $2 ]] || wrong "$1 does not exist: $2"; }}
command -v sbatch >/dev/null || {{ echo "sbatch is not on the login node's PATH; add the line that loads Slurm to the profile's setup." >&2; exit 1; }}
folder={}
mkdir -p "$folder" && [[ -w $folder ]] && cd "$folder" || {{ echo "Cannot write to the job folder $folder" >&2; exit 1; }}
printf '%s\n' "$PWD"
)",
                                     shellPath(profile.jobDir));
    const auto need = [&](std::string_view what, const std::string& word) {
        script += fmt::format("need {} {}\n", shellQuoted(what), word);
    };
    if (profile.runtime != Runtime::None) {
        if (const std::string image = imageOf(plan, profile); matches(image, R"(\A[/~.]|\.(sqsh|sif)\z)"))
            need("The image", shellPath(image));
        for (const std::string& mount : profile.mounts)
            need("The mount's source", shellQuoted(mount.substr(0, mount.find(':'))));
    }
    if (profile.runtime == Runtime::Pyxis)
        script += "srun --help 2>&1 | grep -q -- --container-image || wrong 'This srun has no pyxis "
                  "(--container-image); choose another runtime in the profile.'\n";
    for (const DataPath& data : dataPaths(plan)) {
        const std::string path = hostPath(profile, data.path);
        const bool examples = std::string_view(data.key) == "data" && !data.isPrefix;
        for (const std::string& ending : data.written    ? Strings()
                                         : data.isPrefix ? Strings{".bin", ".idx"}
                                         : examples      ? Strings{"/training.jsonl", "/validation.jsonl"}
                                                         : Strings{""})
            need(fmt::format("The plan's {}", data.key), shellQuoted(path + ending));
    }
    const auto [noteFile, note] = checkpointNote(plan, profile);
    if (!note.empty())
        script += fmt::format("sed 's/^/saved with /;q' {} 2>/dev/null\n", shellQuoted(noteFile));
    script += fmt::format("answer=$({} | sbatch --test-only 2>&1) || wrong \"$answer\"\nprintf '%s\\n' "
                          "\"$answer\"\nexit \"${{failed:-0}}\"",
                          printCommand(std::ranges::find(files, "train.sbatch", &JobFile::name)->text));
    const std::string output = cluster.run(script, sbatchLimit);
    Preflight result{.jobDir = output.substr(0, output.find('\n'))};
    if (const size_t start = output.find(" to start at "); start != std::string::npos)
        result.expectedStart = words(output.substr(start + 13) + " ?", " \n").front();
    if (const std::string saved = split(output + "\n", '\n')[1];
        saved.starts_with("saved with ") && !saved.ends_with(note))
        result.warning =
            fmt::format("The checkpoints were {}. The optimizer's state may not load with {}.", saved, note);
    return result;
}

Reply sendJob(Cluster& cluster, const std::vector<JobFile>& files, const std::string& folder, const std::string& tag) {
    std::string script = fmt::format("trap '' HUP PIPE\nmkdir -p {0} && cd {0} || exit 1\n", shellQuoted(folder));
    for (const JobFile& file : files)
        script += fmt::format("{} >{}{} || exit 1\n", printCommand(file.text), file.name,
                              file.executable ? " && chmod +x " + file.name : "");
    script += fmt::format(
        "bash submit.sh {} >submit.out 2>submit.err\nstatus=$?\ncat submit.out\ncat submit.err >&2\nexit $status", tag);
    return cluster.attempt(script, sbatchLimit);
}

} // namespace meshplan
