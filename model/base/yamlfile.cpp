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

/// The comments of a file, by the key that they belong to.
struct FileComments {
    explicit FileComments(const std::string& text) {
        static const QRegularExpression comment(R"(\A(?:"(?:\\.|[^"\\])*+"|'[^']*+'|(?<=\S)#|[^#])*+(#.*))");
        std::string currentKey;
        for (const std::string& line : split(text, '\n')) {
            const std::string remark = comment.match(QString::fromStdString(line)).captured(1).trimmed().toStdString();
            const std::string key = keyOf(line);
            if (!key.empty()) {
                if (currentKey.empty())
                    heading = trailing;
                else
                    byKey[key].above = trailing;
                trailing.clear();
                byKey[key].beside = remark;
                currentKey = key;
                continue;
            }
            if (remark.empty())
                continue;
            if (line.starts_with('#') || currentKey.empty())
                trailing += remark + "\n";
            else // from within the key's value
                byKey[currentKey].above += remark + "\n";
        }
    }

    std::string heading;
    std::map<std::string, Comments> byKey;
    std::string trailing; ///< after the last key so far
};

std::string withCommentsOf(const std::string& old, const std::string& text) {
    FileComments comments(old);
    std::string result = comments.heading;
    for (const std::string& line : split(std::string(trimmed(text)), '\n')) {
        const auto own = comments.byKey.extract(keyOf(line));
        const Comments kept = own ? own.mapped() : Comments();
        result += kept.above + line + (kept.beside.empty() ? "" : "  " + kept.beside) + "\n";
    }
    for (const auto& [key, orphan] : comments.byKey) // of keys that are gone
        result += orphan.above + (orphan.beside.empty() ? "" : orphan.beside + "\n");
    return result + comments.trailing;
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
