// A model from Megatron-LM's flags, with Megatron's defaults for what they leave out.
#include "model/base/errors.h"
#include "model/catalog/catalog.h"
#include "model/targets/megatron/megatron.h"
#include "model/targets/megatron/reading.h"

#include <utility>

namespace meshplan::megatron {
namespace {

/// Spells out a Python expression such as ([0]*3+[1]*58), as Megatron takes for a list of layers.
class MarksReader {
public:
    explicit MarksReader(const std::string& text) : m_text(replaced(replaced(text, " ", ""), "\\", "")) {}

    /// One digit for each layer; empty if the text is no such expression.
    std::string read() {
        constexpr long mostBrackets = 100;
        if (std::ranges::count(m_text, '(') > mostBrackets)
            return "";
        const std::string marks = sum();
        return m_isValid && m_next == m_text.size() ? marks : "";
    }

private:
    bool skip(char letter) {
        const bool isThere = m_next < m_text.size() && m_text[m_next] == letter;
        m_next += isThere ? 1 : 0;
        return isThere;
    }

    std::string takeAnyOf(const char* letters) {
        const size_t start = std::exchange(m_next, std::min(m_text.find_first_not_of(letters, m_next), m_text.size()));
        return m_text.substr(start, m_next - start);
    }

    std::string sum() {
        std::string marks = product();
        while (m_isValid && skip('+'))
            marks += product();
        return marks;
    }

    std::string product() {
        constexpr size_t mostMarks = 4096;
        std::string marks;
        if (skip('(')) {
            marks = sum();
            m_isValid = m_isValid && skip(')');
        } else {
            m_isValid = m_isValid && skip('[');
            marks = replaced(takeAnyOf("01,"), ",", "");
            m_isValid = m_isValid && skip(']');
        }
        while (m_isValid && skip('*')) {
            const size_t count = toNumber<unsigned short>(takeAnyOf("0123456789")).value_or(mostMarks + 1);
            m_isValid = count * marks.size() <= mostMarks;
            const std::string unit = std::exchange(marks, "");
            for (size_t copy = 0; m_isValid && copy < count; ++copy)
                marks += unit;
        }
        return marks;
    }

    std::string m_text;
    size_t m_next = 0;
    bool m_isValid = true;
};

class ModelReader {
public:
    explicit ModelReader(Reading& reading) : m_reading(reading) {}

    std::optional<Architecture> read() {
        for (const FlagLink& link : modelLinks()) {
            if (link.isSwitch())
                set(link.key, m_reading.takeSwitch(std::string(link.flag)) != link.unstated.get<bool>());
            else
                copy(std::string(link.flag), link.key, link.unstated);
        }
        readPattern();
        if (!hasShape())
            return std::nullopt;
        readActivation();
        readAttention();
        readPositions();
        readExperts();
        readVocabulary();
        return m_model;
    }

private:
    void set(std::string_view key, const Json& value) {
        try {
            architectureTable().set(m_model, key, value);
        } catch (const InputError& error) {
            m_reading.unsupported.emplace_back(error.what());
        }
    }

    void copy(const std::string& flag, std::string_view key, const Json& unstated = {}) {
        const std::string value = m_reading.take(flag, key);
        set(key, value.empty() ? unstated : Json(value));
    }

    bool hasShape() {
        const std::map<std::string, int> sizes{{"num_layers", m_model.layers + int(m_model.pattern.size())},
                                               {"hidden_size", m_model.hidden},
                                               {"num_attention_heads", m_model.heads}};
        for (const auto& [key, size] : sizes) {
            if (size == 0 && !m_reading.isOpen(key))
                m_reading.leaveOpen(key, fmt::format("The file has no --{}.", replaced(key, "_", "-")));
        }
        return std::ranges::none_of(sizes, [](const auto& entry) { return entry.second == 0; });
    }

    /// The pattern's bars are the layout's, which reads it later.
    void readPattern() {
        std::string pattern = m_reading.take("hybrid-override-pattern", "hybrid_override_pattern");
        if (const auto given = m_reading.untaken().find("hybrid-layer-pattern"); given != m_reading.untaken().end())
            pattern = plainText(given->second);
        const Strings parts = split(pattern, '/');
        if (pattern.empty())
            return;
        set("hybrid_override_pattern", replaced(parts.front(), "|", ""));
        m_model.layers = int(m_model.pattern.size());
        copy("mtp-hybrid-override-pattern", "mtp_hybrid_override_pattern", parts.size() > 1 ? Json(parts[1]) : Json());
        if (parts.size() > 1)
            set("mtp_num_layers", parts.size() - 1);
        if (matches(plainText(m_reading.has("spec") ? m_reading.untaken().at("spec") : Strings()),
                    "(mamba|hybrid)_stack_spec"))
            m_reading.takeSwitch("spec");
        m_reading.takeSwitch("is-hybrid-model");
    }

    void readActivation() {
        m_model.activation = Activation::Gelu;
        if (m_reading.takeSwitch("squared-relu"))
            m_model.activation = Activation::SquaredRelu;
        if (m_reading.takeSwitch("quick-geglu"))
            m_model.activation = Activation::QuickGelu;
        if (m_reading.takeSwitch("swiglu"))
            m_model.activation = Activation::Silu;
        m_model.gated = m_model.activation == Activation::Silu || m_model.activation == Activation::QuickGelu;
        if (m_model.ffn == 0 && m_model.activation == Activation::Silu) // as many weights as an ungated 4 x hidden
            m_model.ffn = std::max(1, 8 * m_model.hidden / 3 / 64) * 64;
        if (m_model.activation == Activation::QuickGelu && m_reading.has("glu-linear-offset"))
            m_model.family = "gpt_oss";
    }

