#include "ui/form/fieldeditor.h"

#include "model/base/yaml.h"
#include "ui/parts/strings.h"
#include "ui/parts/theme.h"
#include "ui/parts/widgets.h"

#include <QCheckBox>
#include <QComboBox>
#include <QKeyEvent>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QScopedValueRollback>

#include <fmt/ranges.h>

#include <set>

namespace meshplan::ui {

namespace {

/// A line of text with a list of suggestions that is made when it is opened.
class SuggestingBox : public QComboBox {
public:
    std::function<void()> fill;

    void showPopup() override {
        const QSignalBlocker quiet(this);
        const QString typed = currentText();
        clear();
        fill();
        setCurrentIndex(findText(typed));
        setEditText(typed);
        QComboBox::showPopup();
    }
};

QString shownAs(const Json& value) {
    if (value.is_number_float())
        return qformat("{:.15g}", value.get<double>());
    if (value.is_boolean())
        return value == true ? "on" : "off";
    return qs(plainText(value));
}

QString linesOf(const Json& value) {
    if (value.is_object())
        return value.empty() ? QString() : qs(trimmed(toYamlText(value)));
    return value.is_array() ? qformat("{}", fmt::join(value.get<Strings>(), "\n")) : shownAs(value);
}

} // namespace

FieldEditor::FieldEditor(const Field& field, QObject* parent, SizeChoices sizes, QComboBox* menu)
    : QObject(parent), m_field(field) {
    if (field.kind == Kind::Flag && field.absent.empty()) {
        m_widget = m_check = new QCheckBox;
        connect(m_check, &QCheckBox::clicked, this, [this](bool on) {
            report(on);
            emit finished();
        });
    } else if (menu != nullptr || field.kind == Kind::Flag || field.kind == Kind::Choice) {
        makeMenu(menu);
    } else if (field.kind == Kind::Map || field.kind == Kind::Attributes ||
               (field.kind == Kind::List && (field.separators.empty() || field.separators.contains('\n')))) {
        makeLines();
    } else {
        makeLine(std::move(sizes));
    }
    if (auto* box = qobject_cast<QComboBox*>(m_widget)) {
        box->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
        box->setMinimumContentsLength(2);
        box->setMaxVisibleItems(20);
        ignoreWheel(box);
    }
    m_widget->setObjectName(qs(field.key));
    m_widget->setAccessibleName(qs(field.label));
    m_widget->setAccessibleDescription(qs(field.help));

    m_widget->setMinimumWidth(40);
    m_widget->installEventFilter(this);
}

void FieldEditor::makeMenu(QComboBox* menu) {
    m_widget = m_menu = menu != nullptr ? menu : new QComboBox;
    if (menu == nullptr) {
        if (!m_field.absent.empty())
            m_menu->addItem("auto", "");
        const std::vector<std::string_view> flagChoices{"on", "off"};
        const auto& choices = m_field.kind == Kind::Flag ? flagChoices : m_field.choices;
        for (const std::string_view choice : choices)
            m_menu->addItem(qs(choice), qs(choice));
    }
    connect(m_menu, &QComboBox::activated, this, [this](int index) {
        if (m_menu->itemData(index).isValid())
            report(m_menu->itemData(index).toString().toStdString());
        emit finished();
    });
}

void FieldEditor::suggestIn(QComboBox& box) const {
    const bool adds = m_field.kind == Kind::List && !m_line->text().trimmed().isEmpty();
    for (const std::string_view choice : m_field.choices)
        box.addItem(qs(choice), adds ? m_line->text() + ", " + qs(choice) : qs(choice));
    for (const SizeChoice& size : sizes()) {
        box.addItem(size.works ? fineIcon() : QIcon(), QString::number(size.value), size.value);
        if (!size.works)
            box.setItemData(box.count() - 1, quietColor(), Qt::ForegroundRole);
    }
}

std::vector<SizeChoice> FieldEditor::sizes() const {
    return m_sizes ? m_sizes() : std::vector<SizeChoice>();
}

void FieldEditor::makeLine(SizeChoices sizes) {
    m_sizes = std::move(sizes);
    if (!m_sizes && m_field.choices.empty()) {
        m_widget = m_line = new QLineEdit;
    } else {
        auto* box = new SuggestingBox;
        box->setEditable(true);
        box->setCompleter(nullptr);
        box->setInsertPolicy(QComboBox::NoInsert);
        box->fill = [this, box] { suggestIn(*box); };
        connect(box, &QComboBox::activated, this, [this, box](int index) {
            const QString chosen = box->itemData(index).toString();
            box->clear(); // so that the line shows no mark, and Enter chooses nothing
            m_line->setText(chosen);
            report(chosen.toStdString());
            emit finished();
        });
        m_widget = box;
        m_line = box->lineEdit();
    }
    m_line->setMaxLength(int(LayoutString::maxLength));
    connect(m_line, &QLineEdit::textEdited, this,
            [this](const QString& text) { report(text.trimmed().toStdString()); });
}

void FieldEditor::makeLines() {
    m_widget = m_lines = new QPlainTextEdit;
    m_lines->setTabChangesFocus(true);
    m_lines->setFixedHeight(3 * m_lines->fontMetrics().lineSpacing() + 12);
    connect(m_lines, &QPlainTextEdit::textChanged, this, [this] {
        const std::string text = m_lines->toPlainText().toStdString();
        Strings items = split(text, '\n'); // Python lines need their indentation
        std::erase_if(items, [](const std::string& item) { return trimmed(item).empty(); });
        report(m_field.kind != Kind::List || !m_field.separators.empty() ? Json(text) : Json(items));
    });
}

void FieldEditor::report(const Json& raw) {
    const QScopedValueRollback reporting(m_reporting, true);
    emit edited(raw);
}

void FieldEditor::setValue(const Json& value, const Json& inForce) {
    if (m_shown == value && m_inForce == inForce)
        return;
    const bool rewrite = m_shown != value && !m_reporting; // text stays as the user is typing it
    m_shown = value;
    m_inForce = inForce;
    const QString hint = inForce.is_null() ? qs(m_field.absent) : shownAs(inForce);
    if (m_check != nullptr) {
        m_check->setChecked(value == true);
    } else if (m_menu != nullptr) {
        m_menu->setCurrentIndex(m_menu->findData(shownAs(value)));
        if (!m_field.absent.empty())
            m_menu->setItemText(0, value.is_null() && !inForce.is_null() ? "auto (" + hint + ")" : "auto");
    } else if (m_line != nullptr) {
        m_line->setPlaceholderText(hint);
        if (rewrite) {
            m_line->setText(shownAs(value));
            m_line->setCursorPosition(m_line->hasFocus() ? m_line->maxLength() : 0);
        }
    } else {
        const QSignalBlocker quiet(m_lines);
        m_lines->setPlaceholderText(hint);
        if (rewrite)
            m_lines->setPlainText(linesOf(value));
    }
}

/// To the next size in the list; other numbers go by one.
void FieldEditor::step(int by) {
    const long long current = m_inForce.is_number() ? m_inForce.get<long long>() : 0;
    std::set<long long> stops;
    for (const SizeChoice& size : sizes())
        if ((size.value - current) * by > 0)
            stops.insert(size.value);
    if (!m_sizes)
        stops.insert(std::llround(std::clamp(double(current + by), m_field.low, m_field.high)));
    if (stops.empty())
        return;
    m_line->setText(QString::number(by > 0 ? *stops.begin() : *stops.rbegin()));
    report(m_line->text().toStdString());
}

bool FieldEditor::eventFilter(QObject* /*watched*/, QEvent* event) {
    const auto* key = dynamic_cast<QKeyEvent*>(event);
    if (event->type() == QEvent::FocusOut)
        emit finished();
    if (key == nullptr)
        return false;
    if (event->type() == QEvent::ShortcutOverride) // Undo is the window's, not the line's own
        return !m_widget->window()->isModal() && (key->matches(QKeySequence::Undo) || key->matches(QKeySequence::Redo));
    const bool arrow = key->key() == Qt::Key_Up || key->key() == Qt::Key_Down;
    if (event->type() != QEvent::KeyPress || !arrow || key->modifiers().testFlag(Qt::AltModifier) ||
        m_field.kind != Kind::Integer)
        return false;
    step(key->key() == Qt::Key_Up ? 1 : -1);
    return true;
}

} // namespace meshplan::ui
