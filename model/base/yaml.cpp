#include "model/base/yaml.h"

#include "model/base/errors.h"
#include "model/base/text.h"

#include <QRegularExpression>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <cmath>
#include <sstream>

namespace meshplan {
namespace {

constexpr int maxDepth = 32;
constexpr size_t maxValues = 50'000;
constexpr size_t maxKeys = 2'000;
constexpr size_t maxPunctuation = 100'000;

Json typedScalar(const std::string& text) {
    const std::string word = text.size() <= 5 ? lowered(text) : "";
    if (word == "true" || word == "false")
        return word == "true";
    if (const auto whole = toNumber<long long>(text))
        return *whole;
    if (const auto real = toNumber<double>(text); real && std::isfinite(*real))
        return *real;
    return text;
}

Json bareLiteral(const std::string& text) {
    if (text == "None") // not "none", which Megatron uses as text
        return nullptr;
    const std::string word = lowered(text);
    if (word == "yes" || word == "on")
        return true;
    if (word == "no" || word == "off")
        return false;
    if (!matches(word, R"(\A[-+]?\d+(_\d+)*(\.[\d_]*)?(e[-+]?\d+)?\z)"))
        return typedScalar(text);
    Json number = typedScalar(replaced(word.substr(word.starts_with('+') ? 1 : 0), "_", ""));
    if (!number.is_number())
        return text;
    constexpr double largestExactWhole = 9e15;
    const double value = number.get<double>();
    if (number.is_number_float() && !word.contains('.') && value == std::floor(value) &&
        std::abs(value) <= largestExactWhole)
        return std::llround(value);
    return number;
}

/// Only for a node that the Converter has found to be within the limits.
Json literalsOf(const YAML::Node& node) {
    if (node.IsScalar())
        return node.Tag() == "?" ? bareLiteral(node.Scalar()) : Json(node.Scalar());
    if (!node.IsMap() && !node.IsSequence())
        return nullptr;
    Json items = node.IsMap() ? Json::object() : Json::array();
    for (const auto& entry : node) {
        if (node.IsMap())
            items[entry.first.Scalar()] = literalsOf(entry.second);
        else
            items.push_back(literalsOf(entry));
    }
    return items;
}

/// JSON escapes a character beyond U+FFFF as two halves, which YAML refuses. This writes the character itself.
std::string withWholeCharacters(const std::string& text) {
    if (!matches(text, R"(\\u[dD][89abAB])") || !Json::accept(text))
        return text;
    static const QRegularExpression escape(R"(\\\\|\\u([dD][89abAB]\w\w)\\u(\w{4}))");
    const QString source = QString::fromStdString(text);
    QString whole;
    qsizetype copied = 0;
    for (const QRegularExpressionMatch& match : escape.globalMatch(source)) {
        if (!match.hasCaptured(1)) // an escaped backslash
            continue;
        whole += source.mid(copied, match.capturedStart() - copied);
        for (const int half : {1, 2})
            whole += QChar(match.captured(half).toUShort(nullptr, 16));
        copied = match.capturedEnd();
    }
    return (whole + source.mid(copied)).toStdString();
}

class Converter {
public:
    Converter(YamlDocument& document, std::string_view text) : m_document(document), m_text(text) {}

    Json convert(const YAML::Node& node, const std::string& path, int depth) {
        if (depth > maxDepth)
            throw InputError("line {}: nested deeper than the limit of {} levels", node.Mark().line + 1, maxDepth);
        m_bytes += path.size() + (node.IsScalar() ? node.Scalar().size() : 0);
        if (++m_values > maxValues || m_bytes > 8 * maxInputBytes)
            throw InputError("holds more than the limit of {} values, counting each use of an alias", maxValues);
        if (node.IsScalar())
            return node.Tag() == "?" ? typedScalar(node.Scalar()) : Json(node.Scalar());
        if (node.IsMap())
            return convertMap(node, path, depth);
        if (!node.IsSequence())
            return nullptr;
        Json list = Json::array();
        for (const YAML::Node& item : node)
            list.push_back(convert(item, path + "[].", depth + 1));
        return list;
    }

private:
    [[nodiscard]] bool isTilde(const YAML::Node& node) const {
        const auto position = size_t(node.Mark().pos);
        return node.IsNull() && position < m_text.size() && m_text[position] == '~';
    }

    Json convertMap(const YAML::Node& node, const std::string& path, int depth) {
        if (node.size() > maxKeys)
            throw InputError("line {}: more than the limit of {} keys in one map", node.Mark().line + 1, maxKeys);
        Json map = Json::object();
        for (const auto& entry : node) {
            const int line = entry.first.Mark().line + 1;
            if (!entry.first.IsScalar())
                throw InputError("line {}: a key must be a word", line);
            const std::string& key = entry.first.Scalar();
            if (map.contains(key))
                throw InputError("line {}: the key '{}' is repeated (first on line {})", line, key,
                                 m_document.sources[path + key].line);
            m_document.sources[path + key] = {line, entry.second.IsScalar() ? entry.second.Scalar() : "",
                                              isTilde(entry.second)};
            map[key] = convert(entry.second, path + key + ".", depth + 1);
        }
        return map;
    }

