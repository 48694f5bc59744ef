#include "model/shell/tree.h"

#include "model/base/errors.h"
#include "model/base/text.h"

#include <QProcess>

namespace meshplan::shell {
namespace {

constexpr int mostNesting = 400;
constexpr int mostMilliseconds = 3000;

size_t offsetOf(const Json& position) {
    return position.at("Offset");
}

/// shfmt numbers its operators, and differently in each version.
void spellOperators(Json& node, std::string_view script) {
    if (node.contains("OpPos")) {
        const size_t start = offsetOf(node["OpPos"]);
        const bool isWord = typeOf(node).ends_with("Test") && script[start] == '-';
        size_t end = script.find_first_not_of(isWord ? "-abcdefghijklmnopqrstuvwxyzGLNORS" : "-+*/%<>=!&|^~?:,", start);
        for (const char* operand : {"X", "Y"}) {
            if (node.contains(operand) && offsetOf(node[operand]["Pos"]) > start)
                end = std::min(end, offsetOf(node[operand]["Pos"]));
        }
        node["Op"] = script.substr(start, end - start);
    }
    if (node.contains("Exp")) { // ${NAME:-word}
        Json& expansion = node["Exp"];
        const size_t end = offsetOf(expansion.contains("Word") ? expansion["Word"]["Pos"] : node["Rbrace"]);
        const size_t start = script.find_last_not_of(":-=+?#%^,", end - 1) + 1;
        expansion["Op"] = script.substr(start, end - start);
    }
    for (Json& child : node) {
        if (child.is_structured())
            spellOperators(child, script);
    }
}

} // namespace

Json parse(const std::string& script) {
    if (script.size() > maxScriptBytes)
        throw InputError("a script may have up to {} KiB", maxScriptBytes / 1024);
    QProcess parser;
    parser.start("shfmt", {"--language-dialect", "bash", "--to-json"});
    if (!parser.waitForStarted())
        throw InputError("reading a script needs the program shfmt, which is not installed");
    parser.write(script.data(), std::ssize(script));
    parser.closeWriteChannel();
    if (!parser.waitForFinished(mostMilliseconds)) {
        parser.kill();
        parser.waitForFinished();
        throw InputError("the script is nested too deeply to read");
    }
    if (parser.exitStatus() != QProcess::NormalExit || parser.exitCode() != 0) {
        const std::string message = parser.readAllStandardError().split('\n').front().toStdString();
        throw InputError("this is no valid shell script: line {}", replaced(message, "<standard input>:", ""));
    }
    const auto limitNesting = [](int depth, Json::parse_event_t, Json&) {
        if (depth > mostNesting)
            throw InputError("the script is nested too deeply to read");
        return true;
    };
    Json tree = Json::parse(parser.readAllStandardOutput().toStdString(), limitNesting);
    spellOperators(tree, script);
    return tree;
}

const Json& member(const Json& node, const char* name) {
    static const Json nothing;
    const auto found = node.find(name);
    return found == node.end() ? nothing : *found;
}

std::string typeOf(const Json& node) {
    return plainText(member(node, "Type"));
}

} // namespace meshplan::shell
