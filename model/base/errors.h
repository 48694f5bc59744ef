#pragma once

#include <fmt/format.h>

#include <stdexcept>

namespace meshplan {

/// Input that cannot be read, or a file that cannot be written. The message names the cause.
class InputError : public std::runtime_error {
public:
    template <typename... Args>
    explicit InputError(fmt::format_string<Args...> format, Args&&... args)
        : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// Runs `work`, and puts `place` in front of the message of any InputError that it throws.
template <typename Work>
decltype(auto) within(std::string_view place, Work&& work) {
    try {
        return std::forward<Work>(work)();
    } catch (const InputError& error) {
        throw InputError("{}: {}", place, error.what());
    }
}

} // namespace meshplan
