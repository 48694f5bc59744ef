#include "model/runs/logins.h"

#include "model/base/errors.h"

namespace meshplan {

bool isLoginField(const Field& field) {
    return field.traits.isLogin || field.key == "setup";
}

std::string loginOf(const Profile& profile) {
    Json login = Json::array();
    for (const Field& field : profileTable().fields())
        if (isLoginField(field))
            login.push_back(field.get(&profile));
    return toJsonText(login);
}

bool leadsTo(const Profile& profile, const Run& run) {
    const Profile stored = run.profile();
    return profile.name == run.cluster && profile.host == stored.host && profile.user == stored.user;
}

Profile profileFor(const Run& run) {
    for (const Path& file : namedProfiles()) {
        if (file.stem() != run.cluster)
            continue;
        try {
            if (Profile named = readProfile(file); leadsTo(named, run))
                return named;
        } catch (const InputError&) { // NOLINT(bugprone-empty-catch): a broken file must not hide the run
        }
    }
    return run.profile();
}

std::map<std::string, std::vector<Run>> byLogin(const std::vector<Run>& runs) {
    std::map<std::string, std::string> logins; // by profile text, which many runs share
    std::map<std::string, std::vector<Run>> groups;
    for (const Run& run : runs) {
        std::string& login = logins[run.cluster + run.profileText];
        try {
            if (login.empty())
                login = loginOf(profileFor(run));
        } catch (const InputError&) { // NOLINT(bugprone-empty-catch): one run must not hide the others
        }
        groups[login].push_back(run);
    }
    return groups;
}

} // namespace meshplan
