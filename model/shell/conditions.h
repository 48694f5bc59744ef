#pragma once

#include "model/shell/expander.h"

namespace meshplan::shell {

/// Nothing if the script does not fix it, as with a file's existence.
using Truth = std::optional<bool>;

Truth negated(Truth truth);
Truth both(Truth first, Truth second);
Truth either(Truth first, Truth second);
Truth isNonzero(const std::string& number);
Truth matchesPattern(const std::string& text, const std::string& pattern);

/// The operands of [ or test. A variable that nothing has set counts as empty for -z and -n, as it does for ${X:-y}.
Truth testWords(std::span<const std::string> operands, const Variables& variables);
/// The expression of [[ ]].
Truth testExpression(const Json& expression, Expander& expander, const Variables& variables);

} // namespace meshplan::shell
