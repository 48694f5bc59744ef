#pragma once

#include <algorithm>
#include <vector>

namespace meshplan {

/// In rising order.
inline std::vector<int> divisors(long long number) {
    std::vector<int> low;
    std::vector<int> high;
    for (long long i = 1; i * i <= number; ++i) {
        if (number % i != 0)
            continue;
        low.push_back(int(i));
        if (i * i != number && number / i <= (1 << 30))
            high.push_back(int(number / i));
    }
    low.insert(low.end(), high.rbegin(), high.rend());
    return low;
}

/// Of one or more values.
inline double median(std::vector<double> values) {
    std::ranges::sort(values);
    return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

} // namespace meshplan
