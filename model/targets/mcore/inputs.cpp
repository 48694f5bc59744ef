#include "model/targets/mcore/inputs.h"
#include "model/blocks/blocks.h"

#include <fmt/format.h>

#include <cmath>

namespace meshplan {
namespace {

std::string preparedCode(PythonScript& script, const std::string& name) {
    return fmt::format("{}({})", script.use("job", "prepared"), name);
}

void writeCheckOfStart(PythonScript& script, const Resolved& plan) {
    const Architecture& architecture = plan.architecture();
    std::string indent = "    ";
    // A run that has saved needs its start no more, unless it saves only adapters.
    if (!plan.isBenchmark() && plan.task != Task::Lora) {
        script.line(fmt::format("    if not {}(checkpoints):", script.use("checkpoints", "has_checkpoint")));
        indent += "    ";
    }
    script.call(indent, script.use("checkpoints", "check_start"),
                {{"", "start"},
                 {"layers", pythonLiteral(architecture.layers)},
                 {"vocabulary", pythonLiteral(architecture.vocab)},
                 {"multiple", pythonLiteral(architecture.vocabMultiple)}});
}

} // namespace

Step importStep(const Resolved& plan, const std::string& library, const std::string& convert) {
    PythonScript script("Converts the Hugging Face weights, unless the cache has them already.");
    script.set("name", plan.architecture().hfId);
    script.line("\n\ndef convert(folder):\n" + convert);
    script.line(
        "\n\n# The checkpoint writer starts a process that loads this file again.\nif __name__ == \"__main__\":");
    script.call("    ", script.use("inputs", "import_weights"),
                {{"", "name"}, {"", pythonLiteral(library)}, {"", "convert"}});
    // It downloads, converts and writes the whole model, in one node's memory.
    constexpr double bytesPerSecond = 25e6; // an allowance for a slow link, not a measurement
    constexpr long long startSeconds = 1800;
    const long long minutes = std::llround(2 * parameterCount(*plan.model) / bytesPerSecond / 60);
    return {.name = "import",
            .resources = {.needsWholeNodes = true, .wantedSeconds = startSeconds + 60 * minutes},
            .isSharedBySeeds = true,
            .python = script.text()};
}

Step importStepOfBridge(const Resolved& plan) {
    return importStep(plan, "megatron-bridge",
                      "    from megatron.bridge import AutoBridge\n\n"
                      "    AutoBridge.import_ckpt(name, folder)");
}

Step prepareStep(const Resolved& plan, const std::string& root, const std::string& module) {
    const bool pretrain = plan.task == Task::Pretrain;
    PythonScript script(pretrain
                            ? "Builds the sample index on one node, so that the whole allocation need not wait for it."
                            : "Packs and counts the examples on one node, at the length that training uses.");
    script.line("if __name__ == \"__main__\":");
    PythonScript::Arguments arguments{{"", script.use("train", root)}};
    if (pretrain) {
        arguments.emplace_back("", pythonLiteral(plan.indexDir.empty() ? "index" : plan.indexDir));
        arguments.emplace_back("", script.use("train", "training_data"));
        arguments.emplace_back("", plan.validationData.empty() ? "[]" : script.use("train", "validation_data"));
    } else if (!plan.isBenchmark()) {
        arguments.emplace_back("", pythonLiteral(plan.givenData.front()));
    }
    script.call("    ", script.use(module, pretrain ? "build_index" : "prepare_examples"), arguments);
    // An index is built for one seed, but packed examples serve all.
    return {.name = "prepare", .isSharedBySeeds = !pretrain, .python = script.text()};
}

std::string examplesCode(PythonScript& script) {
    return preparedCode(script, R"("examples")");
}

std::string indexCode(PythonScript& script) {
    return preparedCode(script, script.use("job", "INDEX"));
}

void writeFolders(PythonScript& script, const Resolved& plan) {
    script.section(plan.isBenchmark() ? "A benchmark saves nothing"
                                      : "Checkpoints: resume from the last one, and save before the time limit");
    if (plan.weights.areImported())
        script.line("start = " + preparedCode(script, R"("weights")"));
    else if (!plan.initialCheckpoint.empty())
        script.call("start = ", script.use("pathlib", "Path"), {{"", pythonLiteral(plan.initialCheckpoint)}});
    if (plan.isBenchmark())
        return;
    std::string folder = fmt::format("{}({}).absolute()", script.use("pathlib", "Path"),
                                     pythonLiteral(plan.checkpointDir.empty() ? "checkpoints" : plan.checkpointDir));
    if (plan.seeds.size() > 1)
        folder += fmt::format(" / f\"seed-{{{}}}\"", seedCode(script, plan));
    script.line("checkpoints = " + folder);
    script.call("", script.use("stopping", "survive_term"), {});
}

void writeStartChecks(PythonScript& script, const Resolved& plan) {
    PythonScript::Arguments inputs; // by role
    if (plan.weights.areImported())
        inputs.emplace_back("weights", R"("weights")");
    if (plan.data.isPrepared)
        inputs.emplace_back("data", plan.task == Task::Pretrain ? script.use("job", "INDEX") : R"("examples")");
    if (!inputs.empty()) {
        PythonScript::Arguments names;
        for (const auto& [role, name] : inputs)
            names.emplace_back("", name);
        script.call("    ", script.use("start", "require_prepared"), names);
    }
    if (!inputs.empty() && !plan.isBenchmark()) {
        inputs.emplace(inputs.begin(), "", "checkpoints");
        script.call("    ", script.use("start", "require_same_inputs"), inputs);
    }
    if (!plan.isBenchmark())
        script.call("    ", script.use("start", "leave_if_finished"),
                    {{"", script.use("checkpoints", "saved_steps") + "(checkpoints)"},
                     {"last_step", pythonLiteral(plan.steps)}});
    if (!plan.initialCheckpoint.empty() && plan.architecture().visionLayers == 0)
        writeCheckOfStart(script, plan);
}

std::vector<JobFile> jobModules(const Resolved& plan, const std::string& folder, const std::string& dataModule) {
    Strings files{"job.py", "stopping.py", folder + "/callbacks.py"};
    if (plan.weights.areImported() || plan.data.isPrepared)
        files.insert(files.end(), {"cache.py", "inputs.py"});
    if (plan.data.isPrepared)
        files.push_back(fmt::format("{}/{}.py", folder, dataModule));
    if (plan.weights.areLoaded() || plan.data.isPrepared)
        files.insert(files.end(), {"start.py", folder + "/checkpoints.py"});
    std::vector<JobFile> modules;
    std::ranges::transform(files, std::back_inserter(modules), jobModule);
    return modules;
}

std::string seedCode(PythonScript& script, const Resolved& plan) {
    return fmt::format("{}({})", script.use("job", "seed"), plan.seeds.front());
}

} // namespace meshplan
