#pragma once

#include <fmt/format.h>

#include <stdexcept>

namespace meshplan {

/// What can go wrong in ordinary use. The message is for the user and names the cause. Any other exception is a bug.
class Failure : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Input that cannot be read or used.
class InputError : public Failure {
public:
    template <typename... Args>
    explicit InputError(fmt::format_string<Args...> format, Args&&... args)
        : Failure(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// A file that cannot be written, or a run history that cannot be used.
class StorageError : public Failure {
public:
    template <typename... Args>
    explicit StorageError(fmt::format_string<Args...> format, Args&&... args)
        : Failure(fmt::format(format, std::forward<Args>(args)...)) {}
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
