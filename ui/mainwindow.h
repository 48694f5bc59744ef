#pragma once

#include "ui/cluster/runstore.h"
#include "ui/document/planfiles.h"

#include <QMainWindow>

class QPushButton;
class QTabWidget;

namespace meshplan::ui {

class ArchitectureDialog;
class Banner;
class ClusterPicker;
class IssueList;
class Page;
class PlanForm;

/// Assembles the form, the verdict, the pages and the issues around one document.
class MainWindow : public QMainWindow {
    Q_OBJECT

public:
    struct Start {
        Path plan;           ///< empty opens unsaved work from a crash, or else a preset
        std::string cluster; ///< a name or a file; empty is the one chosen last
        QString notice;
    };

    explicit MainWindow(const Start& start = {});

    [[nodiscard]] PlanDocument& document() { return m_document; }

protected:
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    enum Tab : std::uint8_t { Memory, Layout, Pipeline, Search, Compare, Job, Runs };

    /// Pages are made when they are first wanted, so that the window opens quickly.
    Page& page(int tab);
    Page& showPage(Tab tab);
    Page* makePage(Tab tab);

    void connectParts();
    ArchitectureDialog& showArchitecture();
    void takeFix(const Fix& fix);
    void showIssues();
    void showTitle();
    void showSubmit();
    void takeSite(bool always);
    void submit(const std::vector<Plan>& plans, bool trial);

    PlanDocument m_document;
    PlanFiles m_files;
    Logins m_logins;
    RunStore m_runs;
    PlanForm* m_form;
    ClusterPicker* m_clusters;
    Banner* m_banner;
    QTabWidget* m_tabs;
    IssueList* m_issues;
    QPushButton* m_submit;
    // These go first: the widgets refer to the members above, and signal while they are destroyed.
    std::unique_ptr<QWidget> m_center;
    QObject m_connections;
};

} // namespace meshplan::ui
