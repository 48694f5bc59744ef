#include "model/base/json.h"

namespace meshplan {

std::string toJsonText(const Json& value, int indent) {
    return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json fromJsonText(std::string_view text) {
    return Json::parse(text);
}

std::string plainText(const Json& value) {
    if (value.is_string())
        return value.get<std::string>();
    if (!value.is_array())
        return value.is_null() ? "" : toJsonText(value);
    std::string text;
    for (const Json& item : value)
        text += (text.empty() ? "" : ", ") + plainText(item);
    return text;
}

} // namespace meshplan
