// Finds the training in a shell script, and the GPUs that it starts on.
#include "model/base/errors.h"
#include "model/import/launch.h"
#include "model/shell/trace.h"
#include "model/shell/unknown.h"
#include "model/targets/megatron/knownflags.h"

#include <fmt/format.h>

#include <QRegularExpression>

namespace meshplan {
namespace {

/// The last value of an option of sbatch, srun or torchrun, which takes _ for - too.
std::string optionIn(const Strings& given, std::string_view name, std::string_view letter = "") {
    std::string value;
    for (size_t i = 0; i < given.size(); ++i) {
        const std::string& word = given[i];
        const size_t equals = word.find('=');
        const std::string option = replaced(word.substr(0, equals), "_", "-");
        if (option == name && equals != std::string::npos)
            value = word.substr(equals + 1);
        else if ((option == name || (word == letter && !letter.empty())) && i + 1 < given.size())
            value = given[i + 1];
        else if (!letter.empty() && word.starts_with(letter) && toNumber<int>(word.substr(letter.size())))
            value = word.substr(letter.size());
    }
    return value;
}

/// What a script asks of Slurm. Each is empty where it does not say.
struct Allocation {
    explicit Allocation(const Strings& options)
        : nodes(optionIn(options, "--nodes", "-N")), tasks(optionIn(options, "--ntasks", "-n")),
          tasksPerNode(optionIn(options, "--ntasks-per-node")), gpusPerNode(optionIn(options, "--gpus-per-node")) {
        if (const std::string resource = optionIn(options, "--gres"); resource.starts_with("gpu:"))
            gpusPerNode = resource;
        gpuHint = fmt::format("{} {} {}", gpusPerNode, optionIn(options, "--constraint", "-C"),
                              optionIn(options, "--partition", "-p"));
        gpusPerNode.erase(0, gpusPerNode.rfind(':') + 1);
        if (tasks.empty() && !nodes.empty() && !tasksPerNode.empty())
            tasks = shell::calculate(nodes, "*", tasksPerNode);
    }

    void exportTo(shell::Variables& variables) const {
        const std::map<const char*, std::string> values{{"SLURM_NNODES", nodes},
                                                        {"SLURM_JOB_NUM_NODES", nodes},
                                                        {"SLURM_NTASKS", tasks},
                                                        {"SLURM_NTASKS_PER_NODE", tasksPerNode},
                                                        {"SLURM_NPROCS", tasks},
                                                        {"SLURM_GPUS_PER_NODE", gpusPerNode},
                                                        {"SLURM_GPUS_ON_NODE", gpusPerNode}};
        for (const auto& [name, value] : values) {
            if (!value.empty())
                variables[name] = {value};
        }
    }

