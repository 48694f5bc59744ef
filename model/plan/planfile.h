#pragma once

#include "model/plan/changes.h"
#include "model/plan/fields.h"

namespace meshplan {

/// A plan from a file ("-" is standard input) or from text. Absent keys have their defaults.
/// A model or GPU that the file lacks may come from `fallback`.
Plan readPlan(const Path& path, const Json& fallback = Json::object());
Plan parsePlan(const YamlDocument& document, const Path& folder = {});

/// `plan` with the keys of `changes` set; null removes a key. Throws an InputError that names a bad one.
Plan changed(Plan plan, const Json& changes);

/// What a file holds: the main choices, and all else that is not at its default.
Json savedForm(const Plan& plan);
/// Every key that is not absent.
Json statedForm(const Plan& plan);
/// Every key that has a value in force.
Json completeForm(const Plan& plan);

std::string planText(const Plan& plan);
void writePlan(const Path& path, const Plan& plan);

} // namespace meshplan
