#include "ui/form/fieldform.h"

#include "model/base/errors.h"
#include "ui/parts/strings.h"
#include "ui/parts/theme.h"
#include "ui/parts/widgets.h"

#include <QCoreApplication>
#include <QEvent>
#include <QToolButton>

namespace meshplan::ui {

FieldForm::FieldForm(Binding binding) : m_binding(std::move(binding)) {
    auto* content = new QWidget;
    auto* layout = new QVBoxLayout(content);
    layout->setContentsMargins(4, 2, 6, 4);
    layout->setSpacing(0);
    QFont bold = font();
    bold.setBold(true);
    for (const Field& field : m_binding.table.fields()) {
        if (m_sections.empty() || m_sections.back().name != field.group) {
            Section& section = m_sections.emplace_back(field.group, new QToolButton, new QWidget);
            section.heading->setObjectName(qs(field.group));
            section.heading->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
            section.heading->setAutoRaise(true);
            section.heading->setFont(bold);
            section.heading->setIconSize({10, 10});
            section.heading->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
            layout->addWidget(section.heading);
            layout->addWidget(section.body);
            section.body->setHidden(std::ssize(m_sections) > m_binding.openGroups);
            connect(section.heading, &QToolButton::clicked, this, [this, &section] {
                section.body->setHidden(!section.body->isHidden());
                refresh();
            });
        }
        if (field.key != "version")
            m_sections.back().lines.push_back({&field});
    }
    layout->addStretch(1);
    setWidget(content);
    setWidgetResizable(true);
    setFrameShape(NoFrame);
    setFocusPolicy(Qt::NoFocus);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
}

FieldForm::Look FieldForm::lookOf(const Field& /*field*/) const {
    return {};
}

FieldEditor* FieldForm::makeEditor(const Field& field) {
    return new FieldEditor(field, this);
}

void FieldForm::build(Section& section) {
    auto* grid = new QGridLayout(section.body);
    grid->setContentsMargins(14, 0, 0, 4);
    grid->setHorizontalSpacing(6);
    grid->setVerticalSpacing(3);
    grid->setColumnMinimumWidth(0, fontMetrics().horizontalAdvance("Pipeline (PP) ••"));
    grid->setColumnStretch(1, 1);
    int gridRow = 0;
    int gridColumn = 0;
    for (Line& line : section.lines) {
        const bool narrow = isNarrow(*line.field);
        line.editor = makeEditor(*line.field);
        line.label = new QLabel;
        line.label->setBuddy(line.editor->widget());
        line.refusal = plainLabel("refusal");
        line.refusal->hide();
        grid->addWidget(line.label, gridRow, gridColumn);
        grid->addWidget(line.editor->widget(), gridRow, gridColumn + 1, 1, narrow ? 1 : 3);
        grid->addWidget(line.refusal, gridRow + 1 + gridColumn / 2, 0, 1, 4);
        if (QWidget* note = makeNote(*line.field))
            grid->addWidget(note, gridRow + 3, 0, 1, 4);
        if (narrow)
            grid->setColumnStretch(3, 1);
        gridColumn = narrow && gridColumn == 0 ? 2 : 0;
        gridRow += gridColumn == 0 ? 4 : 0;
        connect(line.editor, &FieldEditor::edited, this, [this, &line](const Json& raw) { take(line, raw); });
        connect(line.editor, &FieldEditor::finished, this, &FieldForm::editFinished);
    }
    orderTabs();
}

// Widgets made late would otherwise come last for the Tab key.
void FieldForm::orderTabs() {
    QWidget* previous = m_sections.front().heading;
    for (const Section& section : m_sections) {
        setTabOrder(std::exchange(previous, section.heading), section.heading);
        for (QWidget* widget : section.body->findChildren<QWidget*>())
            if ((widget->focusPolicy() & Qt::TabFocus) != 0 && widget->focusProxy() == nullptr &&
                widget->window() == section.body->window())
                setTabOrder(std::exchange(previous, widget), widget);
    }
}

void FieldForm::take(Line& line, const Json& raw) {
    try {
        m_binding.set(*line.field, raw);
        setRefusal(line, {});
    } catch (const InputError& error) {
        emit editRefused(line.field->key);
        setRefusal(line, error.what());
    }
}

void FieldForm::setRefusal(Line& line, const QString& message) {
    if (message == line.refusal->text())
        return;
    setTextColor(line.refusal, severityColor(Severity::Error));
    line.refusal->setText(message);
    line.refusal->setVisible(!message.isEmpty());
    emit refusalChanged();
}

QString FieldForm::refusal() const {
    for (const Section& section : m_sections)
        for (const Line& line : section.lines)
            if (line.refusal != nullptr && !line.refusal->text().isEmpty())
                return line.refusal->text();
    return {};
}

void FieldForm::showLine(Line& line, const Look& look) {
    const Field& field = *line.field;
    const Json value = field.get(m_binding.owner());
    if (std::exchange(line.value, value) != value || !look.applies)
        setRefusal(line, {});
    line.editor->setValue(value, field.effective ? field.effective(m_binding.owner()) : value);
    if (std::exchange(line.look, look) == look)
        return;
    const QString tip = asRichText(qformat("{}\n{}{}Key: {}", field.help,
                                           field.absent.empty() ? "" : fmt::format("If empty: {}. ", field.absent),
                                           look.differsFrom, field.key));
    for (QWidget* widget : {static_cast<QWidget*>(line.label), line.editor->widget()}) {
        widget->setVisible(look.applies);
        widget->setToolTip(tip);
    }
    QString mark;
    if (look.problem)
        mark = " !";
    else if (!look.differsFrom.empty())
        mark = " •";
    line.label->setText(asCaption(field.label) + mark);
    QPalette colors;
    if (look.problem) {
        const QColor alarm = severityColor(*look.problem);
        const QColor base = palette().base().color();
        const auto mix = [](int much, int little) { return (4 * much + little) / 5; };
        colors.setColor(QPalette::WindowText, alarm);
        colors.setColor(QPalette::Base, {mix(base.red(), alarm.red()), mix(base.green(), alarm.green()),
                                         mix(base.blue(), alarm.blue())});
    }
    line.label->setPalette(colors);
    line.editor->widget()->setPalette(colors);
}

void FieldForm::refresh() {
    for (Section& section : m_sections)
        showSection(section);
}

void FieldForm::showSection(Section& section) {
    const bool isOpen = !section.body->isHidden();
    if (isOpen && section.body->layout() == nullptr)
        build(section);
    bool applies = false;
    bool hasError = false;
    int differing = 0;
    for (Line& line : section.lines) {
        const Look look = lookOf(*line.field);
        applies = applies || look.applies;
        hasError = hasError || look.problem == Severity::Error;
        differing += look.differsFrom.empty() ? 0 : 1;
        if (line.editor != nullptr)
            showLine(line, look);
    }
    section.heading->setVisible(applies);
    section.heading->setArrowType(isOpen ? Qt::DownArrow : Qt::RightArrow);
    const bool hidesError = hasError && !isOpen;
    QString summary;
    if (hidesError)
        summary = "  !";
    else if (differing > 0 && !isOpen)
        summary = qformat("  • {}", differing);
    section.heading->setText(" " + qs(section.name) + summary);
    setTextColor(section.heading, hidesError ? severityColor(Severity::Error) : palette().buttonText().color());
}

void FieldForm::reveal(std::string_view key) {
    for (Section& section : m_sections) {
        const auto line = std::ranges::find(section.lines, key, [](const Line& each) { return each.field->key; });
        if (line == section.lines.end())
            continue;
        section.body->show();
        refresh();
        QCoreApplication::sendPostedEvents(nullptr, QEvent::LayoutRequest);
        line->editor->widget()->setFocus(Qt::TabFocusReason);
        ensureWidgetVisible(line->editor->widget());
    }
}

void FieldForm::changeEvent(QEvent* event) {
    QScrollArea::changeEvent(event);
    if (event->type() != QEvent::PaletteChange || !isVisible())
        return;
    for (Section& section : m_sections)
        for (Line& line : section.lines)
            line.look.reset();
    refresh();
}

} // namespace meshplan::ui
