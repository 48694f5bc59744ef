#include "ui/parts/desktop.h"

#include <QDBusConnection>
#include <QDBusMessage>

namespace meshplan::ui {

void notifyDesktop(const QString& title, const QString& text) {
    const QString service = "org.freedesktop.Notifications";
    QDBusMessage call = QDBusMessage::createMethodCall(service, "/org/freedesktop/Notifications", service, "Notify");
    constexpr uint replacesNone = 0;
    constexpr int usualTimeout = -1;
    call.setArguments({"meshplan", replacesNone, "org.meshplan.meshplan", title, text.toHtmlEscaped(), QStringList(),
                       QVariantMap(), usualTimeout});
    QDBusConnection::sessionBus().send(call);
}

} // namespace meshplan::ui
