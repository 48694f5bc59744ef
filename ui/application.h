#pragma once

namespace meshplan::ui {

/// Gives the QApplication its name, icon, style and colours.
void setUpApplication();

} // namespace meshplan::ui
