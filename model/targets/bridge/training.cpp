// Data, schedule, checkpoints and logs of a Megatron-Bridge job.
#include "model/targets/bridge/bridge.h"

#include "model/job/checkpointformat.h"

#include <fmt/format.h>

namespace meshplan::bridge {
namespace {

void writeTokenizer(PythonScript& script, const Resolved& plan) {
    const Architecture& architecture = plan.architecture();
    PythonScript::Arguments arguments{{"tokenizer_type", R"("HuggingFaceTokenizer")"},
                                      {"tokenizer_model", tokenizerCode(script, plan)}};
    if (plan.data.tokenizer == Resolved::Data::Tokenizer::None)
        arguments = {{"tokenizer_type", R"("NullTokenizer")"}, {"vocab_size", pythonLiteral(architecture.vocab)}};
    if (trustsTokenizerCode(plan))
        arguments.emplace_back("hf_tokenizer_kwargs", R"({"trust_remote_code": True})");
    arguments.emplace_back("use_tokenizer_vocab_size", "False");
    script.call("cfg.tokenizer = ", script.use("megatron.bridge.training.config", "TokenizerConfig"), arguments);
    script.set("model.vocab_size", builtVocabulary(plan)); // Bridge pads no vocabulary that the model states
}

void writeBlend(PythonScript& script, const Resolved& plan) {
    script.set("cfg.dataset.create_attention_mask", false); // the kernels need none, and it has seq_len squared bytes
    if (plan.isBenchmark())
        return script.line("cfg.dataset.blend = cfg.dataset.blend_per_split = None  # mock data");
    writeBlends(script, plan);
    const std::string blend = script.use("megatron.core.datasets.utils", "get_blend_from_list");
    if (plan.validationData.empty()) {
        script.line(fmt::format("cfg.dataset.blend = {}(training_data)", blend));
        script.set("cfg.dataset.split", plan.dataSplit);
    } else {
        script.line("cfg.dataset.blend = cfg.dataset.split = None");
        script.line(
            fmt::format("cfg.dataset.blend_per_split = [{0}(training_data), {0}(validation_data), None]", blend));
    }
    script.line(fmt::format("cfg.dataset.path_to_cache = str({})", indexCode(script)));
}

void writeExamples(PythonScript& script, const Resolved& plan) {
    PythonScript::Arguments arguments{{"seq_length", pythonLiteral(plan.seqLen())},
                                      {"enable_offline_packing", pythonLiteral(plan.data.isPacked)}};
    if (plan.cp > 1)
        arguments.emplace_back("pad_seq_to_mult", pythonLiteral(2 * plan.cp));
    script.call("cfg.dataset = ", script.use("megatron.bridge.recipes.utils.dataset_utils", "default_squad_config"),
                arguments);
    script.set("cfg.dataset.dataset_kwargs", {{"pad_to_max_length", true}});
    if (plan.data.isPacked && plan.graphs.areOn())
        script.set("cfg.dataset.offline_packing_specs.pad_cu_seqlens", true);
    if (!plan.isBenchmark()) {
        script.line(
            "cfg.dataset.hf_dataset = cfg.dataset.hf_validation_proportion = None  # SQuAD's format, but your data");
        script.set("cfg.dataset.do_validation", Learning(plan).evalBatches > 0);
    }
    script.set("cfg.dataset.do_test", false);
    script.call("", script.use("data", "read_examples_from"), {{"", "cfg.dataset"}, {"", examplesCode(script)}});
}

} // namespace

void writeData(PythonScript& script, const Resolved& plan) {
    script.section("Data");
    writeTokenizer(script, plan);
    if (plan.architecture().visionLayers > 0)
        script.call("cfg.dataset = ", script.use("megatron.bridge.data.builders", "MockVLMSFTDatasetConfig"),
                    {{"seq_length", pythonLiteral(plan.seqLen())},
                     {"hf_processor_path", pythonLiteral(plan.architecture().hfId)},
                     {"pad_to_max_length", "True"}});
    else if (plan.task == Task::Pretrain)
        writeBlend(script, plan);
    else
        writeExamples(script, plan);
    script.set("cfg.dataset.seq_length = model.seq_length", plan.seqLen());
    script.set("cfg.train.micro_batch_size", plan.microBatch);
    script.set("cfg.train.global_batch_size", plan.globalBatch());
    if (plan.seeds.empty())
        return;
    script.line("cfg.rng.seed = " + seedCode(script, plan));
    if (plan.architecture().visionLayers == 0)
        script.line(plan.task == Task::Pretrain ? "cfg.dataset.random_seed = cfg.rng.seed"
                                                : "cfg.dataset.seed = cfg.rng.seed");
}

void writeSchedule(PythonScript& script, const Resolved& plan) {
    const Learning learning(plan);
    const ScheduleCode code(plan);
    script.section("Schedule");
    writeCountedSteps(script, plan);
    script.line("cfg.train.train_iters = cfg.scheduler.lr_decay_iters = " + code.horizon);
    script.line("cfg.scheduler.lr_warmup_iters = " + code.warmupSteps);
    script.set("cfg.scheduler.lr_decay_style", decayStyle(learning.schedule));
    if (learning.schedule == RateSchedule::Wsd) {
        script.line("cfg.scheduler.lr_wsd_decay_iters = " + code.wsdDecaySteps);
        script.set("cfg.scheduler.lr_wsd_decay_style", "linear");
    }
    if (const bool isMuon = plan.optimizer.algorithm == Algorithm::Muon; isMuon != plan.recipe().muon)
        script.set("cfg.optimizer.optimizer", isMuon ? "dist_muon" : "adam");
    writeHyperparameters(script, "cfg.optimizer", learning);
    script.set("cfg.optimizer.min_lr", learning.minLearningRate);
    script.set("cfg.scheduler.start_weight_decay = cfg.scheduler.end_weight_decay", learning.weightDecay);
    script.line("cfg.validation.eval_interval = " + code.evalInterval);
    script.set("cfg.validation.eval_iters", learning.evalBatches);
    script.line("cfg.validation.eval_global_batch_size = cfg.validation.eval_micro_batch_size = None");
    script.set("cfg.train.manual_gc", true);
    script.set("cfg.train.manual_gc_interval", 100);
}

void writeCheckpoints(PythonScript& script, const Resolved& plan) {
    writeFolders(script, plan);
    if (plan.isBenchmark()) {
        script.set("cfg.checkpoint.save = cfg.checkpoint.load", nullptr);
        script.set("cfg.checkpoint.async_save", false);
    } else {
        script.line("cfg.checkpoint.save = cfg.checkpoint.load = str(checkpoints)");
        script.set("cfg.checkpoint.save_interval", plan.pace.saveInterval);
        script.line("cfg.checkpoint.most_recent_k = -1  # Bridge would also delete what this run did not write");
        script.line("cfg.checkpoint.async_save = " +
                    (plan.fsdp ? "False" : script.use("saving", "can_save_in_background") + "()"));
        script.set("cfg.checkpoint.dist_ckpt_optim_fully_reshardable", savesForAnyLayout(plan));
    }
    script.set("cfg.checkpoint.ckpt_format", plan.fsdp ? "fsdp_dtensor" : "torch_dist");
    if (!plan.weights.areLoaded())
        return;
    writeUseOfStart(script, plan, "cfg.checkpoint.pretrained_checkpoint = str(start)",
                    "cfg.checkpoint.load = str(start)");
}

void writeLogging(PythonScript& script, const Resolved& plan) {
    script.section("Logs");
    const auto inRun = [&](const char* name) {
        return fmt::format(R"(str({} / "{}"))", script.use("job", "RUN"), name);
    };
    script.set("cfg.logger.log_interval", 1);
    script.set("cfg.logger.log_throughput", true);
    script.line("cfg.logger.tensorboard_dir = " + (plan.tensorboard ? inRun("tensorboard") : "None"));
    if (!plan.wandbProject.empty()) {
        script.set("cfg.logger.wandb_project", plan.wandbProject);
        script.set("cfg.logger.wandb_exp_name", plan.wandbName.empty() ? plan.runName() : plan.wandbName);
        script.line("cfg.logger.wandb_save_dir = " + inRun("wandb"));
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
        script.call("cfg.profiling = ", script.use("megatron.bridge.training.config", "ProfilingConfig"), profiling);
    }
}

} // namespace meshplan::bridge
