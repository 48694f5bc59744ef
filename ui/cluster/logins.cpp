#include "ui/cluster/logins.h"

#include "model/runs/tracker.h"
#include "ui/parts/strings.h"
#include "ui/parts/widgets.h"

#include <QApplication>
#include <QInputDialog>
#include <QThreadPool>
#include <QTimer>

#include <condition_variable>

namespace meshplan::ui {

struct Logins::Login {
    std::optional<Cluster> cluster;
    QThreadPool thread; // goes first, and waits
};

std::optional<std::string> askForText(QWidget* parent, const std::string& prompt, bool echo) {
    bool answered = false;
    const QString text = QInputDialog::getText(parent, "meshplan", asRichText(qs(prompt)),
                                               echo ? QLineEdit::Normal : QLineEdit::Password, {}, &answered);
    return answered ? std::optional(text.toStdString()) : std::nullopt;
}

Logins::Logins(QWidget* window) : m_window(window) {
    auto* timer = new QTimer(this);
    connect(timer, &QTimer::timeout, this, [this] {
        for (const auto& [key, login] : m_logins)
            login->thread.tryStart([&cluster = login->cluster] {
                if (cluster)
                    cluster->keepAlive();
            });
    });
    timer->start(std::chrono::seconds(30));
}

Logins::~Logins() {
    m_closing.request_stop();
    for (const auto& [key, login] : m_logins)
        login->thread.clear();
    m_logins.clear();
}

std::optional<std::string> Logins::askUser(const std::function<std::optional<std::string>(QWidget*)>& question) {
    struct Answer {
        std::mutex mutex;
        std::condition_variable_any arrived;
        std::optional<std::optional<std::string>> text;
    };
    const auto answer = std::make_shared<Answer>();
    QMetaObject::invokeMethod(this, [this, answer, question] {
        QWidget* dialog = QApplication::activeModalWidget();
        auto text = question(dialog != nullptr ? dialog : m_window);
        const std::scoped_lock lock(answer->mutex);
        answer->text.emplace(std::move(text));
        answer->arrived.notify_one();
    });
    std::unique_lock lock(answer->mutex);
    answer->arrived.wait(lock, m_closing.get_token(), [&] { return answer->text.has_value(); });
    return answer->text.value_or(std::nullopt);
}

Prompter Logins::prompter(bool mayAsk) {
    if (!mayAsk)
        return {.stop = m_closing.get_token()};
    return {
        .ask = [this](const std::string& prompt,
                      bool echo) { return askUser([=](QWidget* parent) { return askForText(parent, prompt, echo); }); },
        .trust =
            [this](const std::string& host, const std::string& fingerprint) {
                const QString question = qformat(
                    "The key of {} is unknown. Compare its fingerprint with the one that your cluster publishes:\n\n{}",
                    host, fingerprint);
                return askUser([=](QWidget* parent) {
                           return confirm(parent, question, tr("Trust this key")) ? std::optional<std::string>("")
                                                                                  : std::nullopt;
                       })
                    .has_value();
            },
        .askpassProgram = QCoreApplication::applicationFilePath().toStdString(),
        .stop = m_closing.get_token()};
}

void Logins::send(Request request) {
    std::unique_ptr<Login>& login = m_logins[loginOf(request.profile)];
    if (!login) {
        login = std::make_unique<Login>();
        login->thread.setMaxThreadCount(1);
    }
    const bool mayAsk = request.mayAsk;
    login->thread.start(
        [this, &cluster = login->cluster, prompter = prompter(mayAsk),
         request = std::make_shared<Request>(std::move(request))] {
            std::function<void()> next;
            try {
                if (!cluster)
                    cluster.emplace(request->profile);
                cluster->setProfile(request->profile);
                cluster->prompter = prompter;
                next = request->work(*cluster);
            } catch (const std::exception& error) {
                next = [request, message = QString(error.what())] { request->failed(message); };
            }
            QMetaObject::invokeMethod(this, [request, next] {
                if (request->owner)
                    next();
            });
        },
        mayAsk ? 1 : 0);
}

} // namespace meshplan::ui
