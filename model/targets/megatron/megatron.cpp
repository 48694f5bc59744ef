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
    if (plan.keepCheckpoints && !plan.isBenchmark())
        needs.emplace_back("keep_checkpoints");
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

void addPath(PythonScript& script, std::string_view flag, std::string_view code, std::string_view indent = "") {
    script.line(fmt::format(R"({}flags += ["--{}", str({})])", indent, flag, code));
}

void writeCheckpointFolders(PythonScript& script, const Resolved& plan) {
    writeFolders(script, plan);
    if (!plan.isBenchmark()) {
        addPath(script, "save", "checkpoints");
        addPath(script, "load", "checkpoints");
    }
    if (!plan.weights.areLoaded())
        return;
    std::string indent;
    if (!plan.isBenchmark()) {
        script.line(fmt::format("if not {}(checkpoints):", script.use("checkpoints", "has_checkpoint")));
        indent = "    ";
    }
    addPath(script, "load", "start", indent);
    if (!plan.weights.takesTrainingState)
        script.line(indent + R"(flags += ["--finetune"]  # its weights alone)");
}

/// The flags that differ between the jobs of one plan.
void writeFlagsOfRun(PythonScript& script, const Resolved& plan) {
    const auto inRun = [&](const char* name) { return fmt::format(R"({} / "{}")", script.use("job", "RUN"), name); };
    if (plan.seeds.size() > 1)
        addPath(script, "seed", seedCode(script, plan));
    if (plan.tensorboard)
        addPath(script, "tensorboard-dir", inRun("tensorboard"));
    if (!plan.wandbProject.empty())
        addPath(script, "wandb-save-dir", inRun("wandb"));
    if (plan.memoryProfile)
        addPath(script, "memory-snapshot-path", inRun("memory_snapshot.pickle"));
    if (plan.isBenchmark() || plan.data.hasExamples)
        return;
    addPath(script, "data-cache-path", indexCode(script));
    script.set("training_data", plan.givenData);
    if (!plan.validationData.empty())
        script.set("validation_data", plan.validationData);
}

std::string trainScript(const FlagList& flags, const Resolved& plan, const Profile& profile) {
    PythonScript script("Runs Megatron-LM with the flags in flags.txt. Every task of train.sbatch runs this file.");
    script.call("flags = ", script.use("launch", "read_flags"), {});
    writeFlagsOfRun(script, plan);
    writeCheckpointFolders(script, plan);
    writeProfileLines(script, profile);
    PythonScript::Arguments launch{{"", "flags"}, {"gpus", pythonLiteral(plan.gpus())}};
    if (!flags.withoutFlag().empty())
        launch.emplace_back("without_flag", pythonLiteral(flags.withoutFlag()));
    if (plan.keepCheckpoints && !plan.isBenchmark())
        launch.emplace_back("kept_checkpoints", pythonLiteral(*plan.keepCheckpoints));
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
    job.modules.insert(job.modules.begin(),
                       {{"flags.txt", flags.text()}, jobModule("megatron/launch.py"), jobModule("megatron/driver.py")});
    if (!profile.entryPoint.empty())
        requireFlagsAlone(flags, plan);
    if (plan.weights.areImported())
        job.steps.push_back(importStepOfBridge(plan));
    if (plan.data.isPrepared)
        job.steps.push_back(prepareStep(plan, "launch", dataModule));
    job.steps.push_back(trainingStep(plan, trainScript(flags, plan, profile)));
    return job;
}

} // namespace meshplan::megatron
