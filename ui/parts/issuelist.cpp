#include "ui/parts/issuelist.h"

#include "ui/parts/strings.h"
#include "ui/parts/theme.h"
#include "ui/parts/widgets.h"

#include <QToolButton>

namespace meshplan::ui {

class IssueList::Row : public QWidget {
public:
    explicit Row(IssueList& list)
        : m_list(list), m_icon(new QToolButton), m_message(plainLabel("message")), m_fixes(new QHBoxLayout) {
        m_icon->setAutoRaise(true);
        m_icon->setObjectName("reveal");
        m_icon->setAccessibleName(tr("Go to the setting"));
        m_fixes->addStretch(1);
        auto* layout = new QGridLayout(this);
        layout->setContentsMargins({});
        layout->setSpacing(3);
        layout->addWidget(m_icon, 0, 0, Qt::AlignTop);
        layout->addWidget(m_message, 0, 1);
        layout->addLayout(m_fixes, 1, 1);
        layout->setColumnStretch(1, 1);
        connect(m_icon, &QToolButton::clicked, this, &Row::reveal);
    }

    void setIssue(const Issue& issue, const QIcon& icon) {
        m_issue = issue;
        m_icon->setIcon(icon);
        m_icon->setToolTip(issue.fields.empty() ? QString()
                                                : qformat("Go to {} (rule {})", issue.fields.front(), issue.rule));
        m_icon->setFocusPolicy(issue.fields.empty() ? Qt::NoFocus : Qt::TabFocus);
        m_message->setText(qs(issue.message));
        while (m_buttons.size() < issue.fixes.size()) {
            m_buttons.push_back(button("fix", {}, this, [this, index = m_buttons.size()] {
                emit m_list.fixChosen(Fix(m_issue.fixes.at(index)));
            }));
            m_buttons.back()->setMinimumWidth(60);
            m_fixes->insertWidget(m_fixes->count() - 1, m_buttons.back());
        }
        showFixes();
    }

protected:
    void mousePressEvent(QMouseEvent* /*event*/) override { reveal(); }
    void resizeEvent(QResizeEvent* /*event*/) override { showFixes(); }

private:
    void reveal() {
        if (!m_issue.fields.empty())
            emit m_list.fieldWanted(m_issue.fields.front());
    }

    /// Side by side where they have room, or else one above the other.
    void showFixes() {
        const int room = m_list.viewport()->width() - 70;
        int needed = 0;
        for (size_t i = 0; i < m_buttons.size(); ++i) {
            m_buttons[i]->setVisible(i < m_issue.fixes.size());
            if (i >= m_issue.fixes.size())
                continue;
            const QString label = qs(m_issue.fixes[i].label);
            m_buttons[i]->setText(" " + fontMetrics().elidedText(label, Qt::ElideMiddle, room - 30).replace('&', "&&") +
                                  " ");
            m_buttons[i]->setToolTip(asRichText(label));
            m_fixes->setAlignment(m_buttons[i], Qt::AlignLeft);
            needed += m_buttons[i]->sizeHint().width() + 3;
        }
        m_fixes->setDirection(needed > room ? QBoxLayout::TopToBottom : QBoxLayout::LeftToRight);
    }

    IssueList& m_list;
    Issue m_issue;
    QToolButton* m_icon;
    QLabel* m_message;
    QHBoxLayout* m_fixes;
    std::vector<QPushButton*> m_buttons;
};

IssueList::IssueList(const QString& name) : m_layout(new QVBoxLayout) {
    setObjectName(name);
    setWidgetResizable(true);
    setFocusPolicy(Qt::NoFocus);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    setBackgroundRole(QPalette::Base);
    auto* content = new QWidget;
    content->setLayout(m_layout);
    m_layout->setContentsMargins(6, 6, 6, 6);
    m_layout->setSpacing(4);
    m_layout->addStretch(1);
    setWidget(content);
}

IssueList::Row& IssueList::rowAt(size_t index) {
    if (index == m_rows.size())
        m_layout->insertWidget(int(index), m_rows.emplace_back(new Row(*this)));
    return *m_rows[index];
}

void IssueList::setIssues(const std::vector<Issue>& issues, const QString& allWell) {
    for (size_t i = 0; i < issues.size(); ++i)
        rowAt(i).setIssue(issues[i], severityIcon(issues[i].severity));
    if (issues.empty())
        rowAt(0).setIssue({.message = allWell.toStdString()}, fineIcon());
    for (size_t i = 0; i < m_rows.size(); ++i)
        m_rows[i]->setVisible(i < std::max<size_t>(1, issues.size()));
    // Room for the errors and their fixes, by count, so that nothing moves when the fixes arrive.
    const auto throughLastError =
        issues.rend() - std::ranges::find(issues.rbegin(), issues.rend(), Severity::Error, &Issue::severity);
    setMinimumHeight(int(std::min<long>(throughLastError, 4)) * fontMetrics().lineSpacing() * 4);
}

} // namespace meshplan::ui
