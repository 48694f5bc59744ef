#pragma once

#include "model/base/text.h"

namespace meshplan {

long countWeights(const Strings& blend);
/// Its entries without their weights.
Strings pathsOfBlend(const Strings& blend);

/// Whether a path names one file of raw text or of examples, as against a folder or a prefix.
bool isFileOfRecords(const std::string& path);

/// Whether an entry of a blend names a .bin or .idx file, where their common prefix is wanted.
bool isIndexedFile(const std::string& entry);

/// Well-formed blends that `blend` may have been meant as. Each has all of its data sets.
std::vector<Strings> repairedBlends(const Strings& blend);

} // namespace meshplan
