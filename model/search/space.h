#pragma once

#include "model/layout/split.h"

#include <set>

namespace meshplan {

/// What a search may not change, or only within limits.
class Pins {
public:
    /// KEY=VALUE for any plan key. A searched number also takes KEY=2,4, KEY=2..8, KEY<=8 and KEY>=2.
    void add(std::string_view text);
    void fix(const std::string& key, const Json& value);

    [[nodiscard]] bool has(const std::string& key) const { return m_values.contains(key) || m_ranges.contains(key); }
    [[nodiscard]] bool allows(const std::string& key, int value) const;
    /// The keys that are pinned to one value.
    [[nodiscard]] const Json& values() const { return m_values; }

private:
    Json m_values = Json::object();
    std::multimap<std::string, std::pair<int, int>> m_ranges;
};

/// The settings that decide what each block costs.
struct Shape {
    int tp = 1;
    int cp = 1;
    int ep = 1;
    int etp = 1;
    int microBatch = 1;
    bool fsdp = false;

    void applyTo(Plan& plan) const;
    auto operator<=>(const Shape&) const = default;
};

/// One way to cut the model into pp x vp chunks.
struct Cut {
    enum class Way : std::uint8_t { Even, CountEnds, Balanced, Pinned };

    int vp = 1;
    Way way = Way::Even;
    Split split;
    int deepestChunk = 0;

    void applyTo(Plan& plan) const;
};

/// Every value that a search tries. Combinations still have to pass the rules.
struct Space {
    Space(const Plan& plan, const Pins& pins);

    Plan start; ///< the plan with the pins applied and the searched settings cleared
    std::vector<Shape> shapes;
    std::map<int, std::vector<Cut>> cuts; ///< by pp
    std::vector<ModuleSet> moduleSets;    ///< the first is the starting point, and the last recomputes the most
    int leastRecomputeLayers = 0;
    int mostRecomputeLayers = 0;

private:
    void listShapes(const Pins& pins);
    void listCuts(const Pins& pins);
    void listRecompute(const Pins& pins);
};

} // namespace meshplan
