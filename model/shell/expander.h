#pragma once

#include "model/base/json.h"
#include "model/base/text.h"

#include <functional>
#include <map>

namespace meshplan::shell {

/// A plain variable is a list of one. The positional parameters are the list "@".
using Variables = std::map<std::string, Strings>;

/// Turns the words of a syntax tree into text, as bash would.
class Expander {
public:
    /// What the statements of a $(...) print.
    using Substitution = std::function<std::string(const Json& statements)>;

    Expander(Variables& variables, Substitution substitute)
        : m_variables(variables), m_substitute(std::move(substitute)) {}

    /// As the arguments of a command, which are split at unquoted blanks.
    Strings fields(const Json& word);
    /// As the value of an assignment, which is not.
    std::string text(const Json& word);
    std::string hereDocument(const Json& word);
    /// A whole number, or an unknown.
    std::string arithmetic(const Json& expression);

    /// Throws an InputError once a script has cost more than any real one does.
    void spend(size_t bytes);

private:
    class Fields;

    void addParts(Fields& fields, const Json& parts, bool isQuoted);
    void addParameter(Fields& fields, const Json& parameter, bool isQuoted);
    /// Nothing if the parameter is not set.
    std::optional<Strings> valuesOf(const Json& parameter);
    std::string edited(const Json& parameter, const std::string& value);
    std::string number(const Json& word);
    std::string binaryArithmetic(const Json& expression);

    Variables& m_variables;
    Substitution m_substitute;
    size_t m_spentBytes = 0;
};

/// `first OPERATOR second` in whole numbers; an unknown if either is, or if there is no result.
std::string calculate(const std::string& first, std::string_view operation, const std::string& second);

} // namespace meshplan::shell
