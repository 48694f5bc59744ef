#include "model/plan/blend.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace meshplan {
namespace {

struct DataSet {
    std::string weight; ///< empty if it has none
    std::string prefix;
};

Strings entriesOf(const std::vector<DataSet>& sets, const std::string& missingWeight) {
    Strings entries;
    for (const DataSet& set : sets) {
        if (const std::string& weight = set.weight.empty() ? missingWeight : set.weight; !weight.empty())
            entries.push_back(weight);
        entries.push_back(set.prefix);
    }
    return entries;
}

} // namespace

long countWeights(const Strings& blend) {
    return std::ranges::count_if(blend, [](const std::string& entry) { return toNumber<double>(entry).has_value(); });
}

Strings pathsOfBlend(const Strings& blend) {
    Strings paths = blend;
    std::erase_if(paths, [](const std::string& entry) { return toNumber<double>(entry).has_value(); });
    return paths;
}

bool isFileOfRecords(const std::string& path) {
    return matches(path, R"((?i)\.(jsonl?(\.gz)?|parquet)\z)");
}

bool isIndexedFile(const std::string& entry) {
    return entry.ends_with(".bin") || entry.ends_with(".idx");
}

std::vector<Strings> repairedBlends(const Strings& blend) {
    std::vector<DataSet> sets;
    std::string weight;
    for (const std::string& entry : blend) {
        if (toNumber<double>(entry))
            weight = entry;
        else
            sets.push_back(
                {std::exchange(weight, ""), isIndexedFile(entry) ? entry.substr(0, entry.rfind('.')) : entry});
    }
    if (sets.empty())
        return {};
    double total = 0;
    for (const DataSet& set : sets)
        total += toNumber<double>(set.weight).value_or(0);
    const auto unweighted = std::ranges::count(sets, "", &DataSet::weight);

    std::vector<Strings> blends;
    if (unweighted == 0 || unweighted == std::ssize(sets))
        blends.push_back(entriesOf(sets, ""));
    else if (total < 0.999) // shares of a whole, so the others get what is left
        blends.push_back(entriesOf(sets, fmt::format("{:.6g}", (1 - total) / double(unweighted))));
    if (std::ranges::none_of(blend, isIndexedFile) || blends.empty()) {
        for (DataSet& set : sets)
            set.weight.clear();
        blends.push_back(entriesOf(sets, ""));
    }
    return blends;
}

} // namespace meshplan
