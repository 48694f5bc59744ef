// What a model trains with where its architecture does not say. The values are those of each family's published
// configs and of NVIDIA's recipes for it.
#include "model/catalog/architecture.h"

namespace meshplan {
namespace {

template <typename Value>
void unlessStated(std::optional<Value>& setting, std::type_identity_t<Value> value) {
    if (!setting)
        setting = value;
}

/// Kimi K2 has DeepSeek-V3's model class, so only its sizes tell it apart.
bool isKimiK2(const Architecture& a) {
    return a.mla && a.experts == 384 && a.vocab == 163840;
}

/// DeepSeek-V3 and Nemotron balance with a bias for each expert, and keep only a slight loss beside it.
bool balancesWithBias(const Architecture& a) {
    return (a.mla || a.hybrid) && a.routerScore == RouterScore::Sigmoid;
}

double usualAuxLossCoefficient(const Architecture& a) {
    if (a.expertBias.value_or(false))
        return isKimiK2(a) ? 1e-3 : 1e-4;
    if (a.family == "qwen2_moe" || a.family == "qwen3_moe" || a.family == "llama4" || a.family == "gpt_oss")
        return 1e-3;
    return 1e-2; // Mixtral's recipe, and what Megatron recommends to start with
}

void fillRouter(Architecture& a) {
    const bool likeDeepSeek = a.mla || a.hybrid;
    unlessStated(a.expertBias, balancesWithBias(a));
    unlessStated(a.balancing, likeDeepSeek ? Balancing::SequenceAuxLoss : Balancing::AuxLoss);
    unlessStated(a.auxLossCoefficient, usualAuxLossCoefficient(a));
    // A softmax over one score would have no gradient.
    const bool oneScore = a.topK == 1 && a.routerScore == RouterScore::Softmax;
    unlessStated(a.preSoftmax, oneScore || a.mla || a.family == "qwen2_moe");
    unlessStated(a.sharedGate, a.hasSharedGate());
    if (likeDeepSeek)
        unlessStated(a.routerPrecision, RouterPrecision::Fp32);
}

void fillYarn(Architecture& a) {
    unlessStated(a.originalContext, 4096);
    unlessStated(a.betaFast, isKimiK2(a) ? 1 : 32);
    unlessStated(a.betaSlow, 1);
    unlessStated(a.mscale, 1);
    unlessStated(a.mscaleAllDim, a.mla ? 1 : 0);
    unlessStated(a.yarnRounds, a.mla);
}

void fillLlama3Scaling(Architecture& a) {
    unlessStated(a.originalContext, 8192);
    unlessStated(a.lowFrequencyFactor, 1);
    unlessStated(a.highFrequencyFactor, a.family == "llama4" ? 1 : 4);
}

} // namespace

Architecture withFamilyValues(Architecture architecture) {
    if (architecture.experts > 0)
        fillRouter(architecture);
    if (architecture.usesYarn())
        fillYarn(architecture);
    if (architecture.usesLlama3Scaling())
        fillLlama3Scaling(architecture);
    return architecture;
}

} // namespace meshplan
