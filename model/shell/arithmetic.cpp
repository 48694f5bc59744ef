#include "model/shell/expander.h"
#include "model/shell/tree.h"
#include "model/shell/unknown.h"

#include <cmath>

namespace meshplan::shell {
namespace {

std::optional<long double> apply(long double first, std::string_view operation, long double second) {
    const std::map<std::string_view, long double> results{
        {"+", first + second},
        {"-", first - second},
        {"*", first * second},
        {"/", std::trunc(first / second)},
        {"%", std::fmod(first, second)},
        {"**", std::pow(first, second)},
        {"<<", first * std::exp2(second)},
        {">>", std::floor(first / std::exp2(second))},
        {"<", first < second},
        {"<=", first <= second},
        {">", first > second},
        {">=", first >= second},
        {"==", first == second},
        {"!=", first != second},
        {"&&", first != 0 && second != 0},
        {"||", first != 0 || second != 0},
    };
    const auto result = results.find(operation);
    return result == results.end() ? std::nullopt : std::optional(result->second);
}

} // namespace

std::string calculate(const std::string& first, std::string_view operation, const std::string& second) {
    constexpr long double largest = 9e18L;
    const auto left = toNumber<long long>(first);
    const auto right = toNumber<long long>(second);
    if (!left || !right)
        return firstUnknown(first + second);
    const auto result = apply(static_cast<long double>(*left), operation, static_cast<long double>(*right));
    const bool fits = result && std::abs(*result) < largest; // which a division by zero does not
    return fits ? std::to_string(static_cast<long long>(*result)) : unknown("$((...))");
}

std::string Expander::number(const Json& word) {
    std::string value(trimmed(text(word)));
    if (matches(value, R"(\A[A-Za-z_]\w*\z)")) {
        const auto variable = m_variables.find(value);
        const bool isSet = variable != m_variables.end() && !variable->second.empty();
        value = isSet ? std::string(trimmed(variable->second.front())) : unknown("$" + value);
    }
    const bool isOctal = value.size() > 1 && value.starts_with('0');
    return toNumber<long long>(value) && !isOctal ? value : firstUnknown(value);
}

std::string Expander::binaryArithmetic(const Json& expression) {
    const std::string operation = plainText(member(expression, "Op"));
    const Json& left = member(expression, "X");
    const Json& right = member(expression, "Y");
    if (operation == "?") {
        const std::string condition = arithmetic(left);
        return isUnknown(condition) ? condition : arithmetic(member(right, condition == "0" ? "Y" : "X"));
    }
    if (!matches(operation, R"(\A[-+*/%]?=\z)"))
        return calculate(arithmetic(left), operation, arithmetic(right));
    std::string value = arithmetic(right);
    if (operation != "=")
        value = calculate(arithmetic(left), operation.substr(0, 1), value);
    m_variables[text(left)] = {value};
    return value;
}

std::string Expander::arithmetic(const Json& expression) {
    const std::string type = typeOf(expression);
    if (type == "BinaryArithm")
        return binaryArithmetic(expression);
    if (type == "ParenArithm")
        return arithmetic(member(expression, "X"));
    if (type != "UnaryArithm")
        return number(expression);
    const std::string operation = plainText(member(expression, "Op"));
    const std::string value = arithmetic(member(expression, "X"));
    if (operation != "++" && operation != "--")
        return calculate("0", operation == "!" ? "==" : operation, value);
    const std::string stepped = calculate(value, operation.substr(1), "1");
    m_variables[text(member(expression, "X"))] = {stepped};
    return expression.contains("Post") ? value : stepped;
}

} // namespace meshplan::shell
