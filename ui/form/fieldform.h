#pragma once

#include "model/base/table.h"
#include "model/plan/findings.h"
#include "ui/form/fieldeditor.h"

#include <QScrollArea>

#include <deque>

class QLabel;
class QToolButton;

namespace meshplan::ui {

/// A form for any field table, in groups that fold. A group gets its widgets when it is first opened.
class FieldForm : public QScrollArea {
    Q_OBJECT

public:
    /// How a field is to be shown.
    struct Look {
        bool applies = true;
        std::optional<Severity> problem;
        std::string differsFrom; ///< what it is compared with, if it differs: "The preset has 4."
        bool operator==(const Look&) const = default;
    };

    struct Binding {
        const FieldList& table;
        std::function<const void*()> owner;
        std::function<void(const Field&, const Json&)> set; ///< throws an InputError for a bad value
        int openGroups = 1;
    };

    explicit FieldForm(Binding binding);

    /// Shows the owner's values. Text that was typed and refused stays, unless the value has changed.
    void refresh();
    /// Opens the field's group and puts the focus on it.
    void reveal(std::string_view key);
    /// What is wrong with text that was typed and refused; empty if there is none.
    [[nodiscard]] QString refusal() const;

signals:
    void editFinished();
    /// What has just been typed is no value, so the keystrokes before it were only its beginning.
    void editRefused(std::string_view key);
    void refusalChanged();

protected:
    [[nodiscard]] virtual Look lookOf(const Field& field) const;
    virtual FieldEditor* makeEditor(const Field& field);
    /// A widget to show under the field, if any.
    virtual QWidget* makeNote(const Field& /*field*/) { return nullptr; }
    /// Whether two such fields share a line.
    [[nodiscard]] virtual bool isNarrow(const Field& /*field*/) const { return false; }
    void changeEvent(QEvent* event) override;

private:
    struct Line {
        const Field* field = nullptr;
        FieldEditor* editor = nullptr;
        QLabel* label = nullptr;
        QLabel* refusal = nullptr;
        std::optional<Look> look;
        Json value;
    };
    struct Section {
        std::string_view name;
        QToolButton* heading = nullptr;
        QWidget* body = nullptr;
        std::vector<Line> lines;
    };

    void showSection(Section& section);
    void build(Section& section);
    void take(Line& line, const Json& raw);
    void setRefusal(Line& line, const QString& message);
    void showLine(Line& line, const Look& look);
    void orderTabs();

    Binding m_binding;
    std::deque<Section> m_sections;
};

} // namespace meshplan::ui
