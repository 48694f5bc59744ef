#pragma once

#include "model/base/json.h"

namespace meshplan {

/// Throws an InputError, without repeating it, if `value` holds what looks like an access token.
void refuseSecrets(const Json& value);

/// Text from elsewhere, with tokens, passwords and the signed parts of URLs hidden, so that it can be stored.
std::string withoutSecrets(const std::string& text);

} // namespace meshplan
