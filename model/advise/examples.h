#pragma once

#include "model/plan/plan.h"

namespace meshplan {

/// A plan of resources/examples, whose first line is a comment with its title.
struct Example {
    std::string name;
    std::string title;
    std::string_view text;

    [[nodiscard]] Plan plan() const;
};

std::vector<Example> examples();
Example example(std::string_view name);

} // namespace meshplan
