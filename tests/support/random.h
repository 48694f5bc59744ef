#pragma once

#include "model/plan/plan.h"

#include <random>

namespace meshplan::test {

/// Seeded choices for property tests.
class Random {
public:
    explicit Random(unsigned seed) : m_engine(seed) {}

    int upTo(int most) { return int(m_engine() % unsigned(most + 1)); }
    template <typename Value>
    Value of(std::initializer_list<Value> values) {
        return values.begin()[upTo(int(values.size()) - 1)];
    }

    /// A catalogue model with sizes and options that may or may not work.
    Plan plan();
    Plan validPlan();
    /// Text full of what shells, Slurm, YAML and Python give a meaning to.
    std::string awkwardText();

private:
    std::mt19937 m_engine;
};

} // namespace meshplan::test
