#include "model/targets/megatron/megatron.h"

#include "model/base/errors.h"

namespace meshplan::megatron {
namespace {

void writeOverriddenFlags(FlagList& flags, const Resolved& plan) {
    flags.group("The plan's overrides");
    for (const auto& [attribute, value] : plan.overrides) {
        const std::string flag = replaced(attribute, "_", "-");
        flags.remove(flag);
        flags.add(flag, value.is_boolean() ? Json() : value);
    }
}

/// Another entry point takes flags and nothing else.
void requireFlagsAlone(const FlagList& flags, const Resolved& plan) {
    Strings needs;
    for (const auto& entry : flags.withoutFlag().items())
        needs.push_back(entry.key());
    if (plan.targetLoss && !plan.isBenchmark())
        needs.emplace_back("target_loss");
    if (plan.task != Task::Pretrain)
        needs.emplace_back("fine-tuning on answers alone");
    if (plan.stepTimeLimit)
        needs.emplace_back("step_time_limit");
    if (!needs.empty())
        throw InputError("the profile's entry_point gets only flags, and Megatron-LM has no flag for {}. Leave that "
                         "out of the plan, or the entry_point out of the profile",
                         plainText(needs));
}

void addFlag(PythonScript& script, std::string_view flag, std::string_view code, std::string_view indent = "") {
    script.line(fmt::format(R"({}flags += ["--{}", str({})])", indent, flag, code));
}

void writeCheckpointFolders(PythonScript& script, const Resolved& plan, const Profile& profile) {
    writeFolders(script, plan);
    if (!plan.isBenchmark()) {
        addFlag(script, "save", "checkpoints");
        addFlag(script, "load", "checkpoints");
    }
    if (!plan.isBenchmark() && !plan.fsdp && profile.entryPoint.empty())
        script.line(fmt::format("if {}():\n    flags += [\"--async-save\", \"--use-persistent-ckpt-worker\"]",
                                script.use("saving", "can_save_in_background")));
    if (!plan.weights.areLoaded())
        return;
    std::string indent;
    if (!plan.isBenchmark()) {
        script.line(fmt::format("if not {}(checkpoints):", script.use("checkpoints", "has_checkpoint")));
        indent = "    ";
    }
    addFlag(script, "load", "start", indent);
    if (const std::string isWeightsAlone = onlyWeightsCode(plan); !isWeightsAlone.empty())
        script.line(fmt::format("{0}if {1}:\n{0}    flags += [\"--finetune\"]", indent, isWeightsAlone));
    else if (!plan.weights.takesTrainingState)
        script.line(indent + R"(flags += ["--finetune"]  # its weights alone)");
}

void writeCountedSchedule(PythonScript& script, const Resolved& plan) {
    const ScheduleCode code(plan);
    writeCountedSteps(script, plan);
    addFlag(script, "train-iters", code.horizon);
    addFlag(script, "lr-warmup-iters", code.warmupSteps);
    addFlag(script, "eval-interval", code.evalInterval);
    if (plan.givenSchedule == RateSchedule::Wsd)
        addFlag(script, "lr-wsd-decay-iters", code.wsdDecaySteps);
}

/// The flags that differ between the jobs of one plan.
void writeFlagsOfRun(PythonScript& script, const Resolved& plan) {
    const auto inRun = [&](const char* name) { return fmt::format(R"({} / "{}")", script.use("job", "RUN"), name); };
    if (plan.seeds.size() > 1)
        addFlag(script, "seed", seedCode(script, plan));
    if (plan.tensorboard)
        addFlag(script, "tensorboard-dir", inRun("tensorboard"));
    if (!plan.wandbProject.empty())
        addFlag(script, "wandb-save-dir", inRun("wandb"));
    if (plan.memoryProfile)
        addFlag(script, "memory-snapshot-path", inRun("memory_snapshot.pickle"));
    if (plan.countsSteps())
        writeCountedSchedule(script, plan);
    const bool hasTokenizer = plan.data.tokenizer != Resolved::Data::Tokenizer::None;
    if (const std::string code = tokenizerCode(script, plan);
        hasTokenizer && code != pythonLiteral(plan.tokenizerName()))
        addFlag(script, "tokenizer-model", code);
    if (plan.isBenchmark() || plan.data.hasExamples)
        return;
    addFlag(script, "data-cache-path", indexCode(script));
    writeBlends(script, plan);
    if (plan.validationData.empty())
        script.line(R"(flags += ["--data-path", *training_data])");
    else
        script.line(R"(flags += ["--train-data-path", *training_data, "--valid-data-path", *validation_data])");
}

std::string trainScript(const FlagList& flags, const Resolved& plan, const Profile& profile) {
    PythonScript script("Runs Megatron-LM with the flags in flags.txt. Every task of train.sbatch runs this file.");
    script.call("flags = ", script.use("launch", "read_flags"), {});
    writeFlagsOfRun(script, plan);
    writeCheckpointFolders(script, plan, profile);
    writeProfileLines(script, profile);
    PythonScript::Arguments launch{{"", "flags"}, {"gpus", pythonLiteral(plan.gpus())}};
    if (!flags.withoutFlag().empty())
        launch.emplace_back("without_flag", pythonLiteral(flags.withoutFlag()));
    if (!plan.isBenchmark() && plan.keepCheckpoints != allCheckpoints)
        launch.emplace_back("kept_checkpoints", pythonLiteral(plan.keepCheckpoints));
    if (plan.data.hasExamples)
        launch.insert(launch.end(),
                      {{"examples", examplesCode(script)}, {"packs_examples", pythonLiteral(plan.data.isPacked)}});
    if (!profile.entryPoint.empty())
        launch.emplace_back("entry_point", pythonLiteral(profile.entryPoint));
    script.call("\nlaunch = ", script.use("launch", "Launch"), launch);
    script.line("\nif __name__ == \"__main__\":");
    writeStartChecks(script, plan);
    PythonScript::Arguments watch = watchArguments(plan);
    watch.emplace(watch.begin(), "name", pythonLiteral(plan.runName()));
    script.call("    plan = ", script.use("job", "Expectations"), watch);
    script.line("    launch.train(plan)");
    return script.text();
}

} // namespace

FlagList flagsOfJob(const Resolved& plan, const Split& split) {
    FlagList flags;
    writeModelFlags(flags, plan.architecture());
    writeLayoutFlags(flags, plan, split);
    writeRunFlags(flags, plan);
    writeOverriddenFlags(flags, plan);
    return flags;
}

Job writeJob(const Resolved& plan, const Split& split, const Profile& profile) {
    const FlagList flags = flagsOfJob(plan, split);
    const std::string dataModule = plan.data.hasExamples ? "packing" : "index";
    Job job{.modules = jobModules(plan, "megatron", dataModule)};
    if (plan.data.hasExamples)
        job.modules.push_back(jobModule("megatron/examples.py"));
    job.modules.insert(job.modules.begin(), {{"flags.txt", flags.text()},
                                             jobModule("megatron/launch.py"),
                                             jobModule("megatron/driver.py"),
                                             jobModule("saving.py")});
    if (!profile.entryPoint.empty())
        requireFlagsAlone(flags, plan);
    if (mayImport(plan))
        job.steps.push_back(importStepOfBridge(plan));
    addDataSteps(job, plan, "launch", dataModule);
    job.steps.push_back(trainingStep(plan, trainScript(flags, plan, profile)));
    addExport(job, plan);
    return job;
}

} // namespace meshplan::megatron
