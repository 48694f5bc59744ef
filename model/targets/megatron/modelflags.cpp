#include "model/targets/megatron/megatron.h"

#include <fmt/ranges.h>

namespace meshplan::megatron {
namespace {

class ModelWriter {
public:
    ModelWriter(FlagList& flags, const Architecture& architecture)
        : m_flags(flags), m_model(withFamilyValues(architecture)) {}

    void layers() {
        copy({"num-layers", "hidden-size", "ffn-hidden-size", "vocab-size", "make-vocab-size-divisible-by",
              "untie-embeddings-and-output-weights", "normalization", "norm-epsilon", "apply-layernorm-1p",
              "disable-bias-linear", "hidden-dropout"});
        m_flags.add("init-method-std", m_model.initStd.value_or(0.02));
        if (m_model.mtpLayers > 0)
            copy({"mtp-num-layers", "mtp-use-repeated-layer"});
    }

    void activation() {
        m_flags.addIf(m_model.experts > 0 && m_model.linearBias, "no-bias-dropout-fusion"); // grouped experts refuse it
        const bool flagImpliesGate =
            m_model.activation == Activation::Silu || m_model.activation == Activation::QuickGelu;
        if (flagImpliesGate && !m_model.gated) {
            m_flags.setWithoutFlag("activation_func", valueOf("activation_func"));
            m_flags.addIf(m_model.linearBias, "no-bias-gelu-fusion");
            return;
        }
        switch (m_model.activation) {
        case Activation::Silu: m_flags.add("swiglu"); break;
        case Activation::QuickGelu: m_flags.add("quick-geglu"); break;
        case Activation::SquaredRelu:
            m_flags.add("squared-relu");
            m_flags.addIf(m_model.linearBias, "no-bias-gelu-fusion");
            break;
        case Activation::Gelu: break;
        }
        if (m_model.gated && !flagImpliesGate)
            m_flags.setWithoutFlag("gated_linear_unit", true);
        if (m_model.family == "gpt_oss" && m_model.activation == Activation::QuickGelu) {
            m_flags.add("glu-linear-offset", 1.0);
            m_flags.add("activation-func-clamp-value", 7.0);
        }
    }

    void attention() {
        copy({"num-attention-heads", "kv-channels", "attention-dropout", "qk-layernorm", "qk-l2-norm"});
        m_flags.addIf(m_model.qkvBias && !m_model.linearBias, "add-qkv-bias");
        if (m_model.mla) {
            copy({"multi-latent-attention", "q-lora-rank", "kv-lora-rank", "qk-head-dim", "v-head-dim"});
            m_flags.add("qk-pos-emb-head-dim", m_model.ropeDim);
        } else if (m_model.queryGroups != m_model.heads) {
            m_flags.add("group-query-attention");
            m_flags.add("num-query-groups", m_model.queryGroups);
        }
        if (!m_model.window.empty()) {
            const int after = m_model.window.size() > 1 ? m_model.window[1] : 0;
            m_flags.add("window-size", fmt::format("{},{}", m_model.window.front(), after));
            copy({"window-attn-skip-freq"});
        }
        if (m_model.softmax != Softmax::Vanilla)
            copy({"softmax-type"});
    }

    void positions() {
        copy({"position-embedding-type"});
        if (m_model.positions == Positions::Rope || m_model.positions == Positions::Yarn)
            copy({"rotary-base", "rotary-percent"});
        if (m_model.usesLlama3Scaling()) {
            m_flags.add("use-rope-scaling");
            m_flags.add("rope-scaling-factor", m_model.ropeScaling);
        }
        if (m_model.usesYarn())
            yarn();
    }

    void mamba() {
        if (!m_model.hybrid)
            return;
        copy({"mamba-state-dim", "mamba-head-dim", "mamba-num-groups", "mamba-num-heads"});
        if (m_model.mtpLayers > 0) { // as Nemotron is trained
            m_flags.add("mtp-loss-scaling-factor", 0.3);
            m_flags.add("keep-mtp-in-bf16");
        }
    }

    void experts() {
        if (m_model.experts == 0)
            return;
        copy({"num-experts", "moe-router-topk", "moe-ffn-hidden-size", "moe-shared-expert-intermediate-size",
              "moe-latent-size", "moe-router-score-function", "moe-router-pre-softmax", "moe-router-enable-expert-bias",
              "moe-router-num-groups", "moe-router-group-topk", "moe-router-topk-scaling-factor",
              "moe-router-load-balancing-type", "moe-aux-loss-coeff", "moe-router-dtype"});
        m_flags.addIf(m_model.hasSharedGate(), "moe-shared-expert-gate");
        m_flags.add(m_model.groupedGemm ? "moe-grouped-gemm" : "no-moe-grouped-gemm");
        const LayerFrequency& layers = m_model.moeLayers;
        if (layers.marks.empty())
            m_flags.add("moe-layer-freq", layers.every);
        else
            m_flags.add("moe-layer-freq", runsOf(layers.marks));
    }

private:
    /// "[0]*3+[1]*58"
    static std::string runsOf(const std::vector<int>& marks) {
        Strings runs;
        for (auto first = marks.begin(); first != marks.end();) {
            const auto end = std::find(first, marks.end(), 1 - *first);
            runs.push_back(fmt::format("[{}]*{}", *first, end - first));
            first = end;
        }
        return fmt::to_string(fmt::join(runs, "+"));
    }

    void yarn() {
        m_flags.add("rotary-scaling-factor", std::max(1.0, m_model.ropeScaling));
        m_flags.add("mscale", valueOf("mscale"));
        m_flags.add("mscale-all-dim", valueOf("mscale_all_dim"));
        if (m_model.mla) {
            m_flags.add("original-max-position-embeddings", valueOf("original_max_position_embeddings"));
            if (m_model.betaFast != 32)
                m_flags.setWithoutFlag("beta_fast", valueOf("beta_fast"));
            if (m_model.betaSlow != 1)
                m_flags.setWithoutFlag("beta_slow", valueOf("beta_slow"));
            return;
        }
        m_flags.add("yarn-original-max-position-embeddings", valueOf("original_max_position_embeddings"));
        m_flags.add("yarn-beta-fast", valueOf("beta_fast"));
        m_flags.add("yarn-beta-slow", valueOf("beta_slow"));
        m_flags.addIf(m_model.yarnRounds == false, "no-yarn-correction-range-round-to-int");
    }

    [[nodiscard]] Json valueOf(std::string_view key) const { return architectureTable().get(m_model, key); }

    void copy(std::initializer_list<const char*> names) {
        for (const char* name : names) {
            const FlagLink& link = linkOf(modelLinks(), name);
            m_flags.state(link, valueOf(link.key));
        }
    }

    FlagList& m_flags;
    Architecture m_model;
};

} // namespace

void writeModelFlags(FlagList& flags, const Architecture& architecture) {
    ModelWriter writer(flags, architecture);
    flags.group("Model");
    writer.layers();
    writer.activation();
    writer.mamba();
    flags.group("Attention");
    writer.attention();
    writer.positions();
    flags.group("Experts");
    writer.experts();
}

} // namespace meshplan::megatron
