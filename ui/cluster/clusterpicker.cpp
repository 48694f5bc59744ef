#include "ui/cluster/clusterpicker.h"

#include "model/base/errors.h"
#include "ui/cluster/profiledialog.h"
#include "ui/parts/strings.h"
#include "ui/parts/widgets.h"

#include <QFile>
#include <QSettings>

namespace meshplan::ui {

ClusterPicker::ClusterPicker(Logins& logins) : m_logins(logins) {
    setObjectName("cluster");
    setAccessibleName(tr("Cluster"));
    setSizeAdjustPolicy(AdjustToContents);
    ignoreWheel(this);
    connect(this, &QComboBox::activated, this, [this](int index) {
        if (index == count() - 1)
            add();
        else
            pick(itemData(index).toString().toStdString());
    });
}

void ClusterPicker::choose(const Path& path) {
    m_path.clear();
    m_profile = noProfile();
    try {
        if (!path.empty()) {
            m_profile = readProfile(path);
            m_path = std::filesystem::absolute(path);
            m_names[m_path] = m_profile.name;
        }
    } catch (const Failure& error) {
        emit notice(error.what(), Severity::Error);
    }
    for (const Path& file : namedProfiles())
        m_names.emplace(file, file.stem().string());
    clear();
    addItem(tr("No cluster"), "");
    for (const auto& [file, name] : m_names)
        addItem(qs(name), qs(file.string()));
    addItem(tr("New cluster…"));
    setCurrentIndex(findData(qs(m_path.string())));
    emit chosen();
}

void ClusterPicker::pick(const Path& path) {
    choose(path);
    QSettings().setValue("cluster", qs(m_path.string()));
}

void ClusterPicker::restore() {
    const QString last = QSettings().value("cluster").toString();
    choose(QFile::exists(last) ? last.toStdString() : "");
}

void ClusterPicker::runDialog(const Profile& profile, const Path& path) {
    ProfileDialog dialog(profile, path, m_logins, window());
    if (dialog.exec() == QDialog::Accepted)
        pick(dialog.path());
    else
        choose(Path(m_path));
    if (dialog.result() == QDialog::Accepted && dialog.wantsMeasuring() && hasCluster())
        emit measuringWanted(m_profile);
}

void ClusterPicker::edit() {
    choose(Path(m_path)); // the file may have changed
    runDialog(hasCluster() ? m_profile : Profile(), m_path);
}

void ClusterPicker::add() {
    runDialog({}, {});
}

} // namespace meshplan::ui
