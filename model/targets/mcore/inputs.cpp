#include "model/targets/mcore/inputs.h"

#include "model/plan/blend.h"
#include "model/targets/mcore/settings.h"

#include <fmt/format.h>

namespace meshplan {
namespace {

/// What a step asks for whose data could be of any size.
constexpr long long secondsForData = 4LL * 3600;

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

bool mayTokenize(const Resolved& plan) {
    return plan.task == Task::Pretrain && plan.data.isPrepared &&
           plan.data.tokenizer != Resolved::Data::Tokenizer::None;
}

Step tokenizingStep(const Resolved& plan) {
    Strings paths = pathsOfBlend(plan.givenData);
    paths.append_range(pathsOfBlend(plan.validationData));
    PythonScript script("Tokenizes those of the plan's data that are raw text, unless the cache has them already.");
    script.set("paths", paths);
    script.line("\nif __name__ == \"__main__\":");
    PythonScript::Arguments arguments{{"", "paths"}, {"", tokenizerCode(script, plan)}};
    if (trustsTokenizerCode(plan))
        arguments.emplace_back("trusts_code", "True");
    script.call("    ", script.use("rawtext", "tokenize_all"), arguments);
    constexpr int cpus = 16; // which every node with GPUs has
    Step step{.name = "tokenizing",
              .resources = {.needsGpus = false, .cpusPerTask = cpus, .wantedSeconds = secondsForData},
              .isSharedBySeeds = true,
              .isRestartable = true,
              .python = script.text()};
    if (std::ranges::none_of(paths, isFileOfRecords)) { // each may be a folder, or the prefix of indexed files
        for (const std::string& path : paths)
            step.onlyIfAny.push_back({.path = path + ".idx", .exists = false});
    }
    return step;
}

/// `sequences` is code for how many of them one pass over the data has.
void writeCountOfSteps(PythonScript& script, const Resolved& plan, const std::string& sequences) {
    PythonScript::Arguments arguments{{"", sequences},
                                      {"epochs", pythonLiteral(plan.epochs.value_or(0))},
                                      {"global_batch", pythonLiteral(plan.globalBatch())}};
    if (!plan.countsSteps())
        arguments.emplace_back("stated", pythonLiteral(plan.steps()));
    else if (plan.warmupSteps || plan.wsdDecaySteps)
        arguments.emplace_back("least", pythonLiteral(plan.warmupSteps.value_or(0) + plan.wsdDecaySteps.value_or(1)));
    script.call("    ", script.use("inputs", "note_steps"), arguments);
}

std::string indexScript(const Resolved& plan, const std::string& root, const std::string& module) {
    PythonScript script("Builds the sample index on one node, so that the whole allocation need not wait for it.");
    if (plan.epochs)
        writeBlends(script, plan);
    script.line("\nif __name__ == \"__main__\":");
    if (plan.epochs) {
        const std::string split = plan.validationData.empty() ? plan.dataSplit : "1,0,0";
        script.call("    tokens = ", script.use("rawtext", "training_tokens"),
                    {{"", "training_data"}, {"", pythonLiteral(split)}});
        writeCountOfSteps(script, plan, fmt::format("tokens // {}", plan.seqLen()));
    }
    script.line("    import train\n");
    script.call("    ", script.use(module, "build_index"),
                {{"", "train." + root},
                 {"", pythonLiteral(plan.indexDir.empty() ? "index" : plan.indexDir)},
                 {"", "train.training_data"},
                 {"", plan.validationData.empty() ? "[]" : "train.validation_data"}});
    return script.text();
}

std::string packingScript(const Resolved& plan, const std::string& root, const std::string& module) {
    PythonScript script("Checks, packs and counts the examples on one node, at the length that training uses.");
    script.line("if __name__ == \"__main__\":");
    PythonScript::Arguments arguments{{"", script.use("train", root)}};
    if (!plan.isBenchmark())
        arguments.emplace_back("", pythonLiteral(plan.givenData.front()));
    const bool counts = plan.epochs && !plan.isBenchmark();
    script.call(counts ? "    sequences = " : "    ", script.use(module, "prepare_examples"), arguments);
    if (counts)
        writeCountOfSteps(script, plan, "sequences");
    return script.text();
}

} // namespace

void addDataSteps(Job& job, const Resolved& plan, const std::string& root, const std::string& module) {
    if (!plan.data.isPrepared)
        return;
    if (mayTokenize(plan))
        job.steps.push_back(tokenizingStep(plan));
    // An index is built for one seed, but packed examples serve all.
    if (plan.task == Task::Pretrain)
        job.steps.push_back({.name = "prepare", .python = indexScript(plan, root, module)});
    else
        job.steps.push_back({.name = "prepare",
                             .resources = {.wantedSeconds = plan.isBenchmark() ? 0 : secondsForData},
                             .isSharedBySeeds = true,
                             .python = packingScript(plan, root, module)});
}

void writeBlends(PythonScript& script, const Resolved& plan) {
    for (const auto& [name, blend] :
         {std::pair{"training_data", plan.givenData}, {"validation_data", plan.validationData}}) {
        if (blend.empty())
            continue;
        script.set(name, blend);
        if (mayTokenize(plan))
            script.line(fmt::format("{0} = {1}({0})", name, script.use("job", "indexed")));
    }
}

std::string examplesCode(PythonScript& script) {
    return preparedCode(script, R"("examples")");
}

std::string indexCode(PythonScript& script) {
    return preparedCode(script, script.use("job", "INDEX"));
}

std::string checkpointFolderCode(PythonScript& script, const Resolved& plan) {
    std::string folder = fmt::format("{}({}).absolute()", script.use("pathlib", "Path"),
                                     pythonLiteral(plan.checkpointDir.empty() ? "checkpoints" : plan.checkpointDir));
    if (plan.seeds.size() > 1)
        folder += fmt::format(" / f\"seed-{{{}}}\"", seedCode(script, plan));
    return folder;
}

void writeFolders(PythonScript& script, const Resolved& plan) {
    script.section(plan.isBenchmark() ? "A benchmark saves nothing"
                                      : "Checkpoints: resume from the last one, and save before the time limit");
    writeStart(script, plan);
    if (plan.isBenchmark())
        return;
    script.line("checkpoints = " + checkpointFolderCode(script, plan));
    script.call("", script.use("stopping", "survive_term"), {});
}

void writeUseOfStart(PythonScript& script, const Resolved& plan, const std::string& takeWeights,
                     const std::string& takeState) {
    if (!plan.weights.takesTrainingState)
        return script.line(takeWeights);
    const std::string isWeightsAlone = onlyWeightsCode(plan);
    if (!isWeightsAlone.empty())
        script.line(fmt::format("if {}:\n    {}", isWeightsAlone, takeWeights));
    if (plan.isBenchmark())
        return script.line(isWeightsAlone.empty() ? takeState : "else:\n    " + takeState);
    script.line(fmt::format("{} not {}(checkpoints):\n    {}", isWeightsAlone.empty() ? "if" : "elif",
                            script.use("checkpoints", "has_checkpoint"), takeState));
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
    if (mayImport(plan) && !plan.weights.areImported())
        inputs.emplace_back("weights", R"("weights")");
    if (!inputs.empty() && !plan.isBenchmark()) {
        inputs.emplace(inputs.begin(), "", "checkpoints");
        script.call("    ", script.use("start", "require_same_inputs"), inputs);
    }
    if (!plan.isBenchmark())
        script.call("    ", script.use("start", "leave_if_finished"),
                    {{"", script.use("checkpoints", "saved_steps") + "(checkpoints)"},
                     {"last_step", ScheduleCode(plan).lastStep}});
    if (!plan.initialCheckpoint.empty() && plan.architecture().visionLayers == 0)
        writeCheckOfStart(script, plan);
}

std::vector<JobFile> jobModules(const Resolved& plan, const std::string& folder, const std::string& dataModule) {
    Strings files{"job.py", "stopping.py", folder + "/callbacks.py"};
    if (mayImport(plan) || plan.data.isPrepared)
        files.append_range(Strings{"cache.py", "pretrained.py", "inputs.py"});
    if (plan.data.isPrepared)
        files.append_range(
            Strings{fmt::format("{}/{}.py", folder, dataModule), "records.py", "finetuning.py", "forms.json"});
    if (plan.data.isPrepared && plan.task == Task::Pretrain)
        files.emplace_back("rawtext.py");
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
