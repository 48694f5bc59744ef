#pragma once

#include "model/plan/findings.h"

#include <QFrame>

class QLabel;

namespace meshplan::ui {

/// News that does not interrupt. It stays until the user closes it or newer news comes.
class Banner : public QFrame {
    Q_OBJECT

public:
    Banner();

    /// Empty text hides it.
    void tell(const QString& text, meshplan::Severity severity = Severity::Note);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    QLabel* m_icon;
    QLabel* m_text;
    Severity m_severity = Severity::Note;
};

} // namespace meshplan::ui
