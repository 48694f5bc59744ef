#include "model/catalog/layers.h"

namespace meshplan {
namespace {

Block attentionOf(const Architecture& architecture, int layer) {
    const bool hasChunks = architecture.attentionChunk > 0;
    if (!hasChunks && !architecture.hasWindow())
        return Attention;
    const int fullEvery = hasChunks ? architecture.nopeInterval : architecture.windowSkip;
    const bool isFull = fullEvery > 0 && (layer + 1) % fullEvery == 0;
    return isFull ? Attention : LocalAttention;
}

Block feedForwardOf(const Architecture& architecture, int layer) {
    if (architecture.experts == 0)
        return Mlp;
    const std::vector<int>& marks = architecture.moeLayers.marks;
    if (marks.empty())
        return layer % architecture.moeLayers.every == 0 ? Moe : Mlp;
    // A list of the wrong length is for the rules to report. Until then its last mark goes on.
    return marks[std::min<size_t>(layer, marks.size() - 1)] != 0 ? Moe : Mlp;
}

std::vector<Layer> layersOfPattern(const Architecture& architecture, std::string_view pattern) {
    std::vector<Layer> layers;
    for (const char letter : pattern) {
        if (letter == 'M')
            layers.push_back({.mixer = Mamba});
        else if (letter == '*')
            layers.push_back({.mixer = attentionOf(architecture, int(layers.size()))});
        else
            layers.push_back({.feedForward = letter == 'E' ? Moe : Mlp});
    }
    return layers;
}

} // namespace

std::vector<Layer> decoderLayersOf(const Architecture& architecture) {
    if (architecture.hybrid)
        return layersOfPattern(architecture, architecture.pattern);
    std::vector<Layer> layers;
    layers.reserve(architecture.layers);
    for (int layer = 0; layer < architecture.layers; ++layer)
        layers.push_back({attentionOf(architecture, layer), feedForwardOf(architecture, layer)});
    return layers;
}

std::vector<Layer> mtpLayersOf(const Architecture& architecture) {
    if (architecture.mtpPattern.empty())
        return {decoderLayersOf(architecture).back()};
    return layersOfPattern(architecture, architecture.mtpPattern);
}

} // namespace meshplan
