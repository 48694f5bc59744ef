// Refits the constants marked "fitted" to the runs in tests/data, and prints the errors on runs that a fit left out.
// Usage: meshplan-fit [--write] [--quick] [--all]
#include "tests/reference/accuracy.h"
#include "tests/reference/reference.h"

#include <Eigen/Cholesky>
#include <fmt/ranges.h>

#include <future>
#include <numeric>
#include <set>

using namespace meshplan;
using Eigen::VectorXd;
using Set = Measurement::Set;

namespace {

/// The unknowns: for each fitted constant, how many spreads its logarithm lies from its prior.
class Fitter {
public:
    Fitter(const Json& file, std::vector<const Measurement*> runs) : m_file(file), m_runs(std::move(runs)) {
        for (const auto& [name, entry] : file.items())
            if (entry["kind"] == "fitted")
                m_names.push_back(name);
        std::map<std::string, int> sizes;
        for (const Measurement* run : m_runs)
            ++sizes[groupOf(*run)];
        for (const Measurement* run : m_runs) // many near copies say little more than one
            m_weights.push_back(std::pow(sizes[groupOf(*run)], -0.3));
    }

    [[nodiscard]] VectorXd prior() const { return VectorXd::Zero(std::ssize(m_names)); }

    [[nodiscard]] Constants constants(const VectorXd& x) const {
        Constants values = builtInConstants();
        for (Eigen::Index i = 0; const std::string& name : m_names)
            values[name] =
                m_file[name]["prior"].get<double>() * std::exp(m_file[name]["spread"].get<double>() * x[i++]);
        return values;
    }

    /// Gauss-Newton on a loss that grows only linearly, so that one odd run cannot pull far.
    [[nodiscard]] VectorXd fit(VectorXd x, int rounds) const {
        for (int round = 0; round < rounds; ++round) {
            const VectorXd errors = residuals(x);
            Eigen::MatrixXd slopes(errors.size(), x.size());
            for (Eigen::Index i = 0; i < x.size(); ++i)
                slopes.col(i) = (residuals(x + 0.01 * VectorXd::Unit(x.size(), i)) - errors) / 0.01;
            VectorXd weights(errors.size());
            for (Eigen::Index i = 0; i < errors.size(); ++i)
                weights[i] = m_weights[i] / std::sqrt(1 + errors[i] * errors[i]);
            const Eigen::MatrixXd weighted = slopes.transpose() * weights.asDiagonal();
            x -= 0.8 *
                 (weighted * slopes + Eigen::MatrixXd::Identity(x.size(), x.size())).llt().solve(weighted * errors + x);
        }
        return x;
    }

private:
    static std::string groupOf(const Measurement& run) {
        return fmt::format("{} {} {}", int(run.set), run.pair, run.sweep);
    }

    /// Log errors, in units of the noise that each kind of run is expected to have.
    [[nodiscard]] VectorXd residuals(const VectorXd& x) const {
        const Constants values = constants(x);
        VectorXd errors(m_runs.size());
        std::map<std::string, std::pair<double, int>> sweeps;
        for (Eigen::Index i = 0; const Measurement* run : m_runs) {
            errors[i] = std::log(run->predict(values) / run->measured);
            sweeps[run->sweep].first += errors[i++];
            ++sweeps[run->sweep].second;
        }
        for (Eigen::Index i = 0; const Measurement* run : m_runs) {
            // A sweep speaks mostly of order: its software and system are its own.
            if (run->set == Set::Sweep)
                errors[i] -= (run->firm ? 0.7 : 0.95) * sweeps[run->sweep].first / sweeps[run->sweep].second;
            const Architecture& a = run->plan.architecture();
            const double timeSpread = a.experts > 0 || a.hybrid ? 0.05 : 0.025;
            errors[i++] /= run->set == Set::Memory ? 0.01 : timeSpread;
        }
        return errors;
    }

