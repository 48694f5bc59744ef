#include "model/targets/mcore/inputs.h"
#include "model/blocks/blocks.h"

#include <fmt/format.h>

#include <cmath>

namespace meshplan {
namespace {

std::string preparedCode(PythonScript& py, const std::string& name) {
    return fmt::format("{}({})", py.use("job", "prepared"), name);
}

void writeCheckOfStart(PythonScript& py, const Resolved& plan) {
    const Architecture& architecture = plan.architecture();
    std::string indent = "    ";
    // A run that has saved needs its start no more, unless it saves only adapters.
    if (!plan.isBenchmark() && plan.task != Task::Lora) {
        py.line(fmt::format("    if not {}(checkpoints):", py.use("checkpoints", "has_checkpoint")));
        indent += "    ";
    }
    py.call(indent, py.use("checkpoints", "check_start"),
            {{"", "start"},
             {"layers", pythonLiteral(architecture.layers)},
             {"vocabulary", pythonLiteral(architecture.vocab)},
             {"multiple", pythonLiteral(architecture.vocabMultiple)}});
}

} // namespace

Step importStep(const Resolved& plan, const std::string& library, const std::string& convert) {
    PythonScript py("Converts the Hugging Face weights, unless the cache has them already.");
    py.set("name", plan.architecture().hfId);
    py.line("\n\ndef convert(folder):\n" + convert);
    py.line("\n\n# The checkpoint writer starts a process that loads this file again.\nif __name__ == \"__main__\":");
    py.call("    ", py.use("inputs", "import_weights"), {{"", "name"}, {"", pythonLiteral(library)}, {"", "convert"}});
    // It downloads, converts and writes the whole model, in one node's memory.
    constexpr double bytesPerSecond = 25e6; // an allowance for a slow link, not a measurement
    constexpr long long startSeconds = 1800;
    const long long minutes = std::llround(2 * parameterCount(*plan.model) / bytesPerSecond / 60);
    return {.name = "import",
            .resources = {.needsWholeNodes = true, .wantedSeconds = startSeconds + 60 * minutes},
            .isSharedBySeeds = true,
            .python = py.text()};
}

Step prepareStep(const Resolved& plan, const std::string& root) {
    const bool pretrain = plan.task == Task::Pretrain;
    PythonScript py(pretrain ? "Builds the sample index on one node, so that the whole allocation need not wait for it."
                             : "Packs and counts the examples on one node, at the length that training uses.");
    py.line("if __name__ == \"__main__\":");
    PythonScript::Arguments arguments{{"", py.use("train", root)}};
    if (pretrain) {
        arguments.emplace_back("", pythonLiteral(plan.indexDir.empty() ? "index" : plan.indexDir));
        arguments.emplace_back("", py.use("train", "training_data"));
        arguments.emplace_back("", plan.validationData.empty() ? "[]" : py.use("train", "validation_data"));
    } else if (!plan.isBenchmark()) {
        arguments.emplace_back("", pythonLiteral(plan.givenData.front()));
    }
    py.call("    ", py.use("data", pretrain ? "build_index" : "prepare_examples"), arguments);
    // An index is built for one seed, but packed examples serve all.
    return {.name = "prepare", .isSharedBySeeds = !pretrain, .python = py.text()};
}

std::string examplesCode(PythonScript& py) {
    return preparedCode(py, R"("examples")");
}

std::string indexCode(PythonScript& py) {
    return preparedCode(py, py.use("job", "INDEX"));
}

void writeFolders(PythonScript& py, const Resolved& plan) {
    py.section(plan.isBenchmark() ? "A benchmark saves nothing"
                                  : "Checkpoints: resume from the last one, and save before the time limit");
    if (plan.weights.areImported())
        py.line("start = " + preparedCode(py, R"("weights")"));
    else if (!plan.initialCheckpoint.empty())
        py.call("start = ", py.use("pathlib", "Path"), {{"", pythonLiteral(plan.initialCheckpoint)}});
    if (plan.isBenchmark())
        return;
    std::string folder = fmt::format("{}({}).absolute()", py.use("pathlib", "Path"),
                                     pythonLiteral(plan.checkpointDir.empty() ? "checkpoints" : plan.checkpointDir));
    if (plan.seeds.size() > 1)
        folder += fmt::format(" / f\"seed-{{{}}}\"", seedCode(py, plan));
    py.line("checkpoints = " + folder);
    py.call("", py.use("stopping", "survive_term"), {});
}

void writeStartChecks(PythonScript& py, const Resolved& plan) {
    PythonScript::Arguments inputs; // by role
    if (plan.weights.areImported())
        inputs.emplace_back("weights", R"("weights")");
    if (plan.data.isPrepared)
        inputs.emplace_back("data", plan.task == Task::Pretrain ? py.use("job", "INDEX") : R"("examples")");
    if (!inputs.empty()) {
        PythonScript::Arguments names;
        for (const auto& [role, name] : inputs)
            names.emplace_back("", name);
        py.call("    ", py.use("start", "require_prepared"), names);
    }
    if (!inputs.empty() && !plan.isBenchmark()) {
        inputs.emplace(inputs.begin(), "", "checkpoints");
        py.call("    ", py.use("start", "require_same_inputs"), inputs);
    }
    if (!plan.isBenchmark())
        py.call(
            "    ", py.use("start", "leave_if_finished"),
            {{"", py.use("checkpoints", "saved_steps") + "(checkpoints)"}, {"last_step", pythonLiteral(plan.steps)}});
    if (!plan.initialCheckpoint.empty() && plan.architecture().visionLayers == 0)
        writeCheckOfStart(py, plan);
}

std::vector<JobFile> jobModules(const Resolved& plan, const std::string& folder) {
    Strings files{"job.py", "stopping.py", folder + "/callbacks.py"};
    if (plan.weights.areImported() || plan.data.isPrepared)
        files.insert(files.end(), {"cache.py", "inputs.py"});
    if (plan.data.isPrepared)
        files.push_back(folder + "/data.py");
    if (plan.weights.areLoaded() || plan.data.isPrepared)
        files.insert(files.end(), {"start.py", folder + "/checkpoints.py"});
    std::vector<JobFile> modules;
    std::ranges::transform(files, std::back_inserter(modules), jobModule);
    return modules;
}

std::string seedCode(PythonScript& py, const Resolved& plan) {
    return fmt::format("{}({})", py.use("job", "seed"), plan.seeds.front());
}

} // namespace meshplan
