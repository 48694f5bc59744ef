#include "model/job/firstrecords.h"

#include "model/base/errors.h"
#include "model/base/files.h"
#include "model/plan/findings.h"

#include <fmt/ranges.h>

namespace meshplan {
namespace {

/// The job reads the same table.
const Json& forms() {
    static const Json table = fromJsonText(resource("templates/forms.json"));
    return table;
}

std::string describeKeys(const Json& record) {
    constexpr size_t mostKeys = 12;
    Strings keys;
    for (const auto& entry : record.items())
        keys.push_back(entry.key());
    keys.resize(std::min(keys.size(), mostKeys));
    return fmt::format("Its keys are: {:.300}.", plainText(keys));
}

std::string describeExample(const Plan& plan, const Json& record) {
    for (const std::string key : forms().at("chats")) {
        if (!record.value(key, Json()).is_array())
            continue;
        if (!plan.can().readChats)
            throw InputError("it is a chat, which {} cannot read{}.", plan.target->name,
                             WhoCan{&Capabilities::readChats});
        return fmt::format(R"(chats under "{}", with the loss on the assistant's turns)", key);
    }
    for (const Strings pair : forms().at("pairs")) {
        if (record.value(pair[0], Json()).is_string() && record.value(pair[1], Json()).is_string())
            return fmt::format(R"(prompts under "{}" and answers under "{}")", pair[0], pair[1]);
    }
    throw InputError(R"(it needs "messages", or a prompt and an answer such as "input" and "output". {})",
                     describeKeys(record));
}

std::string describeRecord(const Plan& plan, const std::string& line) {
    if (line.starts_with("\xFF\xFE") || line.starts_with("\xFE\xFF"))
        throw InputError("the file is in UTF-16. Save it as UTF-8.");
    const Json record = Json::parse(line, nullptr, false);
    if (!record.is_object())
        throw InputError("it is not a JSON record of the form {{...}}, on one line and in UTF-8.");
    if (plan.task != Task::Pretrain)
        return describeExample(plan, record);
    if (!record.value("text", Json()).is_string())
        throw InputError(R"(pre-training needs a text under "text". {})", describeKeys(record));
    return R"(raw text under "text")";
}

} // namespace

std::string describeFirstRecords(const Plan& plan, const Strings& lines) {
    std::string first;
    for (size_t index = 0; index < lines.size(); ++index) {
        const std::string line(trimmed(replaced(lines[index], "\xEF\xBB\xBF", "")));
        if (first.empty() && line.starts_with('['))
            return "a JSON list, which the job checks before it trains";
        // Python reads these words as numbers, though JSON has no such values.
        if (line.empty() || (!Json::accept(line) && matches(line, R"([:,\[] *-?(NaN|Infinity)\b)")))
            continue;
        const std::string found = within(fmt::format("line {}", index + 1), [&] { return describeRecord(plan, line); });
        if (first.empty())
            first = found;
    }
    return first.empty() ? "records that the job checks before it trains" : first;
}

} // namespace meshplan
