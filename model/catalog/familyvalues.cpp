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
bool isKimiK2(const Architecture& architecture) {
    return architecture.mla && architecture.experts == 384 && architecture.vocab == 163840;
}

/// DeepSeek-V3 and Nemotron balance with a bias for each expert, and keep only a slight loss beside it.
bool balancesWithBias(const Architecture& architecture) {
    return (architecture.mla || architecture.hybrid) && architecture.routerScore == RouterScore::Sigmoid;
}

double usualAuxLossCoefficient(const Architecture& architecture) {
    if (architecture.expertBias.value_or(false))
        return isKimiK2(architecture) ? 1e-3 : 1e-4;
    if (architecture.family == "qwen2_moe" || architecture.family == "qwen3_moe" || architecture.family == "llama4" ||
        architecture.family == "gpt_oss")
        return 1e-3;
    return 1e-2; // Mixtral's recipe, and what Megatron recommends to start with
}

void fillRouter(Architecture& architecture) {
    const bool likeDeepSeek = architecture.mla || architecture.hybrid;
    unlessStated(architecture.expertBias, balancesWithBias(architecture));
    unlessStated(architecture.balancing, likeDeepSeek ? Balancing::SequenceAuxLoss : Balancing::AuxLoss);
    unlessStated(architecture.auxLossCoefficient, usualAuxLossCoefficient(architecture));
    // A softmax over one score would have no gradient.
    const bool oneScore = architecture.topK == 1 && architecture.routerScore == RouterScore::Softmax;
    unlessStated(architecture.preSoftmax, oneScore || architecture.mla || architecture.family == "qwen2_moe");
    unlessStated(architecture.sharedGate, architecture.hasSharedGate());
    if (likeDeepSeek)
        unlessStated(architecture.routerPrecision, RouterPrecision::Fp32);
}

void fillYarn(Architecture& architecture) {
    unlessStated(architecture.originalContext, 4096);
    unlessStated(architecture.betaFast, isKimiK2(architecture) ? 1 : 32);
    unlessStated(architecture.betaSlow, 1);
    unlessStated(architecture.mscale, 1);
    unlessStated(architecture.mscaleAllDim, architecture.mla ? 1 : 0);
    unlessStated(architecture.yarnRounds, architecture.mla);
}

void fillLlama3Scaling(Architecture& architecture) {
    unlessStated(architecture.originalContext, 8192);
    unlessStated(architecture.lowFrequencyFactor, 1);
    unlessStated(architecture.highFrequencyFactor, architecture.family == "llama4" ? 1 : 4);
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
