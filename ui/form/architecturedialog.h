#pragma once

#include "ui/document/plandocument.h"

#include <QDialog>

namespace meshplan::ui {

/// Edits the plan's model beside the window, which follows each keystroke.
class ArchitectureDialog : public QDialog {
    Q_OBJECT

public:
    ArchitectureDialog(PlanDocument& document, QWidget* parent);
};

} // namespace meshplan::ui
