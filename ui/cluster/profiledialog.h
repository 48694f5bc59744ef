#pragma once

#include "model/base/files.h"
#include "ui/cluster/logins.h"

#include <QDialog>

class QLabel;
class QLineEdit;

namespace meshplan::ui {

class FieldForm;

/// Edits a cluster's profile, tests it against the cluster, and saves it.
class ProfileDialog : public QDialog {
    Q_OBJECT

public:
    /// An empty path makes a new, named profile.
    ProfileDialog(Profile profile, Path path, Logins& logins, QWidget* parent);

    /// Where it was saved.
    [[nodiscard]] const Path& path() const { return m_path; }
    [[nodiscard]] bool wantsMeasuring() const { return m_wantsMeasuring; }

    void accept() override;
    void reject() override;

private:
    void testConnection();
    void storeSecret();
    void saveAndMeasure();
    void request(Logins::Work work);
    void tell(const QString& text, bool failure);

    Profile m_profile;
    Profile m_saved;
    Path m_path;
    Logins& m_logins;
    QLineEdit* m_name;
    FieldForm* m_form;
    QLabel* m_answer;
    bool m_wantsMeasuring = false;
};

} // namespace meshplan::ui
