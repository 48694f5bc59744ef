#pragma once

#include "tests/reference/measurement.h"

#include <Eigen/Core>

#include <functional>

namespace meshplan {

/// Fits the constants that constants.json marks as fitted. The unknown for each is how many spreads it lies from its
/// prior, on a scale that never reaches its bounds.
class Fitter {
public:
    /// Fits all the runs, which must outlive it.
    Fitter(const Json& file, const std::vector<Measurement>& runs);

    [[nodiscard]] Constants constants() const { return constantsAt(m_best); }
    /// The fit of the other runs alone. It starts from the fit of all, and reuses its slopes until it is near.
    [[nodiscard]] Constants without(const std::function<bool(const Measurement&)>& isLeftOut) const;

private:
    struct Unknown {
        std::string name;
        double prior = 0;
        double spread = 0;
        double least = 0;
        std::optional<double> most;

        [[nodiscard]] double valueAt(double spreads) const;
    };

    [[nodiscard]] Constants constantsAt(const Eigen::VectorXd& point) const;
    [[nodiscard]] Eigen::VectorXd residualsAt(const Eigen::VectorXd& point) const;
    [[nodiscard]] Eigen::MatrixXd slopesAt(const Eigen::VectorXd& point) const;
    void descend(Eigen::VectorXd& point, const Eigen::MatrixXd& slopes, const Eigen::VectorXd& weights,
                 int steps) const;

    const std::vector<Measurement>& m_runs;
    Constants m_given;
    std::vector<Unknown> m_unknowns;
    Eigen::VectorXd m_weights;
    Eigen::VectorXd m_best;
    Eigen::MatrixXd m_slopes; ///< at m_best
};

} // namespace meshplan
