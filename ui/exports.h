#pragma once

#include "ui/pages/page.h"

namespace meshplan::ui {

// Each asks where to write, and reports through the document's notices.
void exportJobFolder(QWidget* window, PlanDocument& document);
void exportPicture(Page& page, PlanDocument& document);
void exportTable(Page& page, PlanDocument& document);

} // namespace meshplan::ui
