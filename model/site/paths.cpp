#include "model/site/paths.h"
#include "model/plan/blend.h"

namespace meshplan {
namespace {

std::optional<std::string> mountedSource(const Profile& profile, const std::string& path) {
    if (profile.runtime == Runtime::None)
        return std::nullopt;
    std::optional<std::string> source;
    size_t longest = 0;
    for (const std::string& mount : profile.mounts) {
        const Strings parts = split(mount, ':');
        std::string target = parts[std::min<size_t>(1, parts.size() - 1)];
        target.erase(target.find_last_not_of('/') + 1);
        if ((path + "/").starts_with(target + "/") && target.size() >= longest) {
            longest = target.size();
            source = parts[0] + path.substr(target.size());
        }
    }
    return source;
}

} // namespace

std::vector<DataPath> dataPaths(const Plan& plan) {
    std::vector<DataPath> paths;
    const auto add = [&](const char* key, const std::string& path, bool written = false, bool isPrefix = false) {
        if (!path.empty())
            paths.push_back({key, path, written, isPrefix});
    };
    const bool pretrain = plan.task == Task::Pretrain;
    const auto addBlend = [&](const char* key, const Strings& blend) {
        for (const std::string& item : blend) {
            if (!toNumber<double>(item))
                add(key, item, false, pretrain && !isFileOfRecords(item));
        }
    };
    if (!plan.isBenchmark()) {
        addBlend("data", plan.givenData);
        if (pretrain)
            addBlend("validation_data", plan.validationData);
        add("checkpoint_dir", plan.checkpointDir, true);
        add("index_dir", pretrain ? plan.indexDir : "", true);
    }
    add("initial_checkpoint", plan.initialCheckpoint.starts_with(hubScheme) ? "" : plan.initialCheckpoint);
    add("nccl_config", plan.ncclConfig);
    // These two are Hugging Face names unless they look like paths.
    for (const auto& [key, name] :
         {std::pair{"tokenizer", plan.givenTokenizer.value_or("")}, {"model", plan.architecture().hfId}})
        if (name.find_first_of("/~.") == 0 || name.contains('$') || name.contains("://"))
            add(key, name);
    return paths;
}

std::string hostPath(const Profile& profile, const std::string& path) {
    return mountedSource(profile, path).value_or(path);
}

std::string mountFor(const Profile& profile, const DataPath& data) {
    if (profile.runtime == Runtime::None || !data.path.starts_with('/') || mountedSource(profile, data.path))
        return "";
    Path folder = data.isPrefix || isFileOfRecords(data.path) ? Path(data.path).parent_path() : Path(data.path);
    // A mount cannot name such a folder, but can name one above it.
    while (matches(folder.string(), profile.runtime == Runtime::Pyxis ? R"([\x00- ,:])" : R"([\x00-\x1f,:"])"))
        folder = folder.parent_path();
    return folder.string();
}

std::string_view pathFault(std::string_view path) {
    if (path.contains('$'))
        return "no shell reads it, so its $ would stay a $";
    if (path.starts_with('~'))
        return "no shell reads it, so its ~ would stay a ~";
    if (path.starts_with('/'))
        return "";
    if (path.contains("://"))
        return "a job reads and writes only the cluster's file system";
    return "it would be looked for in the job's folder, which is new for each submission";
}

std::string shellPath(const std::string& path) {
    return path.starts_with("~/") ? "\"$HOME\"" + shellQuoted(path.substr(1)) : shellQuoted(path);
}

} // namespace meshplan
