#pragma once

#include "model/plan/findings.h"
#include "model/runs/results.h"
#include "model/runs/tracker.h"
#include "ui/cluster/logins.h"
#include "ui/parts/latestjob.h"

#include <QDeadlineTimer>
#include <QTimer>

namespace meshplan::ui {

/// The history as the window sees it, kept up to date by gentle polls. Nothing here waits for a disk or a network.
class RunStore : public QObject {
    Q_OBJECT

public:
    RunStore(Logins& logins, QObject* parent);
    ~RunStore() override;

    /// Newest first.
    [[nodiscard]] const std::vector<Run>& runs() const { return m_view.runs; }
    [[nodiscard]] Site siteOf(const Profile& profile) const;
    /// From now on, works out in the background what the history teaches about this cluster.
    void calibrateFor(const Profile& profile);
    [[nodiscard]] bool isSubmitting() const { return m_submitting; }
    /// A live run of exactly this plan on that cluster; null if there is none.
    [[nodiscard]] const Run* liveTwinOf(const Plan& plan, const Profile& profile) const;
    /// Why some states may be out of date; empty if none is.
    [[nodiscard]] QString trouble() const;
    [[nodiscard]] Logins& logins() { return m_logins; }

    void submit(const Plan& plan, const Site& site);
    /// The plans become short benchmarks.
    void submitTrial(const std::vector<Plan>& plans, const Site& site);
    void resume(const Run& run, const Profile& profile);
    void exportCheckpoint(const Run& run, const Profile& profile, const ExportRequest& request);
    void cancel(const Run& run);
    void measure(const Profile& profile);
    /// Asks every cluster now, and may ask the user to log in.
    void refreshNow() { poll(true); }
    /// Changes the history in the background.
    void write(const std::function<void(History&)>& change);

signals:
    void changed();
    void submitted(const std::string& id);
    /// A run that the window has seen live is over.
    void ended(const meshplan::Run& run);
    void notice(const QString& text, meshplan::Severity severity);
    /// A submission waits for the user's answer; `proceed` is the yes.
    void consentWanted(const QString& question, const std::function<void()>& proceed);

private:
    /// Runs on a login's thread.
    using Sender = std::function<std::vector<Submission>(History&, Cluster&, Unrecorded)>;

    struct Watch {
        Profile profile;
        std::vector<Run> runs;
    };
    struct View {
        std::vector<Run> runs;
        std::map<std::string, Watch> watches; ///< by login
        Site calibrated;
    };
    struct Pace {
        QDeadlineTimer next;
        int round = 0;
        bool busy = false;
        QString trouble;
    };

    void send(const Profile& profile, const Sender& sender, Unrecorded unrecorded = Unrecorded::Refuse);
    void reload();
    void poll(bool asked);
    void polled(const std::string& login, const QString& trouble);

    Logins& m_logins;
    View m_view;
    Profile m_chosen = noProfile();
    std::map<std::string, Pace> m_paces;
    bool m_submitting = false;
    QTimer m_timer;
    LatestJob m_loading{LatestJob::Urgency::Prompt};
    QThreadPool m_writing;
};

} // namespace meshplan::ui
