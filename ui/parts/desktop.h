#pragma once

#include <QString>

namespace meshplan::ui {

/// Shows a notification outside the window, if the desktop has a service for them.
void notifyDesktop(const QString& title, const QString& text);

} // namespace meshplan::ui
