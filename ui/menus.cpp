#include "ui/menus.h"

#include "model/advise/examples.h"
#include "ui/cluster/clusterpicker.h"
#include "ui/exports.h"
#include "ui/pages/page.h"
#include "ui/parts/strings.h"
#include "ui/parts/theme.h"
#include "ui/parts/widgets.h"

#include <QApplication>
#include <QClipboard>
#include <QLabel>
#include <QMainWindow>
#include <QMenuBar>
#include <QMessageBox>
#include <QPushButton>
#include <QSettings>
#include <QTabWidget>
#include <QToolBar>

namespace meshplan::ui {
namespace {

/// Tests and the tool bar find the action by `name`.
template <typename Slot>
QAction* addItem(QMenu* menu, const char* name, const QString& text, const QKeySequence& keys, const Slot& slot) {
    QAction* action = menu->addAction(text, keys, menu, slot);
    action->setObjectName(name);
    return action;
}

void addExports(QMenu* menu, QMainWindow& window, const MenuTargets& targets) {
    addItem(menu, "export job", QMenu::tr("Export the &job…"), QKeySequence("Ctrl+E"),
            [&window, targets] { exportJobFolder(&window, targets.document); });
    QAction* picture = addItem(menu, "export picture", QMenu::tr("Export the &picture…"), {},
                               [targets] { exportPicture(targets.currentPage(), targets.document); });
    QAction* table = addItem(menu, "export table", QMenu::tr("Export the &table…"), {},
                             [targets] { exportTable(targets.currentPage(), targets.document); });
    targets.tabs.addActions({picture, table});
    targets.tabs.setContextMenuPolicy(Qt::ActionsContextMenu);
    QObject::connect(&targets.tabs, &QTabWidget::currentChanged, &targets.connections, [picture, table, targets] {
        picture->setEnabled(targets.currentPage().picture() != nullptr);
        table->setEnabled(targets.currentPage().table() != nullptr);
    });
}

void addFileMenu(QMainWindow& window, const MenuTargets& targets) {
    PlanFiles& files = targets.files;
    QMenu* menu = window.menuBar()->addMenu(QMenu::tr("&File"));
    addItem(menu, "open", QMenu::tr("&Open…"), QKeySequence::Open, [&files] { files.askToOpen(); });
    addItem(menu, "paste", QMenu::tr("Open from the &clipboard"), QKeySequence::Paste,
            [&files] { files.openText(QApplication::clipboard()->text()); });
    QMenu* examplesMenu = menu->addMenu(QMenu::tr("Open an e&xample"));
    for (const Example& example : examples())
        addItem(examplesMenu, example.name.c_str(), asCaption(example.title), {},
                [&files, example] { files.start(example.plan()); });
    addItem(menu, "import", QMenu::tr("&Import a Hugging Face model…"), {}, [&files] { files.askToImportModel(); });
    addItem(menu, "save", QMenu::tr("&Save"), QKeySequence::Save, [&files] { files.save(); });
    addItem(menu, "save as", QMenu::tr("Save &as…"), QKeySequence("Ctrl+Shift+S"), [&files] { files.saveAs(); });
    menu->addSeparator();
    addExports(menu, window, targets);
    menu->addSeparator();
    addItem(menu, "quit", QMenu::tr("&Quit"), QKeySequence("Ctrl+Q"), [&window] { window.close(); });
}

void addPlanMenu(QMainWindow& window, const MenuTargets& targets) {
    PlanDocument& document = targets.document;
    QMenu* menu = window.menuBar()->addMenu(QMenu::tr("&Plan"));
    const auto addStep = [menu](QAction* action, const char* name, const QString& text,
                                QKeySequence::StandardKey keys) {
        action->setObjectName(name);
        action->setIconText(text);
        action->setShortcuts(keys);
        menu->addAction(action);
    };
    addStep(document.undoStack().createUndoAction(menu), "undo", QMenu::tr("Undo"), QKeySequence::Undo);
    addStep(document.undoStack().createRedoAction(menu), "redo", QMenu::tr("Redo"), QKeySequence::Redo);
    menu->addSeparator();
    QAction* recommended = addItem(menu, "recommended", QMenu::tr("&Recommended"), QKeySequence("Ctrl+R"),
                                   [&document] { document.recommend(); });
    recommended->setToolTip(QMenu::tr(
        "Fill the plan from the preset for this model, task, GPU and precision, or from a search if there is none."));
    addItem(menu, "find best", QMenu::tr("&Find best"), QKeySequence::Find, targets.findBest);
    addItem(menu, "pin plan", QMenu::tr("&Pin to compare"), QKeySequence("Ctrl+D"), targets.pinPlan);
    addItem(menu, "architecture", QMenu::tr("&Architecture…"), {}, targets.editArchitecture);
}

void addClusterMenu(QMainWindow& window, const MenuTargets& targets) {
    QMenu* menu = window.menuBar()->addMenu(QMenu::tr("&Cluster"));
    addItem(menu, "submit plan", QMenu::tr("&Submit"), QKeySequence("Ctrl+Return"),
            [targets] { targets.submit.click(); });
    QAction* edit =
        addItem(menu, "edit cluster", QMenu::tr("&Edit the profile…"), {}, [targets] { targets.clusters.edit(); });
    edit->setIconText(QMenu::tr("Edit…"));
    addItem(menu, "new cluster", QMenu::tr("&New cluster…"), {}, [targets] { targets.clusters.add(); });
}

void addViewMenu(QMainWindow& window, QTabWidget& tabs) {
    QMenu* menu = window.menuBar()->addMenu(QMenu::tr("&View"));
    for (int tab = 0; tab < tabs.count(); ++tab)
        addItem(menu, "page", tabs.tabText(tab), QKeySequence(QString("Ctrl+%1").arg(tab + 1)),
                [&tabs, tab] { tabs.setCurrentIndex(tab); });
    menu->addSeparator();
    QAction* dark = addItem(menu, "dark", QMenu::tr("&Dark colours"), {}, [](bool isOn) {
        QSettings().setValue("dark", isOn);
        setDarkPalette(isOn);
    });
    dark->setCheckable(true);
    dark->setChecked(QSettings().value("dark").toBool());
}

void addHelpMenu(QMainWindow& window) {
    QMenu* menu = window.menuBar()->addMenu(QMenu::tr("&Help"));
    addItem(menu, "about", QMenu::tr("&About meshplan"), {}, [&window] {
        QMessageBox::about(
            &window, QMenu::tr("About meshplan"),
            QMenu::tr("meshplan %1 plans large-model training jobs and submits them to Slurm.\n\nPoint at any setting "
                      "to see what it does. "
                      "The manual is in docs/, or in /usr/share/doc/meshplan-cli.\n\nLicence: GPL-3.0-or-later.")
                .arg(MESHPLAN_VERSION));
    });
}

void addTools(QMainWindow& window, const MenuTargets& targets) {
    QToolBar* bar = window.addToolBar(QMenu::tr("Tools"));
    bar->setMovable(false);
    bar->toggleViewAction()->setVisible(false);
    const auto addActions = [&](std::initializer_list<const char*> names) {
        for (const char* name : names)
            bar->addAction(window.findChild<QAction*>(name));
    };
    addActions({"open", "save"});
    bar->addSeparator();
    addActions({"undo", "redo"});
    bar->addSeparator();
    addActions({"recommended", "find best", "architecture"});
    auto* label = new QLabel(QMenu::tr("Cluster "));
    label->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
    label->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
    bar->addWidget(label);
    bar->addWidget(&targets.clusters);
    addActions({"edit cluster"});
    QFont bold = targets.submit.font();
    bold.setBold(true);
    targets.submit.setFont(bold);
    targets.submit.setMinimumWidth(110);
    bar->addWidget(&targets.submit);
}

} // namespace

void addMenusAndToolBar(QMainWindow& window, const MenuTargets& targets) {
    addFileMenu(window, targets);
    addPlanMenu(window, targets);
    addClusterMenu(window, targets);
    addViewMenu(window, targets.tabs);
    addHelpMenu(window);
    addTools(window, targets);
}

} // namespace meshplan::ui
