#pragma once

#include "ui/cluster/runstore.h"

#include <QWidget>

class QLabel;
class QPushButton;

namespace meshplan::ui {

/// Where a run's files are, and what can be made of its checkpoints.
class RunResults : public QWidget {
    Q_OBJECT

public:
    explicit RunResults(RunStore& store);

    /// Null shows nothing.
    void showRun(const Run* run);

signals:
    void fineTuningWanted();

private:
    void askWhatToExport();

    RunStore& m_store;
    QLabel* m_places;
    QPushButton* m_export;
    QPushButton* m_fineTune;
    Run m_run;
};

} // namespace meshplan::ui
