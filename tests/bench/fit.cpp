// Refits the constants marked "fitted" to the runs in tests/data, and prints the errors on runs that a fit left out.
// Usage: meshplan-fit [--write | --check] [--quick] [--runs]
//   --write  stores the constants, and the errors in tests/data/errors.json
//   --check  fails if an error is worse than the stored one, or if the stored constants are not those of the fit
//   --quick  leaves nothing out
//   --runs   prints each run's error, fitted and with its source left out, and where its step goes
#include "tests/reference/accuracy.h"
#include "tests/reference/fitter.h"
#include "tests/reference/reference.h"

#include <fmt/ranges.h>

#include <set>

using namespace meshplan;

namespace {

/// A way to predict every run: by the fit of all, or by a fit that saw nothing of the run's model, source or site.
struct Column {
    std::string name;
    std::map<std::string, Constants> fits;
    Predictors predictors;
};

/// NVIDIA's own systems are not left out as one site, since little would be left to fit.
Column leavingOut(std::string name, std::string Measurement::* fold, const Fitter& fitter,
                  const std::vector<Measurement>& runs) {
    Column column{std::move(name)};
    for (const Measurement& run : runs) {
        const std::string& key = run.*fold;
        const bool isJudged = !key.empty() && key != "nvidia";
        if (isJudged && !column.fits.contains(key))
            column.fits[key] = fitter.without([&](const Measurement& other) { return other.*fold == key; });
        column.predictors.push_back(isJudged ? &column.fits.at(key) : nullptr);
    }
    return column;
}

void printRuns(const std::vector<Measurement>& runs, const Constants& fitted, const Predictors& heldOut) {
    for (size_t i = 0; i < runs.size(); ++i) {
        const Measurement& run = runs[i];
        const Estimate figures = run.layout.estimateOn(run.site, fitted);
        Strings shares;
        for (size_t part = 0; part < figures.seconds.size() && !run.isOfMemory(); ++part) {
            if (const double percent = 100 * figures.seconds[part] / figures.stepSeconds; percent >= 3)
                shares.push_back(fmt::format("{:.3} {:.0f}", timePartNames[part].key, percent));
        }
        fmt::print("{:+6.1f} {:+6.1f}  {}  {}  {}\n", 100 * (run.predict(fitted) / run.measured - 1),
                   100 * (run.predict(*heldOut[i]) / run.measured - 1), run.source, run.label, fmt::join(shares, ", "));
    }
}

/// Prints them too. Returns the percentages by column and figure.
Json errorsOf(const std::vector<Measurement>& runs, const std::vector<Column>& columns, const Json& stored,
              Strings& worse) {
    constexpr double tolerancePoints = 0.3;
    Json errors;
    for (const Column& column : columns) {
        std::vector<Figure> figures = accuracy(runs, column.predictors);
        figures.push_back(errorAfterThreeRuns(runs, column.predictors));
        fmt::print("\n{}\n", column.name);
        for (const Figure& figure : figures) {
            if (figure.cases == 0)
                continue;
            fmt::print("  {:38} {:4} cases {:5.1f} %\n", figure.name, figure.cases, figure.percent);
            errors[column.name][figure.name] = std::round(10 * figure.percent) / 10;
            const double before = stored.value(column.name, Json::object()).value(figure.name, figure.percent);
            const double onePoint = 100.0 / figure.cases; // a single case can cross a line by rounding
            if (figure.isBetterHigher ? figure.percent < before - onePoint - tolerancePoints
                                      : figure.percent > before + tolerancePoints)
                worse.push_back(fmt::format("{}: {} was {} %", column.name, figure.name, before));
        }
    }
    return errors;
}

std::string constantsText(Json file, const Constants& values) {
    Strings lines;
    for (const auto& [name, entry] : file.items()) {
        entry["value"] = toNumber<double>(fmt::format("{:.4g}", values.at(name))).value_or(0);
        lines.push_back(fmt::format("  \"{}\": {}", name, toJsonText(entry)));
    }
    return fmt::format("{{\n{}\n}}\n", fmt::join(lines, ",\n"));
}

} // namespace

int main(int argc, char** argv) try {
    const std::set<std::string> flags(argv + 1, argv + argc);
    const Path constantsPath = sourcePath("resources/catalog/constants.json");
    const Path errorsPath = sourcePath("tests/data/errors.json");
    const Json file = fromJsonText(readText(constantsPath));
    const std::vector<Measurement> runs = measurements();
    const Fitter fitter(file, runs);
    const Constants fitted = fitter.constants();

    std::vector<Column> columns{{.name = "Fitted", .predictors = Predictors(runs.size(), &fitted)}};
    columns.reserve(4); // a copied column would point into the one that it came from
    if (!flags.contains("--quick")) {
        columns.push_back(leavingOut("Model left out", &Measurement::model, fitter, runs));
        columns.push_back(leavingOut("Source left out", &Measurement::source, fitter, runs));
    }
    if (flags.contains("--runs"))
        printRuns(runs, fitted, columns.back().predictors);
    if (!flags.contains("--quick"))
        columns.push_back(leavingOut("Site left out", &Measurement::place, fitter, runs));

    Strings faults;
    const Json errors = errorsOf(runs, columns, fromJsonText(readText(errorsPath)), faults);
    for (const auto& [name, entry] : file.items()) {
        if (std::abs(fitted.at(name) - entry["value"].get<double>()) > 0.02 * fitted.at(name))
            faults.push_back(fmt::format("{} is stored as {}, but fits as {:.4g}", name, toJsonText(entry["value"]),
                                         fitted.at(name)));
    }
    if (flags.contains("--write")) {
        writeAtomically(constantsPath, constantsText(file, fitted));
        if (!flags.contains("--quick"))
            writeAtomically(errorsPath, errors.dump(2) + "\n");
    }
    if (!flags.contains("--check") || faults.empty())
        return 0;
    fmt::print(stderr, "\n{}\nMend the estimator, or store a deliberate change with --write.\n",
               fmt::join(faults, "\n"));
    return 1;
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
}
