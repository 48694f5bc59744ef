#pragma once

#include <QString>

#include <fmt/format.h>

namespace meshplan::ui {

inline QString qs(std::string_view text) {
    return QString::fromUtf8(text.data(), std::ssize(text));
}

template <typename... Args>
QString qformat(fmt::format_string<Args...> format, Args&&... args) {
    return qs(fmt::format(format, std::forward<Args>(args)...));
}

/// For tool tips and other places where Qt would take users' text for markup.
inline QString asRichText(const QString& text) {
    return "<p style='white-space: pre-wrap'>" + text.toHtmlEscaped() + "</p>";
}

/// For buttons and menus, where & marks a shortcut.
inline QString asCaption(std::string_view text) {
    return qs(text).replace('&', "&&");
}

} // namespace meshplan::ui
