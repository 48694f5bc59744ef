#pragma once

#include "model/cluster/cluster.h"

#include <QPointer>
#include <QWidget>

namespace meshplan::ui {

/// The window's connections: one thread and one login for each cluster, kept open between requests.
class Logins : public QObject {
    Q_OBJECT

public:
    /// Runs on the login's thread, and returns what to do next on the window's.
    using Work = std::function<std::function<void()>(Cluster&)>;

    struct Request {
        Profile profile;
        bool mayAsk = false;     ///< for passwords and host keys; only what the user has just asked for may
        QPointer<QObject> owner; ///< once it is gone, the answer is dropped
        Work work;
        std::function<void(const QString&)> failed;
    };

    explicit Logins(QWidget* window);
    ~Logins() override;

    void send(Request request);

private:
    struct Login;

    /// Waits for the window's thread to run `question`. Gives up when the window closes.
    std::optional<std::string> askUser(const std::function<std::optional<std::string>(QWidget*)>& question);
    Prompter prompter(bool mayAsk);

    QWidget* m_window;
    std::stop_source m_closing;
    std::map<std::string, std::unique_ptr<Login>> m_logins;
};

/// Nothing if the user cancels.
std::optional<std::string> askForText(QWidget* parent, const std::string& prompt, bool echo);

} // namespace meshplan::ui
