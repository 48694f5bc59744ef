// The main window's menus and tool bar.
#include "ui/mainwindow.h"

#include "model/advise/examples.h"
#include "ui/cluster/clusterpicker.h"
#include "ui/exports.h"
#include "ui/form/architecturedialog.h"
#include "ui/pages/comparepage.h"
#include "ui/pages/searchpage.h"
#include "ui/parts/strings.h"
#include "ui/parts/theme.h"
#include "ui/parts/widgets.h"

#include <QMenuBar>
#include <QMessageBox>
#include <QSettings>
#include <QShortcut>
#include <QTabWidget>
#include <QToolBar>

namespace meshplan::ui {

ArchitectureDialog& MainWindow::showArchitecture() {
    auto* dialog = findChild<ArchitectureDialog*>();
    dialog = dialog != nullptr ? dialog : new ArchitectureDialog(m_document, this);
    dialog->show();
    return *dialog;
}

void MainWindow::makeMenus() {
    QMenu* menu = nullptr;
    const auto add = [&](const char* name, const QString& text, const QKeySequence& keys, auto slot) {
        QAction* action = menu->addAction(text, keys, this, slot);
        action->setObjectName(name);
        return action;
    };

    menu = menuBar()->addMenu(tr("&File"));
    add("open", tr("&Open…"), QKeySequence::Open, [this] { m_files.askToOpen(); });
    QMenu* examplesMenu = menu->addMenu(tr("Open an e&xample"));
    for (const Example& example : examples())
        examplesMenu->addAction(asCaption(example.title), this, [this, example] { m_files.start(example.plan()); })
            ->setObjectName(qs(example.name));
    add("import", tr("&Import a Hugging Face model…"), {}, [this] { m_files.askToImportModel(); });
    add("save", tr("&Save"), QKeySequence::Save, [this] { m_files.save(); });
    add("save as", tr("Save &as…"), QKeySequence("Ctrl+Shift+S"), [this] { m_files.saveAs(); });
    menu->addSeparator();
    add("export job", tr("Export the &job…"), QKeySequence("Ctrl+E"), [this] { exportJobFolder(this, m_document); });
    QAction* picture = add("export picture", tr("Export the &picture…"), {},
                           [this] { exportPicture(page(m_tabs->currentIndex()), m_document); });
    QAction* table = add("export table", tr("Export the &table…"), {},
                         [this] { exportTable(page(m_tabs->currentIndex()), m_document); });
    m_tabs->addActions({picture, table});
    m_tabs->setContextMenuPolicy(Qt::ActionsContextMenu);
    connect(m_tabs, &QTabWidget::currentChanged, this, [=, this](int tab) {
        picture->setEnabled(page(tab).picture() != nullptr);
        table->setEnabled(page(tab).table() != nullptr);
    });
    menu->addSeparator();
    add("quit", tr("&Quit"), QKeySequence("Ctrl+Q"), &QWidget::close);

    menu = menuBar()->addMenu(tr("&Plan"));
    for (const bool undo : {true, false}) {
        QAction* action =
            undo ? m_document.undoStack().createUndoAction(this) : m_document.undoStack().createRedoAction(this);
        action->setObjectName(undo ? "undo" : "redo");
        action->setIconText(undo ? tr("Undo") : tr("Redo"));
        action->setShortcuts(undo ? QKeySequence::Undo : QKeySequence::Redo);
        menu->addAction(action);
    }
    menu->addSeparator();
    add("recommended", tr("&Recommended"), QKeySequence("Ctrl+R"), [this] { m_document.recommend(); })
        ->setToolTip(tr("Fill the plan from the preset for this model, task, GPU and precision, or from a search if "
                        "there is none."));
    add("find best", tr("&Find best"), QKeySequence::Find, [this] {
        m_tabs->setCurrentIndex(Search);
        dynamic_cast<SearchPage&>(page(Search)).findBest();
    });
    add("pin plan", tr("&Pin to compare"), QKeySequence("Ctrl+D"), [this] {
        dynamic_cast<ComparePage&>(page(Compare)).pin(m_document.plan());
        m_tabs->setCurrentIndex(Compare);
    });
    add("architecture", tr("&Architecture…"), {}, [this] { showArchitecture(); });

    menu = menuBar()->addMenu(tr("&Cluster"));
    add("submit plan", tr("&Submit"), QKeySequence("Ctrl+Return"), [this] { m_submit->click(); });
    add("edit cluster", tr("&Edit the profile…"), {}, [this] { m_clusters->edit(); })->setIconText(tr("Edit…"));
    add("new cluster", tr("&New cluster…"), {}, [this] { m_clusters->add(); });

    menu = menuBar()->addMenu(tr("&View"));
    for (int tab = 0; tab < m_tabs->count(); ++tab)
        add("page", m_tabs->tabText(tab), QKeySequence(QString("Ctrl+%1").arg(tab + 1)),
            [this, tab] { m_tabs->setCurrentIndex(tab); });
    menu->addSeparator();
    QAction* dark = add("dark", tr("&Dark colours"), {}, [](bool on) {
        QSettings().setValue("dark", on);
        setDarkPalette(on);
    });
    dark->setCheckable(true);
    dark->setChecked(QSettings().value("dark").toBool());

    menu = menuBar()->addMenu(tr("&Help"));
    add("about", tr("&About meshplan"), {}, [this] {
        QMessageBox::about(
            this, tr("About meshplan"),
            tr("meshplan %1 plans large-model training jobs and submits them to Slurm.\n\nPoint at any setting to see "
               "what it does. "
               "The manual is in docs/, or in /usr/share/doc/meshplan-cli.\n\nLicence: GPL-3.0-or-later.")
                .arg(MESHPLAN_VERSION));
    });
}

void MainWindow::makeToolBar() {
    QToolBar* bar = addToolBar(tr("Tools"));
    bar->setMovable(false);
    bar->toggleViewAction()->setVisible(false);
    for (const QString name : {"open", "save", "", "undo", "redo", "", "recommended", "find best", "architecture"})
        name.isEmpty() ? void(bar->addSeparator()) : bar->addAction(findChild<QAction*>(name));
    auto* label = new QLabel(tr("Cluster "));
    label->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
    label->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
    bar->addWidget(label);
    bar->addWidget(m_clusters);
    bar->addAction(findChild<QAction*>("edit cluster"));
    QFont bold = m_submit->font();
    bold.setBold(true);
    m_submit->setFont(bold);
    m_submit->setMinimumWidth(110);
    bar->addWidget(m_submit);
}

} // namespace meshplan::ui
