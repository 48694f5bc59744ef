#include "ui/parts/banner.h"

#include "ui/parts/theme.h"
#include "ui/parts/widgets.h"

#include <QPainter>
#include <QToolButton>

namespace meshplan::ui {

Banner::Banner() : m_icon(new QLabel), m_text(plainLabel("notice")) {
    auto* close = new QToolButton;
    close->setText("×");
    close->setAccessibleName(tr("Close the message"));
    close->setAutoRaise(true);
    connect(close, &QToolButton::clicked, this, &QWidget::hide);
    m_text->setTextInteractionFlags(Qt::TextSelectableByMouse);
    m_text->setMaximumHeight(9 * fontMetrics().lineSpacing());
    fillWith(this, row({m_icon, m_text, close}, 1), 5);
    hide();
}

void Banner::tell(const QString& text, Severity severity) {
    m_severity = severity;
    m_icon->setPixmap(severityIcon(severity).pixmap({16, 16}, devicePixelRatio()));
    m_text->setText(text.left(1).toUpper() + text.mid(1));
    setVisible(!text.isEmpty());
    update();
}

void Banner::paintEvent(QPaintEvent* /*event*/) {
    QPainter(this).fillRect(rect(), faded(severityColor(m_severity), 0.15));
}

} // namespace meshplan::ui