    void readAttention() {
        if (m_reading.takeSwitch("group-query-attention"))
            copy("num-query-groups", "num_query_groups", 1);
        else if (m_reading.takeSwitch("num-query-groups"))
            m_reading.ignored.emplace_back("--num-query-groups");
        copy("window-size", "window_size");
        m_model.qkvBias = m_model.qkvBias && !m_model.linearBias;
        if (!m_model.mla) {
            m_model.qRank = m_model.kvRank = m_model.qkDim = m_model.ropeDim = m_model.vDim = 0;
            return;
        }
        for (const auto& [size, usual] :
             {std::pair{&m_model.kvRank, 32}, {&m_model.qkDim, 128}, {&m_model.ropeDim, 64}, {&m_model.vDim, 128}}) {
            if (*size == 0)
                *size = usual;
        }
    }

    void readPositions() {
        if (m_reading.takeSwitch("use-rotary-position-embeddings"))
            m_model.positions = Positions::Rope;
        m_reading.takeSwitch("no-position-embedding"); // Megatron takes it only beside rope, where it says nothing
        if (m_reading.takeSwitch("use-rope-scaling"))
            copy("rope-scaling-factor", "rope_scaling_factor", 8);
        if (!m_model.usesYarn())
            return;
        const std::string prefix = m_model.mla ? "" : "yarn-";
        copy("rotary-scaling-factor", "rope_scaling_factor");
        copy(prefix + "original-max-position-embeddings", "original_max_position_embeddings", 4096);
        copy("mscale", "mscale", 1);
        copy("mscale-all-dim", "mscale_all_dim", 0);
        copy("yarn-beta-fast", "beta_fast", 32);
        copy("yarn-beta-slow", "beta_slow", 1);
        m_reading.takeSwitch("yarn-correction-range-round-to-int");
        m_model.yarnRounds = !m_reading.takeSwitch("no-yarn-correction-range-round-to-int");
    }

    void readExperts() {
        m_reading.takeSwitch("moe-grouped-gemm");
        m_model.groupedGemm = !m_reading.takeSwitch("no-moe-grouped-gemm");
        const std::string layers = m_reading.take("moe-layer-freq", "moe_layer_freq");
        const std::string marks = MarksReader(layers).read();
        Json list = Json::array();
        for (const char mark : marks)
            list.push_back(mark - '0');
        set("moe_layer_freq", marks.empty() ? Json(layers) : list);
        if (m_model.experts > 0)
            return;
        m_model.topK = m_model.expertFfn = 0;
        m_model.groupedGemm = true;
        m_model.balancing.reset();
        m_model.auxLossCoefficient.reset();
        m_model.expertBias = m_model.preSoftmax = m_model.sharedGate = std::nullopt;
    }

    /// That of the catalogue's model with this tokenizer or these sizes, or else GPT-2's.
    [[nodiscard]] int likelyVocabulary() const {
        constexpr int gpt2Vocabulary = 50257;
        const auto tokenizer = m_reading.untaken().find("tokenizer-model");
        if (tokenizer != m_reading.untaken().end()) {
            if (const ModelPtr owner = catalog().findModel(plainText(tokenizer->second)))
                return owner->architecture().vocab;
        }
        for (const ModelPtr& model : catalog().models()) {
            const Architecture& known = model->architecture();
            if (known.layers == m_model.layers && known.hidden == m_model.hidden && known.experts == m_model.experts)
                return known.vocab;
        }
        return gpt2Vocabulary;
    }

    void readVocabulary() {
        const int padded = int(std::min(m_reading.takeNumber("padded-vocab-size", "vocab_size").value_or(0), 1e9));
        const long long multiple = 1LL * m_model.vocabMultiple * m_reading.plan.tp;
        if (padded > 0 && padded != (m_model.vocab + multiple - 1) / multiple * multiple) {
            m_model.fixedVocab = padded % multiple != 0;
            if (m_model.vocab != padded)
                set("vocab_size", padded);
        }
        if (m_model.vocab > 0)
            return;
        m_model.vocab = likelyVocabulary();
        if (!m_reading.isSupplied("model"))
            m_reading.leaveOpen(
                "vocab_size",
                fmt::format("It comes from the tokenizer's files. The plan has {} in its place; give --vocab-size.",
                            m_model.vocab));
    }

    Reading& m_reading;
    Architecture m_model;
};

std::string flagsOf(const Architecture& architecture) {
    FlagList flags;
    writeModelFlags(flags, architecture);
    return fmt::format("{} {} {} {} {}", flags.text(), toJsonText(flags.withoutFlag()), architecture.pattern,
                       architecture.mtpPattern, architecture.fixedVocab);
}

} // namespace

bool readModel(Reading& reading) {
    const std::optional<Architecture> given = ModelReader(reading).read();
    if (!given)
        return false;
    const Architecture architecture = completed(*given);
    const std::string flags = flagsOf(architecture);
    const auto& models = catalog().models();
    const auto same = std::ranges::find_if(models, [&](const ModelPtr& model) {
        const Architecture& known = model->architecture();
        return known.hidden == architecture.hidden && known.visionLayers == 0 && known.attentionChunk == 0 &&
               flagsOf(known) == flags;
    });
    reading.plan.model = same == models.end() ? catalog().customModel(architecture) : *same;
    return true;
}

} // namespace meshplan::megatron
