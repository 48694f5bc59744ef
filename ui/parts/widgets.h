#pragma once

#include <QBoxLayout>
#include <QLabel>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QSplitter>

namespace meshplan::ui {

/// A label that wraps and never takes its text for markup.
QLabel* plainLabel(const QString& name = {});
/// A read-only view of code or a log.
QPlainTextEdit* codeView(const QString& name);
void setTextColor(QWidget* widget, const QColor& color);

/// Scrolling a form must not change the value under the pointer.
void ignoreWheel(QWidget* widget);

template <typename Receiver, typename Slot>
QPushButton* button(const QString& name, const QString& text, Receiver* receiver, Slot slot) {
    auto* made = new QPushButton(text);
    made->setObjectName(name);
    made->setAutoDefault(false);
    QObject::connect(made, &QPushButton::clicked, receiver, slot);
    return made;
}

/// Widgets side by side, or one above the other. The one at `stretched` takes the spare room; null is empty space.
QWidget* row(std::initializer_list<QWidget*> widgets, int stretched);
QWidget* column(std::initializer_list<QWidget*> widgets, int stretched);
/// `first` grows with the window; `second` starts at `secondSize`.
QSplitter* splitter(Qt::Orientation orientation, QWidget* first, QWidget* second, int secondSize);
/// Makes `content` all that `owner` shows.
void fillWith(QWidget* owner, QWidget* content, int margin);

/// A question that needs an answer before something is lost or spent. Cancel is the default.
bool confirm(QWidget* parent, const QString& question, const QString& yes);

} // namespace meshplan::ui
