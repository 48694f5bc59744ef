#include "model/shell/conditions.h"

#include "model/shell/tree.h"
#include "model/shell/unknown.h"

#include <fnmatch.h>

namespace meshplan::shell {
namespace {

Truth isEmpty(const std::string& text, const Variables& variables) {
    if (!isUnknown(text))
        return text.empty();
    if (text != firstUnknown(text))
        return false;
    const std::string source = shown(text);
    if (matches(source, R"(\A\$\w+\z)") && !variables.contains(source.substr(1)))
        return true;
    return std::nullopt;
}

Truth testOne(std::string_view operation, const std::string& operand, const Variables& variables) {
    if (operation == "-z")
        return isEmpty(operand, variables);
    if (operation == "-n")
        return negated(isEmpty(operand, variables));
    return std::nullopt;
}

Truth compare(const std::string& first, std::string_view operation, const std::string& second) {
    static const std::map<std::string_view, std::string_view> numeric{{"-eq", "=="}, {"-ne", "!="}, {"-lt", "<"},
                                                                      {"-le", "<="}, {"-gt", ">"},  {"-ge", ">="}};
    if (isUnknown(first + second))
        return std::nullopt;
    if (operation == "=" || operation == "==")
        return first == second;
    if (operation == "!=")
        return first != second;
    if (numeric.contains(operation))
        return isNonzero(calculate(first, numeric.at(operation), second));
    return std::nullopt;
}

} // namespace

Truth negated(Truth truth) {
    return truth.has_value() ? Truth(!*truth) : truth;
}

Truth both(Truth first, Truth second) {
    if (first == false || second == false)
        return false;
    return first.has_value() ? second : first;
}

Truth either(Truth first, Truth second) {
    return negated(both(negated(first), negated(second)));
}

Truth isNonzero(const std::string& number) {
    return isUnknown(number) ? std::nullopt : Truth(number != "0");
}

Truth matchesPattern(const std::string& text, const std::string& pattern) {
    if (pattern != "*" && isUnknown(text + pattern))
        return std::nullopt;
    return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

Truth testWords(std::span<const std::string> operands, const Variables& variables) {
    constexpr size_t mostOperands = 64;
    if (operands.size() > mostOperands)
        return std::nullopt;
    for (const std::string_view joint : {"-o", "-a"}) {
        const auto place = std::ranges::find(operands, joint);
        if (place == operands.end())
            continue;
        const Truth first = testWords({operands.begin(), place}, variables);
        const Truth second = testWords({place + 1, operands.end()}, variables);
        return joint == "-o" ? either(first, second) : both(first, second);
    }
    if (operands.size() > 1 && operands.front() == "!")
        return negated(testWords(operands.subspan(1), variables));
    switch (operands.size()) {
    case 0: return false;
    case 1: return testOne(operands[0] == "-z" ? "-z" : "-n", operands[0] == "-z" ? "" : operands[0], variables);
    case 2: return testOne(operands[0], operands[1], variables);
    case 3: return compare(operands[0], operands[1], operands[2]);
    default: return std::nullopt;
    }
}

Truth testExpression(const Json& expression, Expander& expander, const Variables& variables) {
    const std::string type = typeOf(expression);
    const std::string operation = plainText(member(expression, "Op"));
    const Json& left = member(expression, "X");
    const Json& right = member(expression, "Y");
    const auto test = [&](const Json& part) { return testExpression(part, expander, variables); };
    if (type == "Word")
        return testOne("-n", expander.text(expression), variables);
    if (type == "ParenTest")
        return test(left);
    if (type == "UnaryTest")
        return operation == "!" ? negated(test(left)) : testOne(operation, expander.text(left), variables);
    if (operation == "&&")
        return both(test(left), test(right));
    if (operation == "||")
        return either(test(left), test(right));
    if (operation.starts_with('-'))
        return compare(expander.arithmetic(left), operation, expander.arithmetic(right));
    if (operation != "=" && operation != "==" && operation != "!=")
        return std::nullopt;
    const Truth isMatch = matchesPattern(expander.text(left), expander.text(right));
    return operation == "!=" ? negated(isMatch) : isMatch;
}

} // namespace meshplan::shell
