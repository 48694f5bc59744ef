// Saving over a YAML file that a person may have written.
#include "model/base/errors.h"
#include "model/base/text.h"
#include "model/base/yaml.h"

#include <QRegularExpression>

namespace meshplan {

namespace {

struct Comments {
    std::string above;
    std::string beside;
};

/// The key that a line starts, if it is one of the outermost map.
std::string keyOf(const std::string& line) {
    return matches(line, R"(\A\w+\s*:)") ? std::string(trimmed(line.substr(0, line.find(':')))) : "";
}

std::string withCommentsOf(const std::string& old, const std::string& text) {
    static const QRegularExpression comment(R"(\A(?:"(?:\\.|[^"\\])*+"|'[^']*+'|(?<=\S)#|[^#])*+(#.*))");
    std::map<std::string, Comments> comments;
    std::string heading;
    std::string pending;
    std::string current;
    for (const std::string& line : split(old, '\n')) {
        const std::string remark = comment.match(QString::fromStdString(line)).captured(1).trimmed().toStdString();
        if (const std::string key = keyOf(line); !key.empty()) {
            (current.empty() ? heading : comments[key].above) = std::exchange(pending, "");
            comments[current = key].beside = remark;
        } else if (!remark.empty()) {
            (line.starts_with('#') || current.empty() ? pending : comments[current].above) += remark + "\n";
        }
    }
    std::string result = heading;
    for (const std::string& line : split(std::string(trimmed(text)), '\n')) {
        const auto own = comments.extract(keyOf(line));
        const Comments kept = own ? own.mapped() : Comments();
        result += kept.above + line + (kept.beside.empty() ? "" : "  " + kept.beside) + "\n";
    }
    for (const auto& [key, orphan] : comments) // of keys that are gone
        result += orphan.above + (orphan.beside.empty() ? "" : orphan.beside + "\n");
    return result + pending;
}

} // namespace

void writeYamlFile(const Path& path, const std::string& text) {
    if (path.extension() == ".json")
        return writeAtomically(path, toJsonText(parseYaml(text).value, 2) + "\n");
    std::string old;
    try {
        old = readText(path);
    } catch (const InputError&) { // NOLINT(bugprone-empty-catch): a new or unreadable file has no comments to keep
    }
    writeAtomically(path, withCommentsOf(old, text));
}

} // namespace meshplan
