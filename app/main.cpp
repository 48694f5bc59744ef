#include "ui/application.h"
#include "ui/mainwindow.h"
#include "ui/parts/strings.h"
#include "ui/parts/widgets.h"

#include <QApplication>
#include <QCommandLineParser>

using namespace meshplan;

namespace {

/// The system's ssh runs this program again to ask its questions.
int answerForSsh(const std::string& prompt) {
    if (qgetenv("SSH_ASKPASS_PROMPT") == "none") // only a request to touch a hardware key
        return ui::confirm(nullptr, ui::qs(prompt), "OK") ? 0 : 1;
    if (prompt.contains("(yes/no")) { // a host key
        fmt::print("{}\n", ui::confirm(nullptr, ui::qs(prompt), "Trust this key") ? "yes" : "no");
        return 0;
    }
    const auto answer = ui::askForText(nullptr, prompt, false);
    if (answer)
        fmt::print("{}\n", *answer);
    return answer ? 0 : 1;
}

} // namespace

int main(int argc, char** argv) {
    // Help needs no display.
    const Strings words(argv + 1, argv + argc);
    if (std::ranges::any_of(words,
                            [](const std::string& word) { return matches(word, R"(\A(-h|-v|--help|--version)\z)"); }))
        qputenv("QT_QPA_PLATFORM", "offscreen");
    const QApplication application(argc, argv);
    ui::setUpApplication();
    if (qEnvironmentVariableIsSet("MESHPLAN_ASKPASS"))
        return answerForSsh(words.empty() ? "" : words.front());

    QCommandLineParser parser;
    parser.setApplicationDescription("Plans large-model training jobs and submits them to Slurm.");
    parser.addHelpOption();
    parser.addVersionOption();
    parser.addOptions({{"cluster", "Start with this cluster's profile.", "NAME_OR_FILE"},
                       {"notice", "Show this message at the top.", "TEXT"}});
    parser.addPositionalArgument("PLAN", "A plan, or a Hugging Face config.json.", "[PLAN]");
    parser.process(application);
    ui::MainWindow window({parser.positionalArguments().value(0).toStdString(), parser.value("cluster").toStdString(),
                           parser.value("notice")});
    window.show();
    return QApplication::exec();
}
