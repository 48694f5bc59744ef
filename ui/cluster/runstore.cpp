#include "ui/cluster/runstore.h"

#include "model/base/errors.h"
#include "model/runs/tracker.h"
#include "ui/parts/strings.h"

namespace meshplan::ui {

using namespace std::chrono_literals;

RunStore::RunStore(Logins& logins, QObject* parent) : QObject(parent), m_logins(logins) {
    m_writing.setMaxThreadCount(1);
    connect(&m_loading, &LatestJob::failed, this,
            [this](const QString& message) { emit notice(message, Severity::Error); });
    connect(&m_timer, &QTimer::timeout, this, [this] { poll(false); });
    m_timer.start(500ms);
    reload();
}

RunStore::~RunStore() {
    m_writing.waitForDone();
}

Site RunStore::siteOf(const Profile& profile) const {
    const auto factors = m_view.timeFactors.find(profile.name);
    return factors == m_view.timeFactors.end() ? Site{profile} : Site{profile, factors->second};
}

QString RunStore::trouble() const {
    QStringList lines;
    for (const auto& [login, pace] : m_paces)
        if (const auto watch = m_view.watches.find(login); watch != m_view.watches.end() && !pace.trouble.isEmpty())
            lines << tr("The states on %1 may be out of date: %2").arg(qs(watch->second.profile.name), pace.trouble);
    return lines.join('\n');
}

void RunStore::reload() {
    m_loading.start(
        [](const std::stop_token&) {
            const History history;
            View view{.runs = history.all()};
            for (auto& [login, runs] : byLogin(history.watched()))
                view.watches[login] = {profileFor(runs.front()), runs};
            for (const Run& run : view.runs)
                if (run.calibrates && !view.timeFactors.contains(run.cluster))
                    view.timeFactors[run.cluster] = history.timeFactors(run.cluster);
            return view;
        },
        [this](View view) {
            m_view = std::move(view);
            emit changed();
        });
}

void RunStore::poll(bool asked) {
    if (asked)
        reload(); // another meshplan may have added runs
    for (const auto& [login, watch] : m_view.watches) {
        Pace& pace = m_paces[login];
        if (!asked && (pace.busy || !pace.next.hasExpired()))
            continue;
        pace.busy = true;
        pace.round = watch.profile.standIn ? 0 : pace.round + 1;
        m_logins.send({watch.profile, asked, this,
                       [this, key = login, runs = watch.runs](Cluster& cluster) {
                           History history;
                           refresh(history, cluster, runs);
                           return [this, key] { polled(key, {}); };
                       },
                       [this, key = login](const QString& message) { polled(key, message); }});
    }
}

void RunStore::polled(const std::string& login, const QString& trouble) {
    Pace& pace = m_paces[login];
    pace.busy = false;
    pace.trouble = trouble;
    // Soon after a submission, then once a minute. Failed logins are rare, because sites ban hosts that repeat them.
    pace.next.setRemainingTime(
        trouble.isEmpty() ? std::min<std::chrono::seconds>(60s, 1s * (1 + pace.round * pace.round)) : 15min);
    reload();
}

void RunStore::submit(const std::vector<Plan>& plans, const Site& site, bool trial) {
    m_submitting = true;
    emit notice(qformat("Submitting to {}…", site.profile.name), Severity::Note);
    emit changed();
    const auto finish = [this, login = loginOf(site.profile)](const QString& text, Severity severity) {
        m_submitting = false;
        m_paces[login] = {};
        emit notice(text, severity);
        emit changed();
        reload();
    };
    m_logins.send({site.profile, true, this,
                   [=, this](Cluster& cluster) {
                       History history;
                       const std::vector<Submission> sent =
                           trial ? submitTrial(history, cluster, plans, site)
                                 : std::vector{meshplan::submit(history, cluster, plans.front(), site)};
                       return [=, this] {
                           finish(trial ? qformat("Submitted {}. The fastest is named when all have ended.",
                                                  counted(std::ssize(sent), "short benchmark"))
                                        : qs(sent.front().summary()),
                                  Severity::Note);
                           emit submitted(sent.back().run.id);
                       };
                   },
                   [finish](const QString& message) { finish(message, Severity::Error); }});
}

void RunStore::cancel(const Run& run) {
    const Profile profile = profileFor(run);
    m_logins.send({profile, true, this,
                   [this, run, login = loginOf(profile)](Cluster& cluster) {
                       History history;
                       meshplan::cancel(history, cluster, run);
                       return [this, login] {
                           m_paces[login] = {};
                           reload();
                       };
                   },
                   [this](const QString& message) { emit notice(message, Severity::Error); }});
}

void RunStore::write(const std::function<void(History&)>& change) {
    m_writing.start([this, change] {
        try {
            History history;
            change(history);
        } catch (const InputError& error) {
            QMetaObject::invokeMethod(
                this, [this, message = QString(error.what())] { emit notice(message, Severity::Error); });
        }
        QMetaObject::invokeMethod(this, &RunStore::reload);
    });
}

} // namespace meshplan::ui
