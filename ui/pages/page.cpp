#include "ui/pages/page.h"

#include "ui/parts/widgets.h"

#include <QEvent>
#include <QStackedLayout>

namespace meshplan::ui {

Page::Page(PlanDocument& document)
    : m_document(document), m_layout(new QStackedLayout(this)), m_excuse(plainLabel("excuse")) {
    setContentsMargins(4, 4, 4, 4);
    m_excuse->setAlignment(Qt::AlignCenter);
    m_excuse->setForegroundRole(QPalette::PlaceholderText);
    m_layout->addWidget(m_excuse);
    connect(&document, &PlanDocument::changed, this, &Page::refresh);
}

void Page::setContent(QWidget* content) {
    m_layout->addWidget(content);
}

void Page::refresh() {
    m_stale = !isVisible();
    if (m_stale)
        return;
    m_excuse->setText(showPlan());
    m_layout->setCurrentIndex(m_excuse->text().isEmpty() ? 1 : 0);
}

QString Page::noLayout() {
    return tr("These sizes define no layout. The list below says why, and how to fix it.");
}

void Page::showEvent(QShowEvent* /*event*/) {
    if (m_stale)
        refresh();
}

void Page::changeEvent(QEvent* event) {
    if (event->type() == QEvent::PaletteChange)
        refresh();
}

} // namespace meshplan::ui
