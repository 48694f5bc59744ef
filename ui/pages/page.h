#pragma once

#include "ui/document/plandocument.h"

#include <QWidget>

class QStackedLayout;
class QLabel;

namespace meshplan::ui {

class Picture;
class TableView;

/// One tab of the window. It follows the document only while it is in sight.
class Page : public QWidget {
    Q_OBJECT

public:
    /// What the File menu exports; null if the page has none.
    [[nodiscard]] virtual Picture* picture() const { return nullptr; }
    [[nodiscard]] virtual TableView* table() const { return nullptr; }

protected:
    explicit Page(PlanDocument& document);

    /// Shows the document. Returns why it cannot, which then stands in the page's place, or nothing.
    virtual QString showPlan() = 0;
    void setContent(QWidget* content);
    void refresh();
    [[nodiscard]] static QString noLayout();

    void showEvent(QShowEvent* event) override;
    void changeEvent(QEvent* event) override;

    PlanDocument& m_document;

private:
    QStackedLayout* m_layout;
    QLabel* m_excuse;
    bool m_stale = true;
};

} // namespace meshplan::ui
