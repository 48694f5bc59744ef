#pragma once

#include "ui/document/planfiles.h"

#include <functional>

class QMainWindow;
class QPushButton;
class QTabWidget;

namespace meshplan::ui {

class ClusterPicker;
class Page;

/// What the menus act on. It has to live as long as the window.
struct MenuTargets {
    PlanDocument& document;
    PlanFiles& files;
    ClusterPicker& clusters;
    QTabWidget& tabs;
    QPushButton& submit;
    QObject& connections; ///< goes before the window's widgets
    std::function<Page&()> currentPage;
    std::function<void()> findBest;
    std::function<void()> pinPlan;
    std::function<void()> editArchitecture;
};

void addMenusAndToolBar(QMainWindow& window, const MenuTargets& targets);

} // namespace meshplan::ui
