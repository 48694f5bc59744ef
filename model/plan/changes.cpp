#include "model/plan/changes.h"

#include "model/plan/fields.h"

#include <fmt/format.h>

namespace meshplan {
namespace {

bool differsInForce(const Field& field, const Plan& before, const Plan& after) {
    return appliesTo(field, after) &&
           planTable().effective(before, field.key) != planTable().effective(after, field.key);
}

std::string describeValue(const Json& value) {
    constexpr size_t mostItemsShown = 8;
    if (value.is_boolean())
        return value.get<bool>() ? "on" : "off";
    if (plainText(value).empty() || value.empty())
        return "unset";
    if (value.is_array() && value.size() > mostItemsShown)
        return fmt::format("{} + {} + {} more", plainText(value[0]), plainText(value[1]), value.size() - 2);
    return replaced(plainText(value), ", ", " + ");
}

} // namespace

Json trainingChanges(const Plan& before, const Plan& after) {
    Json changes = Json::object();
    for (const Field& field : planTable().fields()) {
        const bool trains = field.role == Role::Learning || field.role == Role::Tuned || field.role == Role::Files;
        if (trains && differsInForce(field, before, after))
            changes[std::string(field.key)] = planTable().effective(after, field.key);
    }
    return changes;
}

std::string describeChangesBeyondLayout(const Plan& before, const Plan& after) {
    Strings parts;
    for (const Field& field : planTable().fields()) {
        const bool followsLayout = field.key == "name" && !before.givenName;
        if (field.role == Role::Layout || followsLayout || !differsInForce(field, before, after))
            continue;
        const Json value = planTable().effective(after, field.key);
        if (value.is_object())
            parts.push_back(fmt::format("the {}", field.key));
        else
            parts.push_back(fmt::format("{} from {} to {}", field.key,
                                        describeValue(planTable().effective(before, field.key)), describeValue(value)));
    }
    return parts.empty() ? "" : fmt::format("This changes {}.", plainText(parts));
}

std::string describeChanges(const Json& changes) {
    Strings parts;
    for (const auto& [key, value] : changes.items())
        parts.push_back(value.is_object() && !value.empty() ? "another " + key : key + " " + describeValue(value));
    return plainText(parts);
}

} // namespace meshplan
