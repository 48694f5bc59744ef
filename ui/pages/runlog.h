#pragma once

#include "model/runs/progress.h"
#include "model/runs/run.h"
#include "ui/cluster/logins.h"

#include <QTimer>

class QCheckBox;
class QComboBox;
class QPlainTextEdit;

namespace meshplan::ui {

class Picture;
class Plot;

/// The end of a run's log as it grows, and plots of its steps against the estimate. However long the log is, only
/// its last few megabytes are ever fetched.
class RunLog : public QWidget {
    Q_OBJECT

public:
    explicit RunLog(Logins& logins);

    [[nodiscard]] Picture* picture() const;
    /// Takes the run as it now is.
    void follow(const Run& run);
    void fetch(bool mayAsk);

private:
    struct Reading;

    void restart();
    void append(const std::string& text, bool afresh);
    void showSteps(const std::vector<LoggedStep>& steps);

    Logins& m_logins;
    QComboBox* m_job;
    QCheckBox* m_fromStart;
    QPlainTextEdit* m_text;
    Plot* m_plot;
    Run m_run;
    std::shared_ptr<Reading> m_reading; ///< of the log in view
    bool m_pinnedJob = false;           ///< the user chose the job, so it does not follow the chain
    bool m_following = true;            ///< the view stays at the log's end
    QTimer m_timer;
};

} // namespace meshplan::ui
