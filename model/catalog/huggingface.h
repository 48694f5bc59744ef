#pragma once

#include "model/catalog/architecture.h"

namespace meshplan {

bool isHuggingFaceConfig(const Json& value);

/// The architecture in a Hugging Face config.json, or in the folder that holds one. Throws an InputError that names
/// anything which meshplan cannot represent.
Architecture importHuggingFace(const Path& path);

} // namespace meshplan
