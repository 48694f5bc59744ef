#pragma once

#include "ui/document/plandocument.h"

#include <QDialog>

namespace meshplan::ui {

class FieldForm;

/// Edits the plan's model beside the window, which follows each keystroke.
class ArchitectureDialog : public QDialog {
    Q_OBJECT

public:
    ArchitectureDialog(PlanDocument& document, QWidget* parent);

    void reveal(std::string_view key);

private:
    FieldForm* m_form;
};

} // namespace meshplan::ui
