#pragma once

#include "model/base/files.h"
#include "model/plan/findings.h"
#include "ui/cluster/logins.h"

#include <QComboBox>

namespace meshplan::ui {

/// Chooses the profile that plans are checked against and submitted to.
class ClusterPicker : public QComboBox {
    Q_OBJECT

public:
    explicit ClusterPicker(Logins& logins);

    [[nodiscard]] bool hasCluster() const { return !m_path.empty(); }
    /// The default profile while there is no cluster.
    [[nodiscard]] const Profile& profile() const { return m_profile; }

    /// An empty path is no cluster. A file that cannot be read becomes a notice, and leaves no cluster chosen.
    void choose(const Path& path);
    /// The one that the user chose last.
    void restore();
    void edit();
    void add();

signals:
    void chosen();
    void measuringWanted(const meshplan::Profile& profile);
    void notice(const QString& text, meshplan::Severity severity);

private:
    void pick(const Path& path);
    void runDialog(const Profile& profile, const Path& path);

    Logins& m_logins;
    Path m_path;
    Profile m_profile = noProfile();
    std::map<Path, std::string> m_names;
};

} // namespace meshplan::ui
