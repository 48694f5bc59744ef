#include "model/cluster/slurm/submission.h"

#include "model/base/errors.h"
#include "model/base/template.h"
#include "model/cluster/slurm/scripts.h"
#include "model/job/firstrecords.h"
#include "model/site/paths.h"

#include <fmt/ranges.h>

namespace meshplan {
namespace {

/// sbatch itself waits for two minutes when the queue is full.
constexpr Transport::Seconds sbatchLimit(300);

/// The status with which checkpoints.sh and preflight.sh ask for consent.
constexpr int consentStatus = 4;

/// The call of preflight.sh that looks for an image in its registry; empty unless the name has a registry and a tag.
std::string neededTag(const std::string& image) {
    const std::string name = replaced(replaced(image, "docker://", ""), "#", "/");
    if (!matches(name, R"(\A([\w-]+[.:][\w.:-]+|localhost)/[\w./-]+:[\w.-]+\z)"))
        return "";
    const size_t slash = name.find('/');
    const size_t colon = name.rfind(':');
    const std::string registry = name.substr(0, slash);
    const bool isLoopback = matches(registry, R"(\A(localhost|127\.0\.0\.1)(:|\z))"); // which Docker asks without TLS
    const std::string url =
        fmt::format("{}://{}/v2{}", isLoopback ? "http" : "https", registry, name.substr(slash, colon - slash));
    return fmt::format("need_tag {} {} {}", shellQuoted(name), shellQuoted(url), shellQuoted(name.substr(colon + 1)));
}

/// The calls of preflight.sh that look for what the job reads and writes.
Strings neededPaths(const Resolved& plan, const Profile& profile) {
    Strings calls;
    const auto call = [&](std::string_view function, std::string_view what, const std::string& word) {
        calls.push_back(fmt::format("{} {} {}", function, shellQuoted(what), word));
    };
    if (profile.runtime != Runtime::None) {
        if (const std::string image = imageOf(plan, profile); isImageFile(image))
            call("need", "The image", shellPath(image));
        else
            calls.push_back(neededTag(image));
        for (const std::string& mount : profile.mounts)
            call("need", "The mount's source", shellQuoted(mount.substr(0, mount.find(':'))));
    }
    for (const DataPath& data : dataPaths(plan)) {
        const std::string_view key = data.key;
        const auto onPath = [&](std::string_view function) {
            call(function, fmt::format("The plan's {}", key), shellQuoted(hostPath(profile, data.path)));
        };
        if (data.written) {
            onPath("need_writable");
        } else if (data.isPrefix) {
            onPath(plan.data.tokenizer == Resolved::Data::Tokenizer::None ? "need_indexed" : "need_text");
        } else if (key == "data" || key == "validation_data") {
            onPath("need_examples");
        } else {
            onPath(key == "initial_checkpoint" ? "need_checkpoint" : "need");
        }
    }
    return calls;
}

/// A sentence for each of the first few files whose records preflight.sh has printed.
Strings describeData(const Plan& plan, std::string_view output) {
    struct File {
        std::string path;
        double bytes = 0;
        bool isParquet = false;
        Strings lines;
    };
    std::vector<File> files;
    for (const std::string& line : split(output, '\n')) {
        const std::string value = line.substr(line.find('|') + 1);
        const size_t bar = value.find('|');
        if (line.starts_with("records|"))
            files.push_back({value.substr(bar + 1), toNumber<double>(value.substr(0, bar)).value_or(0)});
        else if (line.starts_with("record|") && !files.empty())
            files.back().lines.push_back(value);
        else if (line == "parquet|" && !files.empty())
            files.back().isParquet = true;
    }
    Strings sentences;
    for (const File& file : files) {
        try {
            const std::string found = file.isParquet ? "a Parquet table, whose rows the job checks before it trains"
                                                     : describeFirstRecords(plan, file.lines);
            sentences.push_back(fmt::format("{} ({} bytes) holds {}.", file.path, grouped(file.bytes), found));
        } catch (const InputError& error) {
            throw ClusterError(fmt::format("The plan's data cannot be trained on. {}, {}", file.path, error.what()));
        }
    }
    constexpr size_t mostSentences = 4;
    sentences.resize(std::min(sentences.size(), mostSentences));
    return sentences;
}

/// The first of a job's is that of its largest step.
bool isBatchScript(const JobFile& file) {
    return file.name.ends_with(".sbatch");
}

Preflight parsePreflight(std::string_view output) {
    Preflight result;
    for (const std::string& line : split(output, '\n')) {
        const std::string value = line.substr(line.find('|') + 1);
        if (line.starts_with("folder|"))
            result.jobDir = value;
        else if (line.starts_with("start|"))
            result.expectedStart = value;
        else if (line.starts_with("warning|"))
            result.warning = value;
        else if (line == "holds|checkpoints")
            result.content = FolderContent::Checkpoints;
        else if (line == "holds|record")
            result.content = std::max(result.content, FolderContent::RecordOnly);
    }
    return result;
}

} // namespace

Preflight preflight(Cluster& cluster, const Plan& plan, const std::vector<JobFile>& files, Unrecorded unrecorded) {
    const Profile& profile = cluster.profile();
    // The default checkpoint folder lies in the job's own, which is new.
    const bool namesFolder = !plan.isBenchmark() && !plan.checkpointDir.empty();
    const std::string script =
        fillTemplate("slurm/preflight.sh",
                     {{"job_dir", shellPath(profile.jobDir)},
                      {"needs", neededPaths(resolve(plan), profile)},
                      {"pyxis", profile.runtime == Runtime::Pyxis},
                      {"checkpoint_script", namesFolder ? shellQuoted(checkpointScript(resolve(plan), profile)) : ""},
                      {"seeds", plan.seeds.empty() ? "''" : fmt::format("{}", fmt::join(plan.seeds, " "))},
                      {"adopt", unrecorded == Unrecorded::Adopt},
                      {"consent_status", consentStatus},
                      {"print_batch_script", printCommand(std::ranges::find_if(files, isBatchScript)->text)}});
    const Reply reply = cluster.attempt(script, sbatchLimit);
    if (reply.status == consentStatus)
        throw ConsentNeeded(reply.errors);
    if (reply.status != 0)
        throw ClusterError(reply.errors);
    Preflight checked = parsePreflight(reply.output);
    checked.data = describeData(plan, reply.output);
    return checked;
}

RunStatus sendJob(Cluster& cluster, const std::vector<JobFile>& files, const std::string& folder,
                  const std::string& tag, Unrecorded unrecorded) {
    std::string script = fmt::format("trap '' HUP PIPE\nmkdir -p {0} && cd {0} || exit 1\n", shellQuoted(folder));
    for (const JobFile& file : files)
        script += fmt::format("{} >{}{} || exit 1\n", printCommand(file.text), file.name,
                              file.executable ? " && chmod +x " + file.name : "");
    script += fmt::format(
        "bash submit.sh {}{} >submit.out 2>submit.err\nstatus=$?\ncat submit.out\ncat submit.err >&2\nexit $status",
        unrecorded == Unrecorded::Adopt ? "--adopt-checkpoints " : "", tag);
    const Reply reply = cluster.attempt(script, sbatchLimit);
    RunStatus status{.outcome = reply.status == 0 ? Outcome::Submitted : Outcome::Abandoned, .message = reply.errors};
    for (const std::string& line : words(reply.output, "\n")) {
        if (const Strings cells = words(line, " "); cells.size() == 2)
            status.jobs.push_back({.step = cells[0], .id = toNumber<long long>(cells[1]).value_or(0)});
    }
    return status;
}

} // namespace meshplan
