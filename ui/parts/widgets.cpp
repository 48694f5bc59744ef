#include "ui/parts/widgets.h"

#include <QEvent>
#include <QFontDatabase>
#include <QMessageBox>

namespace meshplan::ui {

namespace {

class WheelFilter : public QObject {
public:
    using QObject::QObject;

    bool eventFilter(QObject* /*watched*/, QEvent* event) override {
        if (event->type() == QEvent::Wheel)
            event->ignore();
        return event->type() == QEvent::Wheel;
    }
};

QWidget* box(QBoxLayout::Direction direction, std::initializer_list<QWidget*> widgets, int stretched) {
    auto* owner = new QWidget;
    auto* layout = new QBoxLayout(direction, owner);
    layout->setContentsMargins({});
    for (QWidget* widget : widgets) {
        if (widget != nullptr)
            layout->addWidget(widget);
        else
            layout->addStretch();
    }
    layout->setStretch(stretched, 1);
    return owner;
}

} // namespace

QLabel* plainLabel(const QString& name) {
    auto* label = new QLabel;
    label->setObjectName(name);
    label->setTextFormat(Qt::PlainText);
    label->setWordWrap(true);
    label->setMinimumWidth(1); // a long path must not widen the window
    return label;
}

QPlainTextEdit* codeView(const QString& name) {
    auto* view = new QPlainTextEdit;
    view->setObjectName(name);
    view->setAccessibleName(name);
    view->setTextInteractionFlags(Qt::TextSelectableByMouse | Qt::TextSelectableByKeyboard);
    view->setUndoRedoEnabled(false);
    view->setAcceptDrops(false);
    view->setLineWrapMode(QPlainTextEdit::NoWrap);
    view->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
    return view;
}

void setTextColor(QWidget* widget, const QColor& color) {
    if (widget->palette().color(widget->foregroundRole()) == color)
        return;
    QPalette palette;
    palette.setColor(widget->foregroundRole(), color);
    widget->setPalette(palette);
}

void ignoreWheel(QWidget* widget) {
    widget->setFocusPolicy(Qt::StrongFocus);
    widget->installEventFilter(new WheelFilter(widget));
}

QWidget* row(std::initializer_list<QWidget*> widgets, int stretched) {
    return box(QBoxLayout::LeftToRight, widgets, stretched);
}

QWidget* column(std::initializer_list<QWidget*> widgets, int stretched) {
    return box(QBoxLayout::TopToBottom, widgets, stretched);
}

QSplitter* splitter(Qt::Orientation orientation, QWidget* first, QWidget* second, int secondSize) {
    auto* made = new QSplitter(orientation);
    made->addWidget(first);
    made->addWidget(second);
    made->setChildrenCollapsible(false);
    made->setStretchFactor(0, 1);
    made->setSizes({1, secondSize});
    return made;
}

void fillWith(QWidget* owner, QWidget* content, int margin) {
    auto* layout = new QVBoxLayout(owner);
    layout->setContentsMargins(margin, margin, margin, margin);
    layout->addWidget(content);
}

bool confirm(QWidget* parent, const QString& question, const QString& yes) {
    QMessageBox dialog(QMessageBox::Question, "meshplan", question, QMessageBox::Cancel, parent);
    dialog.setTextFormat(Qt::PlainText);
    const QAbstractButton* accept = dialog.addButton(yes, QMessageBox::AcceptRole);
    dialog.setDefaultButton(QMessageBox::Cancel);
    dialog.exec();
    return dialog.clickedButton() == accept;
}

} // namespace meshplan::ui
