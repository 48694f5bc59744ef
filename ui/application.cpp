#include "ui/application.h"

#include "ui/parts/theme.h"

#include <QApplication>
#include <QSettings>

#include <csignal>

namespace meshplan::ui {

void setUpApplication() {
    std::signal(SIGPIPE, SIG_IGN); // a dropped link is an error to report
    QApplication::setOrganizationName("meshplan");
    QApplication::setApplicationName("meshplan");
    QApplication::setApplicationVersion(MESHPLAN_VERSION);
    QApplication::setDesktopFileName("org.meshplan.meshplan");
    QApplication::setWindowIcon(QIcon(":/icons/meshplan.svg"));
    QApplication::setStyle("Fusion");
    if (QSettings().value("dark").toBool())
        setDarkPalette(true);
}

} // namespace meshplan::ui