    YamlDocument& m_document;
    std::string_view m_text;
    size_t m_values = 0;
    size_t m_bytes = 0;
};

/// At a stray comma after the value, yaml-cpp finds one empty document after another, for ever.
class StallGuard : public YAML::EventHandler {
public:
    void OnDocumentStart(const YAML::Mark& mark) override {
        if (std::exchange(m_position, mark.pos) == mark.pos)
            throw InputError("line {}: stray text after the end of the value", mark.line + 1);
    }
    void OnDocumentEnd() override {}
    void OnNull(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
    void OnAlias(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
    void OnScalar(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                  const std::string& /*value*/) override {}
    void OnSequenceStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                         YAML::EmitterStyle::value /*style*/) override {}
    void OnSequenceEnd() override {}
    void OnMapStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                    YAML::EmitterStyle::value /*style*/) override {}
    void OnMapEnd() override {}

private:
    int m_position = -1;
};

std::vector<YAML::Node> loadDocuments(const std::string& text) {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    for (StallGuard guard; parser.HandleNextDocument(guard);) {
    }
    return YAML::LoadAll(text);
}

/// Text that every YAML reader takes as text without quotes.
bool isPlain(const std::string& text) {
    return matches(text, R"(\A[A-Za-z/][A-Za-z0-9_./-]*\z)") && text != "None" &&
           !matches(text, R"((?i)\A(true|false|yes|no|on|off|y|n|null)\z)");
}

void write(YAML::Emitter& out, const Json& value) {
    if (value.is_object()) {
        out << YAML::BeginMap;
        for (const auto& [key, item] : value.items()) {
            write(out << YAML::Key, key);
            write(out << YAML::Value, item);
        }
        out << YAML::EndMap;
    } else if (value.is_array()) {
        const bool isShort = std::ranges::all_of(value, [](const Json& item) { return plainText(item).size() < 24; });
        out << (isShort ? YAML::Flow : YAML::Block) << YAML::BeginSeq;
        for (const Json& item : value)
            write(out, item);
        out << YAML::EndSeq;
    } else if (value.is_string()) {
        const auto& text = value.get_ref<const std::string&>();
        out << (isPlain(text) ? YAML::Auto : YAML::DoubleQuoted) << text;
    } else if (value.is_null()) {
        out << YAML::Null;
    } else {
        // YAML 1.1 readers take 1e-05 for text, and 1.0e-05 for a number.
        const std::string text = toJsonText(value);
        out << (value.is_number_float() && !text.contains('.') ? replaced(text, "e", ".0e") : text);
    }
}

std::string causeOf(const YAML::Exception& error, const std::string& line) {
    if (error.msg == YAML::ErrorMsg::BAD_FILE)
        return "nested deeper than the limit";
    if (line.starts_with('\t'))
        return "YAML is indented with spaces, and this line starts with a tab";
    if (line.contains("\u00a0"))
        return "holds a no-break space; type a plain one";
    if (line.starts_with("```"))
        return "remove the Markdown fence";
    return error.msg;
}

} // namespace

YamlDocument parseYaml(const std::string& text) {
    const auto isPunctuation = [](char letter) { return std::string_view(",[{\n-:").contains(letter); };
    // yaml-cpp builds the whole tree before anything can be counted, at nearly a kilobyte a value.
    if (std::cmp_greater(std::ranges::count_if(text, isPunctuation), maxPunctuation))
        throw InputError("holds more than the limit of {} values", maxValues);
    try {
        YamlDocument document;
        const std::vector<YAML::Node> nodes = loadDocuments(withWholeCharacters(text));
        if (std::ranges::count_if(nodes, [](const YAML::Node& node) { return !node.IsNull(); }) > 1)
            throw InputError("holds several documents separated by ---; keep one");
        for (const YAML::Node& node : nodes) {
            if (node.IsNull())
                continue;
            document.value = Converter(document, text).convert(node, "", 0);
            document.literals = literalsOf(node);
        }
        return document;
    } catch (const YAML::Exception& error) {
        const Strings lines = split(text, '\n');
        const std::string line = size_t(error.mark.line) < lines.size() ? lines[error.mark.line] : "";
        throw InputError("line {}: {}", error.mark.line + 1, causeOf(error, line));
    }
}

YamlDocument readYamlMap(const Path& path) {
    const std::string text = readText(path);
    return within(path.string(), [&] {
        YamlDocument document = parseYaml(text);
        if (!document.value.is_object())
            throw InputError("{}; expected lines of the form 'key: value'",
                             document.value.is_null() ? "is empty" : "is not a map");
        return document;
    });
}

std::string toYamlText(const Json& value) {
    YAML::Emitter out;
    write(out, value);
    return std::string(out.c_str()) + "\n";
}

} // namespace meshplan
