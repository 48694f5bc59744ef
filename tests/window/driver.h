#pragma once

#include "tests/support/harness.h"
#include "ui/mainwindow.h"
#include "ui/parts/tableview.h"

#include <QApplication>
#include <QComboBox>
#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QTabWidget>
#include <QtTest/qtest_widgets.h>

namespace meshplan::test {

/// The real window, worked with keys and clicks. Widgets are found by their object names.
class Driver {
public:
    explicit Driver(const ui::MainWindow::Start& start = {}) : window(start) {
        window.show();
        std::ignore = QTest::qWaitForWindowActive(&window);
    }

    ui::MainWindow window;

    [[nodiscard]] const Plan& plan() { return window.document().plan(); }

    template <typename Widget = QWidget>
    Widget& find(const QString& name) {
        QCoreApplication::processEvents();
        for (Widget* widget : window.findChildren<Widget*>(name))
            if (widget->isVisible())
                return *widget;
        throw std::runtime_error("nothing in sight is named " + name.toStdString());
    }

    std::string text(const QString& name) { return find<QLabel>(name).text().toStdString(); }
    Rows table(const QString& name) { return find<ui::TableView>(name).csvRows(); }
    void click(const QString& name) { QTest::mouseClick(&find(name), Qt::LeftButton, {}, {8, 8}); }
    void act(const QString& name) { window.findChild<QAction*>(name)->trigger(); }

    /// Replaces a field's text, key by key.
    void type(const QString& name, const QString& text) {
        QWidget& field = find(name);
        field.setFocus();
        QTest::keyClick(&field, Qt::Key_A, Qt::ControlModifier);
        if (text.isEmpty())
            QTest::keyClick(&field, Qt::Key_Delete);
        else
            QTest::keyClicks(&field, text);
    }

    void choose(const QString& name, const QString& text) {
        auto& box = find<QComboBox>(name);
        box.showPopup();
        box.view()->setCurrentIndex(box.model()->index(box.findText(text, Qt::MatchContains), 0));
        QTest::keyClick(box.view(), Qt::Key_Return);
    }

    void showPage(const QString& name) {
        QTabBar& bar = *find<QTabWidget>("pages").tabBar();
        for (int tab = 0; tab < bar.count(); ++tab)
            if (bar.tabText(tab) == name)
                QTest::mouseClick(&bar, Qt::LeftButton, {}, bar.tabRect(tab).center());
    }

    /// The visible button whose text has `part`, once there is one.
    static void press(QWidget& within, const QString& part) {
        const bool found = QTest::qWaitFor(
            [&] {
                const auto buttons = within.findChildren<QPushButton*>();
                const auto button = std::ranges::find_if(buttons, [&](QPushButton* each) {
                    return each->isVisible() && each->isEnabled() && each->text().remove('&').contains(part);
                });
                if (button != buttons.end())
                    QTest::mouseClick(*button, Qt::LeftButton);
                return button != buttons.end();
            },
            30'000);
        if (!found)
            throw std::runtime_error("no button says " + part.toStdString());
    }

    /// Hands the next modal dialog to `reply`.
    void onDialog(const std::function<void(QWidget&)>& reply) {
        auto* timer = new QTimer(&window);
        QObject::connect(timer, &QTimer::timeout, &window, [timer, reply, before = QApplication::activeModalWidget()] {
            if (QWidget* dialog = QApplication::activeModalWidget(); dialog != nullptr && dialog != before) {
                timer->stop();
                reply(*dialog);
            }
        });
        timer->start(10);
    }
    void answer(const QString& button) {
        onDialog([button](QWidget& dialog) { press(dialog, button); });
    }
    void answerFile(const Path& path) {
        onDialog([path](QWidget& dialog) {
            dialog.findChild<QLineEdit*>("fileNameEdit")->setText(QString::fromStdString(path.string()));
            dynamic_cast<QDialog&>(dialog).accept();
        });
    }
};

} // namespace meshplan::test
