#pragma once

// What a run leaves on the cluster, and what can be made of it.

#include "model/runs/tracker.h"

namespace meshplan {

/// Paths as the run's jobs see them. With several seeds, each has its own checkpoints and exports below seed-N.
struct Places {
    std::string job;
    std::string logs;
    std::string checkpoints; ///< empty for a benchmark
    std::string exports;     ///< empty if the model cannot be exported
    std::string model;       ///< the export that the run ends with; empty if it makes none

    /// Those that it has, each with a label.
    [[nodiscard]] std::vector<std::pair<std::string, std::string>> labelled() const;
};

Places placesOf(const Run& run);

/// A job resolves its paths in its own folder.
std::string pathInRun(const Run& run, const std::string& path, const char* fallback);
std::string checkpointFolderOf(const Run& run, const Plan& plan);

struct ExportRequest {
    std::optional<int> step; ///< absent means the last
    Export kind = Export::HuggingFace;
};

/// Queues the export of one of the run's checkpoints, as a run of its own. Throws an InputError if there can be none.
Submission submitExport(History& history, Cluster& cluster, const Run& run, const ExportRequest& request);

/// The keys of a plan that fine-tunes what the run has trained; the user still has to name the data. Throws an
/// InputError if the run leaves nothing to start from.
Json keysToFineTune(const Run& run);

} // namespace meshplan
