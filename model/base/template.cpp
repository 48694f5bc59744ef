#include "model/base/template.h"

#include "model/base/files.h"

#include <kainjow/mustache.hpp>

namespace meshplan {
namespace {

using Data = kainjow::mustache::data;

Data convert(const Json& value) {
    if (value.is_object()) {
        Data object;
        for (const auto& [key, item] : value.items())
            object.set(key, convert(item));
        return object;
    }
    if (value.is_array()) {
        Data list(Data::type::list);
        for (const Json& item : value)
            list.push_back(convert(item));
        return list;
    }
    if (value.is_boolean())
        return {value.get<bool>()};
    const std::string text = plainText(value);
    return text.empty() ? Data(false) : Data(text);
}

} // namespace

std::string fillTemplate(std::string_view name, const Json& values) {
    // A line that only opens or closes a section leaves no line behind, which this library does not see to.
    std::string source;
    for (const std::string& line : split(trimmed(resource(name)), '\n')) {
        const bool startsWithSection = line.starts_with("{{#") || line.starts_with("{{/");
        const bool isOneTag = line.find("}}") + 2 == line.size();
        source += startsWithSection && isOneTag ? line : line + "\n";
    }
    kainjow::mustache::mustache form(source);
    form.set_custom_escape([](const std::string& text) { return text; });
    std::string text = form.render(convert(values));
    if (!form.is_valid())
        throw std::logic_error(form.error_message());
    return text;
}

std::string wrapped(const Strings& items, std::string_view indent) {
    std::string text(indent);
    size_t lineStart = 0;
    for (const std::string& item : items) {
        if (text.size() > indent.size() && text.size() - lineStart + item.size() >= 110) {
            lineStart = text.size() + 1;
            text += "\n" + std::string(indent);
        } else if (text.size() > indent.size()) {
            text += ' ';
        }
        text += item;
    }
    return text;
}

} // namespace meshplan
