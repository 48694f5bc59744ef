// Data, schedule, checkpoints and logs of a Megatron-Bridge job.
#include "model/targets/bridge/bridge.h"

#include "model/blocks/blocks.h"
#include "model/job/checkpointformat.h"

#include <fmt/format.h>

namespace meshplan::bridge {
namespace {

void writeTokenizer(PythonScript& py, const Resolved& plan) {
    const Architecture& a = plan.architecture();
    PythonScript::Arguments arguments{{"tokenizer_type", R"("HuggingFaceTokenizer")"},
                                      {"tokenizer_model", pythonLiteral(plan.tokenizerName())}};
    if (plan.data.tokenizer == Resolved::Data::Tokenizer::None)
        arguments = {{"tokenizer_type", R"("NullTokenizer")"}, {"vocab_size", pythonLiteral(a.vocab)}};
    if (const std::string& owner = plan.recipe().trustedOwner;
        !owner.empty() && plan.tokenizerName().starts_with(owner + "/"))
        arguments.emplace_back("hf_tokenizer_kwargs", R"({"trust_remote_code": True})");
    arguments.emplace_back("use_tokenizer_vocab_size", "False");
    py.call("cfg.tokenizer = ", py.use("megatron.bridge.training.config", "TokenizerConfig"), arguments);
    // Bridge pads no vocabulary that the model states. Fine-tuned weights keep their shape where tp allows.
    py.set("model.vocab_size",
           plan.task != Task::Pretrain && a.vocab % plan.tp == 0 ? a.vocab : std::llround(paddedVocab(a, plan.tp)));
}

void writeBlend(PythonScript& py, const Resolved& plan) {
    py.set("cfg.dataset.create_attention_mask", false); // the kernels need none, and it has seq_len squared bytes
    if (plan.isBenchmark())
        return py.line("cfg.dataset.blend = cfg.dataset.blend_per_split = None  # mock data");
    py.set("training_data", plan.givenData);
    const std::string blend = py.use("megatron.core.datasets.utils", "get_blend_from_list");
    if (plan.validationData.empty()) {
        py.line(fmt::format("cfg.dataset.blend = {}(training_data)", blend));
        py.set("cfg.dataset.split", plan.dataSplit);
    } else {
        py.set("validation_data", plan.validationData);
        py.line("cfg.dataset.blend = cfg.dataset.split = None");
        py.line(fmt::format("cfg.dataset.blend_per_split = [{0}(training_data), {0}(validation_data), None]", blend));
    }
    py.line(fmt::format("cfg.dataset.path_to_cache = str({})", indexCode(py)));
}

void writeExamples(PythonScript& py, const Resolved& plan) {
    PythonScript::Arguments arguments{{"seq_length", pythonLiteral(plan.seqLen())},
                                      {"enable_offline_packing", pythonLiteral(plan.data.isPacked)}};
    if (plan.cp > 1)
        arguments.emplace_back("pad_seq_to_mult", pythonLiteral(2 * plan.cp));
    py.call("cfg.dataset = ", py.use("megatron.bridge.recipes.utils.dataset_utils", "default_squad_config"), arguments);
    py.set("cfg.dataset.dataset_kwargs", {{"pad_to_max_length", true}});
    if (plan.data.isPacked && plan.graphs.areOn())
        py.set("cfg.dataset.offline_packing_specs.pad_cu_seqlens", true);
    if (!plan.isBenchmark()) {
        py.line(
            "cfg.dataset.hf_dataset = cfg.dataset.hf_validation_proportion = None  # SQuAD's format, but your data");
        py.set("cfg.dataset.do_validation", LearningSchedule(plan).evalBatches > 0);
    }
    py.set("cfg.dataset.do_test", false);
    py.call("", py.use("data", "read_examples_from"), {{"", "cfg.dataset"}, {"", examplesCode(py)}});
}

} // namespace

void writeData(PythonScript& py, const Resolved& plan) {
    py.section("Data");
    writeTokenizer(py, plan);
    if (plan.architecture().visionLayers > 0)
        py.call("cfg.dataset = ", py.use("megatron.bridge.data.builders", "MockVLMSFTDatasetConfig"),
                {{"seq_length", pythonLiteral(plan.seqLen())},
                 {"hf_processor_path", pythonLiteral(plan.architecture().hfId)},
                 {"pad_to_max_length", "True"}});
    else if (plan.task == Task::Pretrain)
        writeBlend(py, plan);
    else
        writeExamples(py, plan);
    py.set("cfg.dataset.seq_length = model.seq_length", plan.seqLen());
    py.set("cfg.train.micro_batch_size", plan.microBatch);
    py.set("cfg.train.global_batch_size", plan.globalBatch());
    if (plan.seeds.empty())
        return;
    py.line("cfg.rng.seed = " + seedCode(py, plan));
    if (plan.architecture().visionLayers == 0)
        py.line(plan.task == Task::Pretrain ? "cfg.dataset.random_seed = cfg.rng.seed"
                                            : "cfg.dataset.seed = cfg.rng.seed");
}

void writeSchedule(PythonScript& py, const Resolved& plan) {
    const LearningSchedule schedule(plan);
    py.section("Schedule");
    py.set("cfg.train.train_iters = cfg.scheduler.lr_decay_iters", schedule.horizon);
    py.set("cfg.scheduler.lr_decay_style", "cosine");
    py.set("cfg.validation.eval_interval", schedule.evalInterval);
    py.set("cfg.validation.eval_iters", schedule.evalBatches);
    py.line("cfg.validation.eval_global_batch_size = cfg.validation.eval_micro_batch_size = None");
    if (schedule.learningRate)
        py.set("cfg.optimizer.lr", *schedule.learningRate);
    py.line("cfg.optimizer.min_lr = " + (schedule.minLearningRate
                                             ? pythonLiteral(*schedule.minLearningRate)
                                             : "min(cfg.optimizer.min_lr, cfg.optimizer.lr / 10)"));
    py.line("cfg.scheduler.lr_warmup_iters = " +
            (schedule.warmupSteps ? pythonLiteral(*schedule.warmupSteps)
                                  : fmt::format("min(cfg.scheduler.lr_warmup_iters, {})", plan.steps / 10)));
    py.set("cfg.train.manual_gc", true);
    py.set("cfg.train.manual_gc_interval", 100);
}

void writeCheckpoints(PythonScript& py, const Resolved& plan) {
    writeFolders(py, plan);
    if (plan.isBenchmark()) {
        py.set("cfg.checkpoint.save = cfg.checkpoint.load", nullptr);
        py.set("cfg.checkpoint.async_save", false);
    } else {
        py.line("cfg.checkpoint.save = cfg.checkpoint.load = str(checkpoints)");
        py.set("cfg.checkpoint.save_interval", plan.checkpointInterval);
        py.set("cfg.checkpoint.most_recent_k",
               plan.keepCheckpoints.value_or(plan.knownRelease().defaults.keptCheckpoints));
        py.set("cfg.checkpoint.dist_ckpt_optim_fully_reshardable", savesForAnyLayout(plan));
    }
    py.set("cfg.checkpoint.ckpt_format", plan.fsdp ? "fsdp_dtensor" : "torch_dist");
    if (!plan.weights.areLoaded())
        return;
    if (!plan.weights.takesTrainingState)
        py.line("cfg.checkpoint.pretrained_checkpoint = str(start)");
    else if (plan.isBenchmark())
        py.line("cfg.checkpoint.load = str(start)");
    else
        py.line(fmt::format("if not {}(checkpoints):\n    cfg.checkpoint.load = str(start)",
                            py.use("checkpoints", "has_checkpoint")));
}

void writeLogging(PythonScript& py, const Resolved& plan) {
    py.section("Logs");
    const auto inRun = [&](const char* name) { return fmt::format(R"(str({} / "{}"))", py.use("job", "RUN"), name); };
    py.set("cfg.logger.log_interval", 1);
    py.set("cfg.logger.log_throughput", true);
    py.line("cfg.logger.tensorboard_dir = " + (plan.tensorboard ? inRun("tensorboard") : "None"));
    if (!plan.wandbProject.empty()) {
        py.set("cfg.logger.wandb_project", plan.wandbProject);
        py.set("cfg.logger.wandb_exp_name", plan.wandbName.empty() ? plan.runName() : plan.wandbName);
        py.line("cfg.logger.wandb_save_dir = " + inRun("wandb"));
    }
    PythonScript::Arguments profiling;
    if (plan.nsys)
        profiling = {{"use_nsys_profiler", "True"},
                     {"profile_step_start", pythonLiteral(plan.profileStart)},
                     {"profile_step_end", pythonLiteral(plan.profileEnd)}};
    if (plan.memoryProfile)
        profiling.insert(profiling.end(), {{"record_memory_history", "True"},
                                           {"memory_snapshot_path", inRun("memory_snapshot.pickle")}});
    if (!profiling.empty()) {
        profiling.emplace_back("profile_ranks", "[0]");
        py.call("cfg.profiling = ", py.use("megatron.bridge.training.config", "ProfilingConfig"), profiling);
    }
}

} // namespace meshplan::bridge