    std::string nodes;
    std::string tasks;
    std::string tasksPerNode;
    std::string gpusPerNode;
    std::string gpuHint;
};

Strings directivesOf(const std::string& script) {
    Strings options;
    for (const std::string& line : words(script, "\n")) {
        if (!line.starts_with("#SBATCH"))
            continue;
        for (const std::string& word : words(line.substr(0, line.find('#', 1)), " \t"))
            options.push_back(replaced(replaced(word, "\"", ""), "'", ""));
    }
    return options;
}

/// In an array, bash takes the [0]*3+[1]*58 of --moe-layer-freq for a word, but shfmt for an index.
std::string withListsEscaped(const std::string& script) {
    static const QRegularExpression list(R"((?<=[\s+])\[(?=[01](,[01])*\][*+\s)]))");
    return QString::fromStdString(script).replace(list, R"(\[)").toStdString();
}

bool isMegatronFlag(const std::string& word) {
    return word.starts_with("--") && megatron::isKnownFlag(word.substr(2, word.find('=') - 2));
}

/// Flags that stand one to a line, with no command, are one launch.
std::vector<Strings> launchesIn(const shell::Trace& trace) {
    constexpr long leastFlags = 3;
    std::vector<Strings> launches;
    Strings loose;
    for (const Strings& command : trace.commands) {
        if (command.front().starts_with("--"))
            loose.insert(loose.end(), command.begin(), command.end());
        else if (std::ranges::count_if(command, isMegatronFlag) >= leastFlags)
            launches.push_back(command);
    }
    if (launches.empty() && std::ranges::any_of(loose, isMegatronFlag))
        launches.push_back(loose);
    // A script may prepare its data with the same tokenizer flags.
    const auto lacksModel = [](const Strings& command) { return optionIn(command, "--hidden-size").empty(); };
    if (!std::ranges::all_of(launches, lacksModel))
        std::erase_if(launches, lacksModel);
    return launches;
}

void countGpus(Launch& launch, const Strings& launcher, const Allocation& allocation) {
    const bool isDeepSpeed = !optionIn(launcher, "--num-gpus").empty();
    std::string processes = optionIn(launcher, isDeepSpeed ? "--num-gpus" : "--nproc-per-node");
    if (processes == "gpu" || processes == "auto")
        processes = allocation.gpusPerNode.empty() ? shell::unknown("--nproc-per-node") : allocation.gpusPerNode;
    launch.gpuHint = allocation.gpuHint;
    if (!processes.empty()) {
        const std::string nodes = optionIn(launcher, isDeepSpeed ? "--num-nodes" : "--nnodes");
        launch.gpus = shell::calculate(nodes.empty() ? "1" : nodes, "*", processes);
        launch.gpusPerNode = processes;
        return;
    }
    launch.gpusPerNode = allocation.tasksPerNode.empty() ? allocation.gpusPerNode : allocation.tasksPerNode;
    launch.gpus = allocation.tasks;
    if (launch.gpus.empty() && !allocation.nodes.empty() && !allocation.gpusPerNode.empty())
        launch.gpus = shell::calculate(allocation.nodes, "*", allocation.gpusPerNode);
}

/// The command's words from its program on. Those before belong to srun, torchrun and the like.
Strings::const_iterator programIn(const Strings& command) {
    const auto firstFlag = std::ranges::find_if(command, isMegatronFlag);
    const auto script = std::find_if(std::make_reverse_iterator(firstFlag), command.rend(),
                                     [](const std::string& word) { return word.ends_with(".py"); });
    return script == command.rend() ? firstFlag : script.base() - 1;
}

} // namespace

Launch launchInScript(const std::string& script, const Supplied& supplied) {
    Strings options = directivesOf(script);
    shell::Variables variables;
    Allocation(options).exportTo(variables);
    for (const auto& [name, value] : supplied.variables)
        variables[name] = {value};
    for (int place = 1; supplied.variables.contains(std::to_string(place)); ++place)
        variables["@"].push_back(supplied.variables.at(std::to_string(place)));
    const shell::Trace trace = shell::trace(withListsEscaped(script), variables);
    const std::vector<Strings> launches = launchesIn(trace);
    if (launches.empty())
        throw InputError("no command here has Megatron-LM's flags{}",
                         trace.sourcedFiles.empty() ? "" : "; the files that it sources are not read");

    const Strings& command = launches.front();
    const auto program = programIn(command);
    const bool namesProgram = program->ends_with(".py");
    Launch launch{.words = {program + (namesProgram ? 1 : 0), command.end()},
                  .program = namesProgram ? *program : "",
                  .sourcedFiles = trace.sourcedFiles};
    const auto differs = [&](const Strings& other) {
        return !std::equal(program, command.end(), programIn(other), other.end());
    };
    if (std::ranges::any_of(launches, differs))
        launch.doubts.emplace_back("The script can start several different trainings, and only the first is read.");
    for (const Strings& each : trace.commands) { // srun's options win over the directives
        const bool startsTraining = each == command || std::ranges::contains(each, "-c");
        if (each.front() == "srun" && startsTraining)
            options.insert(options.end(), each.begin(), each == command ? programIn(each) : each.end());
    }
    countGpus(launch, {command.begin(), program}, Allocation(options));
    return launch;
}

} // namespace meshplan
