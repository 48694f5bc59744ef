#pragma once

#include "model/base/files.h"
#include "model/base/json.h"

#include <map>

namespace meshplan {

/// A parsed YAML or JSON text that remembers how it was written.
struct YamlDocument {
    struct Source {
        int line = 0;
        std::string scalar;   ///< as typed, so that `release: 25.10` keeps its zero
        bool isTilde = false; ///< a bare ~, which is null to YAML and the home folder to people
    };

    Json value;
    std::map<std::string, Source> sources; ///< by key; nested keys are joined by dots
    /// `value` with its bare words read as people mean them where no key gives the type: off and no are false, None is
    /// null, and 1_000 and 1e3 are whole numbers. What stands in quotes stays text.
    Json literals;
};

/// Throws an InputError, with the line, for bad syntax, a repeated key, or nesting and aliases past the limits.
YamlDocument parseYaml(const std::string& text);
/// The same for a file, which must hold a map.
YamlDocument readYamlMap(const Path& path);

std::string toYamlText(const Json& value);
/// Replaces a file atomically with the map in `text`, and keeps the comments that people wrote in it. A .json file
/// stays JSON.
void writeYamlFile(const Path& path, const std::string& text);

} // namespace meshplan
