#include "ui/pages/jobpage.h"

#include "model/base/errors.h"
#include "model/cluster/slurm/jobfolder.h"
#include "ui/parts/strings.h"
#include "ui/parts/theme.h"
#include "ui/parts/widgets.h"

#include <QApplication>
#include <QClipboard>
#include <QPlainTextEdit>
#include <QRegularExpression>
#include <QScrollBar>
#include <QSyntaxHighlighter>
#include <QTabBar>

namespace meshplan::ui {

namespace {

/// Python, shell and YAML are alike enough for one set of rules.
class Highlighter : public QSyntaxHighlighter {
public:
    using QSyntaxHighlighter::QSyntaxHighlighter;

protected:
    void highlightBlock(const QString& text) override {
        static const QRegularExpression token(
            R"x((^#SBATCH|^[a-z_0-9]+(?=:)|\b(?:import|from|def|class|return|if|then|elif|else|fi|for|in|while|do|done|export|with|as|not|and|or)\b))x"
            R"x(|((?<![^\s])#.*|^\s*""".*)|("(?:\\.|[^"\\])*"|'[^']*')|((?<![\w.-])\d[\d.e-]*\b|\b(?:True|False|None|true|false)\b))x");
        const std::array colors{severityColor(Severity::Note), quietColor(), fitColor(Fit::Yes),
                                severityColor(Severity::Warning)};
        for (const QRegularExpressionMatch& match : token.globalMatch(text))
            setFormat(int(match.capturedStart()), int(match.capturedLength()), colors[match.lastCapturedIndex() - 1]);
    }
};

} // namespace

JobPage::JobPage(PlanDocument& document) : Page(document), m_names(new QTabBar), m_text(codeView("job text")) {
    m_names->setObjectName("job files");
    m_names->setDrawBase(false);
    m_names->setExpanding(false);
    new Highlighter(m_text->document());
    connect(m_names, &QTabBar::currentChanged, this, [this] {
        showFile();
        m_text->moveCursor(QTextCursor::Start);
    });
    QPushButton* copy = button("copy", tr("Copy"), this, [this] {
        QApplication::clipboard()->setText(qs(m_files.at(m_names->currentIndex()).text));
    });
    setContent(
        column({row({m_names, copy, button("export", tr("Export…"), this, &JobPage::exportWanted)}, 0), m_text}, 1));
}

QString JobPage::showPlan() {
    const auto names = [&] {
        QStringList list;
        for (const JobFile& file : m_files)
            list << qs(file.name);
        return list;
    };
    const QStringList before = names();
    try {
        m_files = renderJob(m_document.plan(), m_document.site());
    } catch (const InputError& error) {
        return tr("Nothing to show: %1.").arg(error.what());
    }
    if (const QStringList after = names(); after != before) {
        const QSignalBlocker quiet(m_names);
        const QString shown = before.value(m_names->currentIndex(), "train.py");
        while (m_names->count() > 0)
            m_names->removeTab(0);
        for (const QString& name : after)
            m_names->addTab(name);
        m_names->setCurrentIndex(int(after.indexOf(shown)));
        m_names->updateGeometry();
    }
    showFile();
    return {};
}

// Only the lines that differ are replaced, which keeps the user's place and is quick.
void JobPage::showFile() {
    const QStringList lines = qs(m_files.at(m_names->currentIndex()).text).split('\n');
    const QStringList before = std::exchange(m_lines, lines);
    if (lines.size() != before.size() || std::exchange(m_ink, quietColor()) != quietColor()) {
        const int top = m_text->verticalScrollBar()->value();
        m_text->setPlainText(lines.join('\n'));
        return m_text->verticalScrollBar()->setValue(top);
    }
    for (int i = 0; i < lines.size(); ++i) {
        if (lines[i] == before[i])
            continue;
        QTextCursor cursor(m_text->document()->findBlockByNumber(i));
        cursor.movePosition(QTextCursor::EndOfBlock, QTextCursor::KeepAnchor);
        cursor.insertText(lines[i]);
    }
}

} // namespace meshplan::ui
