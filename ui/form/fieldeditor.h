#pragma once

#include "model/advise/alternatives.h"
#include "model/base/field.h"

#include <QWidget>

class QCheckBox;
class QComboBox;
class QLineEdit;
class QPlainTextEdit;

namespace meshplan::ui {

/// The widget for one field, whose object name is the field's key. It reports each keystroke.
class FieldEditor : public QObject {
    Q_OBJECT

public:
    using SizeChoices = std::function<std::vector<SizeChoice>()>;

    /// With `sizes`, a number gets a list that marks the values that work. `menu` replaces the field's own choices.
    FieldEditor(const Field& field, QObject* parent, SizeChoices sizes = {}, QComboBox* menu = nullptr);

    [[nodiscard]] QWidget* widget() const { return m_widget; }
    /// `inForce` is what an absent value stands for.
    void setValue(const Json& value, const Json& inForce);
    bool eventFilter(QObject* watched, QEvent* event) override;

signals:
    void edited(const meshplan::Json& raw);
    void finished();

private:
    void makeMenu(QComboBox* menu);
    void makeLine(SizeChoices sizes);
    void makeLines();
    void suggestIn(QComboBox& box) const;
    [[nodiscard]] std::vector<SizeChoice> sizes() const;
    void report(const Json& raw);
    void step(int by);

    const Field& m_field;
    QWidget* m_widget = nullptr;
    // One of these four holds the value.
    QCheckBox* m_check = nullptr;
    QComboBox* m_menu = nullptr;
    QLineEdit* m_line = nullptr;
    QPlainTextEdit* m_lines = nullptr;
    SizeChoices m_sizes;
    std::optional<Json> m_shown;
    Json m_inForce;
    bool m_reporting = false;
};

} // namespace meshplan::ui
