#include "model/targets/megatron/knownflags.h"

#include "model/base/files.h"
#include "model/base/text.h"

namespace meshplan::megatron {

const std::vector<KnownFlag>& knownFlags() {
    static const std::vector<KnownFlag> all = [] {
        std::vector<KnownFlag> flags;
        const Json table = fromJsonText(resource("flags/megatron.json"));
        for (const auto& [name, entry] : table.items()) {
            KnownFlag& flag = flags.emplace_back(KnownFlag{.name = name, .nameInLog = entry[0], .usual = entry[1]});
            if (entry.size() > 2)
                flag.sets = entry[2] == true;
        }
        return flags;
    }();
    return all;
}

const KnownFlag* findFlag(std::string_view name) {
    const auto found = std::ranges::find(knownFlags(), name, &KnownFlag::name);
    return found == knownFlags().end() ? nullptr : &*found;
}

bool isKnownFlag(std::string_view name) {
    return findFlag(name) != nullptr;
}

bool isHarmless(std::string_view name) {
    constexpr std::string_view logs =
        R"(\A(no-)?(log-|logging-|timing-|tensorboard-|wandb-|one-logger|enable-one-logger|app-tag|otel-|profile|)"
        R"(pytorch-profiler|use-pytorch-profiler|nvtx|record-shapes|memory-snapshot|moe-per-layer-logging|straggler|)"
        R"(flight-recorder|barrier-with|config-logger|inference-|inprocess-|triton-autotune))";
    constexpr std::string_view checkpoints =
        R"(\A(no-)?(ckpt-(format|fully|assume)|auto-detect-ckpt|use-dist-ckpt|dist-ckpt-|async-save|use-persistent-ckpt|)"
        R"(save-retain|save-optim|save-rng|exit-|(override|use-checkpoint)-opt.param-scheduler))";
    constexpr std::string_view speed =
        R"(\A(no-|disable-)?(use-mcore-models|use-flash-attn|attention-backend|transformer-impl|manual-gc|empty-unused|)"
        R"(distributed-(timeout|backend)|ddp-|tp-comm-|overlap-(param|p2p)|align-|gloo-|scatter-gather|async-tensor-model|)"
        R"(use-cpu-init|init-model-with-meta|te-rng|cuda-graph-warmup|persist-layer-norm|moe-shared-expert-overlap|)"
        R"(delay-wgrad|reuse-grad-buf|moe-router-padding|high-priority|enable-experimental|)"
        R"(megatron-fsdp-(main-grads|grad-comm)|fsdp-manual|distribute-saved|accumulate-allreduce|check-|rerun-mode)|)"
        R"((fusion|kernel-backend|num-sms)\z)";
    constexpr std::string_view data =
        R"(\A(no-)?(num-workers|num-dataset-builder|mmap-|create-attention-mask|data-impl|data-cache-path|pin-memory|)"
        R"(eval-(global|micro)-batch|test-data-path|tokenizer-(sentencepiece|hf)-|trust-remote-code))";
    return std::ranges::any_of(std::array{logs, checkpoints, speed, data},
                               [&](std::string_view pattern) { return matches(name, pattern); });
}

bool isCarried(std::string_view name) {
    constexpr std::string_view pattern =
        R"(\A((start-|end-)weight-decay|weight-decay-incr|muon-|decoupled-(min-)?lr|lr-(decay-(style|iters)|wsd-decay-style|warmup-init)|)"
        R"(eod-mask-loss|reset-position-ids|calculate-per-token-loss|dataloader-type|no-data-sharding|)"
        R"(moe-(z-loss|router-bias-update|input-jitter|token-drop-policy|apply-probs)|mtp-loss-scaling|keep-mtp-in-bf16|)"
        R"(rotary-(interleaved|seq-len-interpolation)|rope-type|attention-softmax-in-fp32|apply-query-key-layer-scaling|)"
        R"(embedding-init-method-std|init-method-xavier|glu-linear-offset|activation-func-clamp|deterministic-mode|)"
        R"(fp8-(margin|amax)|no-fp8-wgrad|first-last-layers-bf16|num-layers-at-(start|end)-in-bf16|)"
        R"(tokenizer-(type|model)|vocab-file|merge-file|tiktoken-))";
    return isKnownFlag(name) && matches(name, pattern);
}

} // namespace meshplan::megatron
