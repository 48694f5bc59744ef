#include "tests/support/harness.h"
#include "ui/application.h"

#include <QApplication>

int main(int argc, char** argv) {
    meshplan::test::isolate();
    qputenv("QT_QPA_PLATFORM", "offscreen");
    qputenv("DBUS_SESSION_BUS_ADDRESS", "disabled:"); // no notification reaches the user's desktop

    const QApplication application(argc, argv);
    meshplan::ui::setUpApplication();
    return meshplan::test::runSuite(argc, argv);
}
