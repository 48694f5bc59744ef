// Data, schedule, checkpoints and logs of a NeMo 2 job.
#include "model/blocks/blocks.h"
#include "model/targets/nemo2/nemo2.h"

#include <fmt/format.h>

namespace meshplan::nemo2 {
namespace {

void writeTokenizer(PythonScript& script, const Resolved& plan) {
    const Architecture& architecture = plan.architecture();
    if (plan.data.tokenizer == Resolved::Data::Tokenizer::None ||
        plan.tokenizerName().empty()) // it adds an end token of its own
        script.call("tokenizer = ", "run.Config",
                    {{"", script.use("nemo.collections.common.tokenizers.null_tokenizer", "NullTokenizer")},
                     {"vocab_size", fmt::format("{} - 1", architecture.vocab)}});
    else
        script.call("tokenizer = ", "run.Config",
                    {{"", script.use("nemo.collections.common.tokenizers", "AutoTokenizer")},
                     {"pretrained_model_name", tokenizerCode(script, plan)},
                     {"use_fast", "True"}});
    script.set("config.vocab_size", std::llround(paddedVocab(architecture, plan.tp)));
}

void writeDataModule(PythonScript& script, const Resolved& plan) {
    const auto create = [&](const char* name, PythonScript::Arguments arguments) {
        arguments.insert(arguments.begin(), {"", script.use("nemo.collections", "llm") + "." + name});
        script.call("recipe.data = ", "run.Config", arguments);
    };
    const std::string samples = plan.countsSteps() ? fmt::format("steps * {}", plan.globalBatch())
                                                   : pythonLiteral(Learning(plan).horizon * plan.globalBatch());
    if (plan.data.kind == DataKind::Mock)
        return create("MockDataModule", {{"num_train_samples", samples}});
    if (plan.data.kind == DataKind::Squad)
        return create("SquadDataModule", {{"dataset_root", fmt::format("str({})", examplesCode(script))}});
    if (plan.task != Task::Pretrain)
        return script.call(
            "recipe.data = ", "run.Config",
            {{"", script.use("data", "Examples")}, {"dataset_root", fmt::format("str({})", examplesCode(script))}});
    writeBlends(script, plan);
    PythonScript::Arguments arguments{{"paths", "training_data"}, {"split", pythonLiteral(plan.dataSplit)}};
    if (!plan.validationData.empty())
        arguments = {{"paths", R"({"train": training_data, "validation": validation_data, "test": validation_data})"}};
    arguments.insert(arguments.end(), {{"index_mapping_dir", fmt::format("str({})", indexCode(script))},
                                       {"num_train_samples", samples}});
    create("PreTrainingDataModule", arguments);
}

/// NeMo's formulas are for pre-training the recipe's own model.
std::string flopsFormula(const Resolved& plan) {
    if (plan.task != Task::Pretrain || plan.recipe().borrowed)
        return "";
    return plan.recipe().quirks.value("flops_formula", "");
}

} // namespace

void writeData(PythonScript& script, const Resolved& plan) {
    script.section("Data");
    writeCountedSteps(script, plan);
    writeTokenizer(script, plan);
    const bool vision = plan.architecture().visionLayers > 0;
    if (!vision)
        writeDataModule(script, plan);
    // The mock images of the fine-tuning recipes need the special tokens of the tokenizer that they name.
    if (!vision || plan.task == Task::Pretrain || plan.asked().givenTokenizer || plan.architecture().hfId.empty())
        script.line("recipe.data.tokenizer = recipe.model.tokenizer = tokenizer");
    if (plan.task != Task::Pretrain && !vision)
        script.set("recipe.tokenizer", "data");
    script.set("recipe.data.seq_length = config.seq_length", plan.seqLen());
    script.set("recipe.data.micro_batch_size", plan.microBatch);
    script.set("recipe.data.global_batch_size", plan.globalBatch());
    if (plan.data.hasExamples) // the estimates, tensor overlap and graphs need one shape
        script.set("recipe.data.dataset_kwargs",
                   {{"pad_to_max_length", true}, {"get_attention_mask_from_fusion", true}});
    if (plan.data.isPacked && plan.data.hasExamples)
        script.call("recipe.data.packed_sequence_specs = ", "run.Config",
                    {{"", script.use("nemo.collections.llm.gpt.data.packed_sequence", "PackedSequenceSpecs")},
                     {"packed_sequence_size", pythonLiteral(plan.seqLen())},
                     {"tokenizer_model_name", R"("tokenizer")"}, // the cache already tells tokenizers apart
                     {"pad_cu_seqlens", pythonLiteral(plan.graphs.areOn())}});
    if (plan.seeds.empty())
        return;
    addCallback(script, "callbacks", "Seed", {{"seed", seedCode(script, plan)}});
    if (plan.data.isPrepared)
        script.line("recipe.data.seed = " + seedCode(script, plan));
}

void writeSchedule(PythonScript& script, const Resolved& plan) {
    const Learning learning(plan);
    const ScheduleCode code(plan);
    script.section("Schedule");
    script.line("scheduler = recipe.optim.lr_scheduler");
    script.line("trainer.max_steps = scheduler.max_steps = " + code.horizon);
    script.line("scheduler.warmup_steps = " + code.warmupSteps);
    script.set("scheduler.min_lr", learning.minLearningRate);
    script.set("scheduler.constant_steps", 0);
    writeHyperparameters(script, "recipe.optim.config", learning);
    script.line("trainer.val_check_interval = " + code.evalInterval);
    script.set("trainer.limit_val_batches = trainer.limit_test_batches", learning.evalBatches);
    script.set("trainer.check_val_every_n_epoch", nullptr); // count steps across epochs
    script.set("trainer.num_sanity_val_steps", 0);
}

void writeCheckpoints(PythonScript& script, const Resolved& plan) {
    writeFolders(script, plan);
    script.set("trainer.enable_checkpointing", !plan.isBenchmark());
    const bool hasStart = plan.weights.areLoaded();
    if (plan.isBenchmark()) {
        script.set("recipe.log.ckpt", nullptr);
        script.line("recipe.resume = " +
                    (hasStart ? fmt::format("run.Config({})", script.use("checkpoints", "Resume")) : "None"));
    } else {
        script.call("recipe.log.ckpt = ", "run.Config",
                    {{"", script.use("checkpoints", "Saver")},
                     {"dirpath", "str(checkpoints)"},
                     {"filename", R"("{step}-{consumed_samples}")"},
                     {"every_n_train_steps", pythonLiteral(plan.pace.saveInterval)},
                     {"monitor", R"("step")"},
                     {"mode", R"("max")"},
                     {"save_top_k", pythonLiteral(plan.keepCheckpoints)},
                     {"save_last", "True"},
                     {"always_save_context", "True"},
                     {"save_optim_on_train_end", "True"}});
        script.call("recipe.resume = ", "run.Config",
                    {{"", script.use("checkpoints", "Resume")},
                     {"resume_from_directory", "str(checkpoints)"},
                     {"resume_if_exists", "True"}});
    }
    if (!hasStart)
        return;
    const std::string start = fmt::format("str({}(start))", script.use("checkpoints", "one_checkpoint"));
    script.call("weights = ", "run.Config",
                {{"", script.use("nemo.lightning", "RestoreConfig")}, {"path", start}, {"load_artifacts", "False"}});
    writeUseOfStart(script, plan, "recipe.resume.restore_config = weights",
                    "recipe.resume.resume_from_path = " + start);
}

void writeLogging(PythonScript& script, const Resolved& plan) {
    script.section("Logs");
    const std::string folder = fmt::format("str({})", script.use("job", "RUN"));
    script.line("recipe.log.log_dir = " + folder);
    script.set("trainer.log_every_n_steps", 1);
    const std::string loggers = "nemo.collections.llm.recipes.log.default";
    if (plan.tensorboard)
        script.call("recipe.log.tensorboard = ", script.use(loggers, "tensorboard_logger"),
                    {{"name", R"("tensorboard")"}});
    else
        script.set("recipe.log.tensorboard", nullptr);
    if (!plan.wandbProject.empty())
        script.call("recipe.log.wandb = ", script.use(loggers, "wandb_logger"),
                    {{"project", pythonLiteral(plan.wandbProject)},
                     {"name", pythonLiteral(plan.wandbName.empty() ? plan.runName() : plan.wandbName)}});
    if (!plan.tensorboard && plan.wandbProject.empty())
        script.set("trainer.logger", false);
    addCallback(script, "nemo.utils.exp_manager", "TimingCallback");
    if (const std::string formula = flopsFormula(plan); !formula.empty())
        addCallback(
            script, "nemo.lightning.pytorch.callbacks.flops_callback", "FLOPsMeasurementCallback",
            {{"model_config", "config"}, {"data_config", "recipe.data"}, {"model_name", pythonLiteral(formula)}});
    if (plan.nsys)
        addCallback(script, "nemo.lightning.pytorch.callbacks", "NsysCallback",
                    {{"start_step", pythonLiteral(plan.profileStart)},
                     {"end_step", pythonLiteral(plan.profileEnd)},
                     {"ranks", "[0]"}});
    if (plan.memoryProfile)
        addCallback(script, "nemo.lightning.pytorch.callbacks", "MemoryProfileCallback",
                    {{"dir", folder}, {"ranks", "[0]"}});
    PythonScript::Arguments watch = watchArguments(plan);
    watch.emplace(watch.begin(), "name", pythonLiteral(plan.runName()));
    addCallback(script, "callbacks", "Watch", watch);
    if (plan.mlperf && !plan.isBenchmark())
        addCallback(script, "mlperf", "MLPerfLog",
                    {{"start_step", pythonLiteral(plan.startStep)},
                     {"target_loss", pythonLiteral(Learning(plan).targetLoss.value_or(0))}});
}

} // namespace meshplan::nemo2
