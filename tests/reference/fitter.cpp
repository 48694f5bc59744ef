#include "tests/reference/fitter.h"

#include "model/blocks/slowdowns.h"

#include <Eigen/Cholesky>
#include <fmt/format.h>

#include <future>

namespace meshplan {
namespace {

using Eigen::VectorXd;

/// The log error that a run is expected to have.
double noiseOf(const Measurement& run) {
    if (run.isOfMemory())
        return 0.01;
    const double ofTunedRun = isSparseOrHybrid(run.plan()) ? 0.04 : 0.02;
    return run.set == Measurement::Set::Tables ? ofTunedRun : 1.5 * ofTunedRun;
}

} // namespace

double Fitter::Unknown::valueAt(double spreads) const {
    const double above = prior - least;
    if (!most)
        return least + above * std::exp(spreads * spread * prior / above);
    const double width = *most - least;
    const double odds =
        above / (width - above) * std::exp(spreads * spread * prior * width / (above * (width - above)));
    return least + width * odds / (1 + odds);
}

Fitter::Fitter(const Json& file, const std::vector<Measurement>& runs) : m_runs(runs), m_weights(runs.size()) {
    for (const auto& [name, entry] : file.items()) {
        m_given[name] = entry["value"];
        if (entry["kind"] != "fitted")
            continue;
        m_unknowns.push_back({name, entry["prior"], entry["spread"], entry.value("least", 0.0)});
        if (entry.contains("most"))
            m_unknowns.back().most = entry["most"].get<double>();
    }
    const auto groupOf = [](const Measurement& run) {
        return fmt::format("{} {} {} {}", int(run.set), run.source, run.model, run.plan().gpu->id);
    };
    std::map<std::string, int> sizes;
    for (const Measurement& run : runs)
        ++sizes[groupOf(run)];
    for (Eigen::Index i = 0; const Measurement& run : runs) // many near copies say little more than one
        m_weights[i++] = std::pow(sizes[groupOf(run)], -0.3);

    m_best = VectorXd::Zero(std::ssize(m_unknowns));
    for (int round = 0; round < 10; ++round) {
        m_slopes = slopesAt(m_best);
        descend(m_best, m_slopes, m_weights, 4);
    }
}

Constants Fitter::without(const std::function<bool(const Measurement&)>& isLeftOut) const {
    VectorXd weights = m_weights;
    for (Eigen::Index i = 0; const Measurement& run : m_runs)
        weights[i++] *= isLeftOut(run) ? 0 : 1;
    VectorXd point = m_best;
    descend(point, m_slopes, weights, 12);
    if ((point - m_best).lpNorm<Eigen::Infinity>() > 1)
        descend(point, slopesAt(point), weights, 8);
    return constantsAt(point);
}

Constants Fitter::constantsAt(const VectorXd& point) const {
    Constants values = m_given;
    for (Eigen::Index i = 0; const Unknown& unknown : m_unknowns)
        values[unknown.name] = unknown.valueAt(point[i++]);
    return values;
}

VectorXd Fitter::residualsAt(const VectorXd& point) const {
    const Constants values = constantsAt(point);
    VectorXd errors(m_runs.size());
    std::map<std::string_view, std::pair<double, int>> sweeps;
    for (Eigen::Index i = 0; const Measurement& run : m_runs) {
        errors[i] = std::log(run.predict(values) / run.measured);
        sweeps[run.sweep].first += errors[i++];
        ++sweeps[run.sweep].second;
    }
    for (Eigen::Index i = 0; const Measurement& run : m_runs) {
        // A sweep speaks more of order than of level, since its runs share their software and system.
        if (const auto [sum, count] = sweeps[run.sweep]; !run.sweep.empty())
            errors[i] -= (run.isWeak ? 0.7 : 0.4) * sum / count;
        errors[i++] /= noiseOf(run);
    }
    return errors;
}

Eigen::MatrixXd Fitter::slopesAt(const VectorXd& point) const {
    constexpr double nudge = 0.01;
    const VectorXd errors = residualsAt(point);
    Eigen::MatrixXd slopes(errors.size(), point.size());
    const auto everyOther = [&](Eigen::Index first) {
        for (Eigen::Index i = first; i < point.size(); i += 2)
            slopes.col(i) = (residualsAt(point + nudge * VectorXd::Unit(point.size(), i)) - errors) / nudge;
    };
    auto others = std::async(std::launch::async, everyOther, 1);
    everyOther(0);
    others.get();
    return slopes;
}

/// Gauss-Newton on a loss that grows only linearly, so that one odd run cannot pull far.
void Fitter::descend(VectorXd& point, const Eigen::MatrixXd& slopes, const VectorXd& weights, int steps) const {
    for (int step = 0; step < steps; ++step) {
        const VectorXd errors = residualsAt(point);
        const VectorXd robust = weights.array() / (1 + errors.array().square()).sqrt();
        const Eigen::MatrixXd weighted = slopes.transpose() * robust.asDiagonal();
        const Eigen::MatrixXd curvature = weighted * slopes + Eigen::MatrixXd::Identity(point.size(), point.size());
        const VectorXd change = curvature.llt().solve(weighted * errors + point);
        point -= change * std::min(0.7, 1 / change.lpNorm<Eigen::Infinity>());
    }
}

} // namespace meshplan
