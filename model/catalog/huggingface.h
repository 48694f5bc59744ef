#pragma once

#include "model/catalog/architecture.h"

namespace meshplan {

bool isHuggingFaceConfig(const Json& value);

/// The architecture in a Hugging Face config.json, or in the folder that holds one. Throws an InputError that names
/// any field which meshplan cannot represent or does not know. Fields named in `ignored` count as absent.
Architecture importHuggingFace(const Path& path, const Strings& ignored = {});

} // namespace meshplan