    const Json& m_file;
    std::vector<const Measurement*> m_runs;
    std::vector<double> m_weights;
    Strings m_names;
};

std::vector<const Measurement*> allBut(const std::vector<Measurement>& runs, const std::string& pair) {
    std::vector<const Measurement*> kept;
    for (const Measurement& run : runs)
        if (run.pair != pair)
            kept.push_back(&run);
    return kept;
}

/// Each run as predicted by a fit that saw no run of its model on its GPU, and so none of its sweep.
std::vector<double> heldOut(const Json& file, const std::vector<Measurement>& runs) {
    std::set<std::string> distinct;
    for (const Measurement& run : runs)
        distinct.insert(run.pair);
    const Strings pairs(distinct.begin(), distinct.end());
    std::vector<double> predicted(runs.size());
    const auto everyOther = [&](size_t first) {
        for (size_t fold = first; fold < pairs.size(); fold += 2) {
            const Fitter fitter(file, allBut(runs, pairs[fold]));
            const Constants values = fitter.constants(fitter.fit(fitter.prior(), 10));
            for (size_t i = 0; i < runs.size(); ++i)
                if (runs[i].pair == pairs[fold])
                    predicted[i] = runs[i].predict(values);
        }
    };
    auto other = std::async(std::launch::async, everyOther, 1);
    everyOther(0);
    other.get();
    return predicted;
}

void printRuns(const std::vector<Measurement>& runs, const std::vector<double>& predicted, bool all) {
    std::vector<size_t> order(runs.size());
    std::ranges::iota(order, 0);
    std::ranges::stable_sort(order, {}, [&](size_t i) { return -std::abs(predicted[i] / runs[i].measured - 1); });
    for (const auto& [set, title] :
         {std::pair{Set::Published, "Published throughput"}, {Set::Sweep, "Sweeps"}, {Set::Memory, "Peak memory"}}) {
        fmt::print("\n{}, worst first\n", title);
        for (int shown = 0; const size_t i : order)
            if (runs[i].set == set && (all || shown++ < 10))
                fmt::print("{:+6.1f} % {:9.1f}  {}\n", 100 * (predicted[i] / runs[i].measured - 1), runs[i].measured,
                           runs[i].label);
    }
}

void printSummary(std::string_view title, const Accuracy& result) {
    fmt::print("\n{}\n", title);
    for (const auto& [name, e] : {std::pair{"dense throughput", result.dense},
                                  {"MoE and hybrid throughput", result.moe},
                                  {"peak memory", result.memory},
                                  {"peak memory, simumax", result.simumax}})
        fmt::print("  {:26} {:3} runs, mean {:4.1f} %, four in five within {:4.1f} %, worst {:4.1f} %\n", name, e.count,
                   100 * e.mean, 100 * e.fourInFive, 100 * e.worst);
    for (const auto& [name, r] : {std::pair{"firm sweeps", result.firmSweeps}, {"other sweeps", result.otherSweeps}})
        fmt::print("  {:26} {:3} pairs, {:4.1f} % in order, pick {:.1f} % behind the best\n", name, r.pairs,
                   100 * r.rightOrder, 100 * r.regret);
}

} // namespace

int main(int argc, char** argv) try {
    const std::set<std::string> flags(argv + 1, argv + argc);
    const Path path = sourcePath("resources/catalog/constants.json");
    Json file = fromJsonText(readText(path));
    const std::vector<Measurement> runs = measurements();
    const Fitter fitter(file, allBut(runs, ""));
    Constants values = fitter.constants(fitter.fit(fitter.prior(), 20));
    std::vector<double> fitted;
    std::ranges::transform(runs, std::back_inserter(fitted),
                           [&](const Measurement& run) { return run.predict(values); });
    const bool quick = flags.contains("--quick");
    const std::vector<double> unseen = quick ? fitted : heldOut(file, runs);
    printRuns(runs, unseen, flags.contains("--all"));
    printSummary("On the runs that were fitted", accuracy(runs, fitted));
    if (!quick) {
        const Accuracy result = accuracy(runs, unseen);
        printSummary("Held out, by model and GPU", result);
        values["error.time_dense"] = result.dense.fourInFive;
        values["error.time_moe"] = result.moe.fourInFive;
    }
    if (flags.contains("--write")) {
        Strings lines;
        for (const auto& [name, entry] : file.items()) {
            entry["value"] = toNumber<double>(fmt::format("{:.4g}", values[name])).value_or(0);
            lines.push_back(fmt::format("  \"{}\": {}", name, toJsonText(entry)));
        }
        writeAtomically(path, fmt::format("{{\n{}\n}}\n", fmt::join(lines, ",\n")));
    }
    return 0;
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
}
