#include "ui/cluster/runstore.h"

#include "model/base/errors.h"
#include "model/plan/planfile.h"
#include "model/runs/lessons.h"
#include "model/runs/measuring.h"
#include "model/runs/resume.h"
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
    return m_view.calibrated.profile.name == profile.name ? Site{profile, m_view.calibrated.calibrations}
                                                          : Site{profile};
}

void RunStore::calibrateFor(const Profile& profile) {
    m_chosen = profile;
    reload();
}

const Run* RunStore::liveTwinOf(const Plan& plan, const Profile& profile) const {
    const std::string text = planText(plan);
    const auto twin = std::ranges::find_if(m_view.runs, [&](const Run& run) {
        return !run.isOver() && run.cluster == profile.name && run.planText == text;
    });
    return twin == m_view.runs.end() ? nullptr : &*twin;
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
        [chosen = m_chosen](const std::stop_token&) {
            const History history;
            View view{.runs = history.all()};
            for (auto& [login, runs] : byLogin(history.watched()))
                if (!login.empty())
                    view.watches[login] = {profileFor(runs.front()), runs};
            view.calibrated = {chosen, calibrationsOf(history, chosen)};
            return view;
        },
        [this](View view) {
            const std::vector<Run> before = std::exchange(m_view, std::move(view)).runs;
            emit changed();
            for (const Run& earlier : before) {
                const auto now =
                    earlier.isOver() ? m_view.runs.end() : std::ranges::find(m_view.runs, earlier.id, &Run::id);
                if (now != m_view.runs.end() && now->state.isFinal())
                    emit ended(*now);
            }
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

void RunStore::submit(const Plan& plan, const Site& site) {
    send(site.profile, [=](History& history, Cluster& cluster, Unrecorded unrecorded) {
        return std::vector{meshplan::submit(history, cluster, plan, site, {.unrecorded = unrecorded})};
    });
}

void RunStore::submitTrial(const std::vector<Plan>& plans, const Site& site) {
    send(site.profile, [=](History& history, Cluster& cluster, Unrecorded) {
        return meshplan::submitTrial(history, cluster, plans, site);
    });
}

void RunStore::resume(const Run& run, const Profile& profile) {
    send(profile, [=](History& history, Cluster& cluster, Unrecorded unrecorded) {
        const Plan plan = planToResume(history, cluster, run, Json::object());
        const Site site{profile, calibrationsOf(history, profile)};
        return std::vector{meshplan::submit(history, cluster, plan, site, {.unrecorded = unrecorded, .resumes = true})};
    });
}

void RunStore::exportCheckpoint(const Run& run, const Profile& profile, const ExportRequest& request) {
    send(profile, [=](History& history, Cluster& cluster, Unrecorded) {
        return std::vector{submitExport(history, cluster, run, request)};
    });
}

void RunStore::measure(const Profile& profile) {
    send(profile, [](History& history, Cluster& cluster, Unrecorded) {
        return std::vector{submitMeasurement(history, cluster)};
    });
}

void RunStore::send(const Profile& profile, const Sender& sender, Unrecorded unrecorded) {
    if (std::exchange(m_submitting, true))
        return;
    emit notice(qformat("Submitting to {}…", profile.name), Severity::Note);
    emit changed();
    const auto finish = [this, login = loginOf(profile)](const QString& text, Severity severity) {
        m_submitting = false;
        m_paces[login] = {};
        emit notice(text, severity);
        emit changed();
        reload();
    };
    const auto report = [this, finish](const std::vector<Submission>& sent) {
        const Submission& last = sent.back();
        if (!std::ranges::contains(m_view.runs, last.run.id, &Run::id)) // the next click may come before the reload
            m_view.runs.insert(m_view.runs.begin(), last.run);
        if (last.run.trial.empty())
            finish(qs(last.summary()), last.checked.warning.empty() ? Severity::Note : Severity::Warning);
        else
            finish(qformat("Submitted {}. The fastest is named when all have ended.",
                           counted(std::ssize(sent), "short benchmark")),
                   Severity::Note);
        emit submitted(last.run.id);
    };
    const auto ask = [=, this](const QString& finding) {
        finish(tr("Not submitted. %1").arg(finding), Severity::Warning);
        emit consentWanted(
            tr("%1\n\nContinue from them only if they are this plan's, and no job still writes there.").arg(finding),
            [=, this] { send(profile, sender, Unrecorded::Adopt); });
    };
    const auto work = [=](Cluster& cluster) -> std::function<void()> {
        try {
            History history;
            return [report, sent = sender(history, cluster, unrecorded)] { report(sent); };
        } catch (const ConsentNeeded& error) {
            return [ask, finding = QString(error.what())] { ask(finding); };
        }
    };
    m_logins.send({profile, true, this, work, [finish](const QString& message) { finish(message, Severity::Error); }});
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
        } catch (const Failure& error) {
            QMetaObject::invokeMethod(
                this, [this, message = QString(error.what())] { emit notice(message, Severity::Error); });
        }
        QMetaObject::invokeMethod(this, &RunStore::reload);
    });
}

} // namespace meshplan::ui
