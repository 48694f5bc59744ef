#pragma once

#include "model/site/site.h"

namespace meshplan {

struct JobFile {
    std::string name;
    std::string text;
    bool executable = false;
};

/// What a step asks of the cluster.
struct Resources {
    int nodes = 1;
    int tasksPerNode = 1;
    bool needsWholeNodes = false;
    bool needsGpus = true;       ///< one for each task; a step that does not gets one only where the site insists
    int cpusPerTask = 0;         ///< 0 leaves that to the site
    long long wantedSeconds = 0; ///< where the profile's limit, which is chosen for training, may be too short
};

/// A question about a path of the plan, which only the cluster can answer.
struct FileTest {
    std::string path;
    bool exists = true;
};

/// One Python script, run as a batch job of its own.
struct Step {
    enum class Phase : std::uint8_t {
        Before,
        Training, ///< a chain of jobs, which saves before its time limit
        After,    ///< runs once the training has reached its end, in whichever job of the chain
    };

    std::string name;
    Phase phase = Phase::Before;
    Resources resources;
    bool isSharedBySeeds = false;    ///< one run of it, before all others, serves every seed
    bool isRestartable = false;      ///< it keeps what it has done, so it is requeued at its time limit
    std::vector<FileTest> onlyIfAny; ///< it is left out unless one of these holds; none means always
    std::string python;

    [[nodiscard]] bool trains() const { return phase == Phase::Training; }
};

/// What a target makes of a plan.
struct Job {
    std::vector<Step> steps;      ///< in the order in which they run
    std::vector<JobFile> modules; ///< what their scripts import
};

inline constexpr std::string_view trainingStepName = "train";
inline constexpr std::string_view importStepName = "import";
inline constexpr std::string_view exportStepName = "export";
inline constexpr std::string_view measuringStepName = "measure";

/// The step that takes all the plan's GPUs.
Step trainingStep(const Plan& plan, std::string python);

/// A file of resources/templates that goes along unchanged.
JobFile jobModule(const std::string& name);

/// The container image, as the profile's runtime spells it.
std::string imageOf(const Plan& plan, const Profile& profile);
/// Whether an image is a file on the cluster, as against a name in a registry.
bool isImageFile(std::string_view image);

} // namespace meshplan
