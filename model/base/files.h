#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace meshplan {

using Path = std::filesystem::path;

inline constexpr long long maxInputBytes = 512LL * 1024;

/// The text of a file, or of standard input for "-", as UTF-8. Refuses more than maxInputBytes.
std::string readText(const Path& path);

/// Replaces the file in one step, so that a crash or a full disk leaves the old one whole.
void writeAtomically(const Path& path, std::string_view bytes, bool executable = false);
void makeFolder(const Path& folder);

/// The SHA-256 of the bytes, in hexadecimal.
std::string fingerprint(std::string_view bytes);
/// The same for a file's bytes; empty if it is no readable file.
std::string fingerprintOfFile(const Path& path);

/// The files in `folder`, sorted; none if there is no such folder.
std::vector<Path> filesIn(const Path& folder);

/// A file of resources/, which is compiled into the programs.
std::string_view resource(std::string_view name);
std::vector<std::string> resourcesIn(std::string_view folder);

/// meshplan's folders under XDG_CONFIG_HOME and XDG_DATA_HOME.
Path configFolder();
Path dataFolder();

/// `path` with a leading ~/ spelled out.
std::string withHome(const std::string& path);

} // namespace meshplan
