#include "model/runs/diagnosis.h"

#include "model/advise/fixes.h"
#include "model/cluster/slurm/endings.h"
#include "model/estimate/estimate.h"
#include "model/plan/planfile.h"
#include "model/rules/rules.h"

#include <QRegularExpression>

#include <fmt/ranges.h>

namespace meshplan {
namespace {

struct Cause {
    std::string_view name;    ///< stored in the history and printed as JSON, so it never changes
    std::string_view pattern; ///< valid for both grep -E and PCRE
    std::string_view advice;
    bool isSymptom = false;
    std::optional<JobState::Kind> state; ///< that shows it without any log
};

constexpr Cause bySlurm(std::string_view name, const SlurmEnding& ending, std::string_view advice) {
    return {.name = name, .pattern = ending.pattern, .advice = advice, .state = ending.state};
}

constexpr std::string_view gpuMemory = "GPU memory";
constexpr std::string_view fragmentation = "fragmented GPU memory";
constexpr std::string_view noLogFolder = "no log folder";
constexpr std::string_view timeLimit = "time limit";

constexpr std::array<Cause, 18> causes{{
    {gpuMemory, "CUDA out of memory|Cuda failure 2 'out of memory'",
     "A GPU ran out of memory. Choose a layout with more room."},
    {fragmentation, "", "A GPU had room, but in pieces too small to use. Expandable segments usually cure that."},
    bySlurm("host memory", endedByHostMemory,
            "A node ran out of CPU memory. Ask for whole nodes, or use fewer data-loader workers; another GPU layout "
            "will not "
            "help."),
    {"gated model", "GatedRepoError|Cannot access gated repo|trying to access a gated repo",
     "Hugging Face wants a token for this model. Accept its licence there, and store HF_TOKEN among the cluster's "
     "secrets."},
    {"missing mount", "enroot-mount: failed to mount|source path does not exist|mount source .* doesn't exist",
     "A mount's source does not exist on the compute nodes. Correct the profile's mounts."},
    {"image not fetched",
     "pyxis: failed to import docker image|could not open image|While making image from oci registry",
     "The container image could not be fetched or opened. Check the profile's image and your registry login."},
    {"no container runtime", "unrecognized option '--container-image|apptainer: (No such file|command not found)",
     "The compute nodes lack the profile's container runtime. Choose another, or load it in the profile's setup."},
    {"wrong image",
     "ImportError: cannot import name|got an unexpected keyword argument|No module named "
     "'(nemo|megatron|fiddle)|meshplan: the plan is for",
     "The image's libraries are not those of the plan's target. Use the image of the plan's release."},
    {"bad layout",
     "is not divisible by|should be divisible by|must be a multiple of|conflicts with "
     "pipeline_model_parallel_layout|should range in \\[PP=|the job contradicts its plan",
     "The library refused the sizes. Look for a recipe override or line that changes them."},
    {"checkpoint folder", "meshplan: the checkpoint folder was refused",
     "The checkpoint folder belongs to another training, or to another live run. The log says which."},
    {"slow step", "meshplan: a step took", "A step took longer than the plan's step_time_limit. Look for a slow node."},
    bySlurm(timeLimit, endedByTimeLimit,
            "The job reached its time limit. Raise the profile's time_limit, or run a chain; if it was "
            "saving, raise signal_seconds."),
    bySlurm("preemption", endedByPreemption, "A job of higher priority took the nodes."),
    bySlurm("node failure", endedByNodeFailure, "A node failed."),
    {noLogFolder, "", "Slurm could not start the job. The compute nodes probably cannot see the profile's job_dir."},
    {"container failure", "pyxis: couldn't start container",
     "The container did not start. The lines before this in the log say why.", true},
    {"NCCL timeout", "Watchdog caught collective operation timeout|DeepEP timeout check failed",
     "GPUs waited in vain for one of their number. No earlier error was found, so suspect a hung or slow node.", true},
    {"network failure", "ncclSystemError", "NCCL lost a peer or the network. Tell the administrators if it recurs.",
     true},
}};

/// PyTorch's message says how much it holds without using it.
bool isFragmented(const std::string& line) {
    static const QRegularExpression unused(R"(([0-9.]+) GiB is reserved by PyTorch but unallocated)");
    static const QRegularExpression total(R"(total capacity of ([0-9.]+) GiB)");
    const QString text = QString::fromStdString(line);
    return unused.match(text).captured(1).toDouble() > std::max(3.0, 0.06 * total.match(text).captured(1).toDouble());
}

} // namespace

std::string failurePattern() {
    Strings patterns;
    for (const Cause& cause : causes) {
        if (!cause.pattern.empty())
            patterns.emplace_back(cause.pattern);
    }
    return fmt::to_string(fmt::join(patterns, "|"));
}

std::string diagnose(std::string_view log, const JobState& state, std::string_view reason) {
    std::string_view symptom;
    const std::string any = failurePattern();
    for (const std::string& line : words(log, "\r\n")) {
        if (!matches(line, any))
            continue;
        for (const Cause& cause : causes) {
            if (cause.pattern.empty() || !matches(line, cause.pattern))
                continue;
            if (!cause.isSymptom)
                return std::string(cause.name == gpuMemory && isFragmented(line) ? fragmentation : cause.name);
            if (symptom.empty())
                symptom = cause.name;
        }
    }
    for (const Cause& cause : causes)
        if (cause.state && state == *cause.state)
            return std::string(cause.name);
    return std::string(reason == launchFailureReason ? noLogFolder : symptom);
}

std::string adviceFor(std::string_view cause) {
    const auto* const found = std::ranges::find(causes, cause, &Cause::name);
    return found == causes.end() ? "" : std::string(found->advice);
}

std::vector<Fix> fixesForFailure(std::string_view cause, const Plan& plan, const Site& site,
                                 const std::stop_token& stop) {
    const auto valid = [&](const Json& set) { return countErrors(changed(plan, set), site) == 0; };
    if (const Json set = {{"expandable_segments", true}};
        cause == fragmentation && !resolve(plan).expandableSegments && valid(set))
        return {{"Use expandable segments", set}};
    if (cause == timeLimit && plan.isBenchmark() && plan.steps > 1)
        return {{fmt::format("Use steps {}", plan.steps / 2), {{"steps", plan.steps / 2}}}};
    const auto figures = estimate(plan, site);
    if ((cause != gpuMemory && cause != fragmentation) || !figures)
        return {};
    // The run has shown that this much is too much, whatever the estimate says; so search as if the GPU were smaller.
    Gpu smaller = *plan.gpu;
    smaller.memoryGib = std::min(smaller.memoryGib, 0.9 * figures->fullest().totalBytes / gib);
    Plan tighter = plan;
    tighter.gpu = std::make_shared<Gpu>(smaller);
    return memoryFixes(tighter, site, stop);
}

} // namespace meshplan
