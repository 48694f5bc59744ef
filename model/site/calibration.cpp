#include "model/site/calibration.h"

#include "model/base/json.h"

#include <fmt/format.h>

namespace meshplan {

std::optional<MeasuredRates> parseMeasuredRates(std::string_view text) {
    const Json printed = Json::parse(text, nullptr, false);
    if (!printed.is_object())
        return std::nullopt;
    const auto figure = [&](const char* key) -> std::optional<double> {
        const Json value = printed.value(key, Json());
        return value.is_number() && value > 0 ? std::optional(value.get<double>()) : std::nullopt;
    };
    MeasuredRates rates{.device = plainText(printed.value("device", Json())),
                        .productTflops = figure("product_tflops").value_or(0),
                        .attentionTflops = figure("attention_tflops").value_or(0),
                        .launchMicroseconds = figure("launch_us").value_or(0),
                        .nodeWriteGbPerSecond = figure("node_write_gb_per_s").value_or(0),
                        .nodeGatherGbPerSecond = figure("node_gather_gb_per_s"),
                        .nodeAllToAllGbPerSecond = figure("node_all_to_all_gb_per_s"),
                        .networkGatherGbPerSecond = figure("network_gather_gb_per_s"),
                        .networkAllToAllGbPerSecond = figure("network_all_to_all_gb_per_s")};
    if (std::min({rates.productTflops, rates.attentionTflops, rates.launchMicroseconds, rates.nodeWriteGbPerSecond}) ==
        0)
        return std::nullopt;
    return rates;
}

Strings describeMeasuredRates(const MeasuredRates& rates) {
    Strings lines{fmt::format("{}: products at {:.4g} TFLOP/s, attention at {:.4g} TFLOP/s.", rates.device,
                              rates.productTflops, rates.attentionTflops),
                  fmt::format("The host takes {:.3g} µs to launch both passes of a module.", rates.launchMicroseconds)};
    const auto addLink = [&](const char* where, std::optional<double> gather, std::optional<double> allToAll) {
        if (gather && allToAll)
            lines.push_back(
                fmt::format("{}, each GPU sends {:.3g} GB/s in an all-gather and {:.3g} GB/s in an all-to-all.", where,
                            *gather, *allToAll));
    };
    addLink("Within a node", rates.nodeGatherGbPerSecond, rates.nodeAllToAllGbPerSecond);
    addLink("Between nodes", rates.networkGatherGbPerSecond, rates.networkAllToAllGbPerSecond);
    lines.push_back(fmt::format("Each node writes {:.3g} GB/s.", rates.nodeWriteGbPerSecond));
    return lines;
}

} // namespace meshplan
