#include "model/catalog/capabilities.h"

#include <map>

namespace meshplan {

Capabilities readCapabilities(const Json& stated) {
    static const std::map<std::string, bool Capabilities::*> members{
        {"copy_query_groups", &Capabilities::copyQueryGroups},
        {"split_hybrids_freely", &Capabilities::splitHybridsFreely},
        {"leave_middle_stages_empty", &Capabilities::leaveMiddleStagesEmpty},
        {"place_mtp_alone", &Capabilities::placeMtpAlone},
        {"recompute_hybrid_layers", &Capabilities::recomputeHybridLayers},
        {"split_packed_sequences", &Capabilities::splitPackedSequences},
        {"train_without_recipe", &Capabilities::trainWithoutRecipe},
        {"build_expert_biases", &Capabilities::buildExpertBiases},
        {"fine_tune_mtp_layers", &Capabilities::fineTuneMtpLayers},
        {"fine_tune_on_mock_data", &Capabilities::fineTuneOnMockData},
        {"import_vision_weights", &Capabilities::importVisionWeights},
        {"import_without_family", &Capabilities::importWithoutFamily},
        {"log_mlperf", &Capabilities::logMlperf},
        {"export_weights", &Capabilities::exportWeights},
        {"choose_schedule", &Capabilities::chooseSchedule},
        {"train_with_muon", &Capabilities::trainWithMuon},
        {"read_chats", &Capabilities::readChats},
        {"train_in_nvfp4", &Capabilities::trainInNvfp4},
        {"run_block_fp8_on_blackwell", &Capabilities::runBlockFp8OnBlackwell},
        {"overlap_mxfp8_gather", &Capabilities::overlapMxfp8Gather},
        {"graph_parts_of_layers", &Capabilities::graphPartsOfLayers},
        {"graph_with_recompute", &Capabilities::graphWithRecompute},
        {"graph_with_fsdp", &Capabilities::graphWithFsdp},
        {"graph_packed_attention", &Capabilities::graphPackedAttention},
        {"graph_validation", &Capabilities::graphValidation},
        {"stash_tokens", &Capabilities::stashTokens},
        {"quantize_replicated_weights", &Capabilities::quantizeReplicatedWeights},
        {"gather_in_optimizer_step", &Capabilities::gatherInOptimizerStep},
        {"reshard_any_optimizer_state", &Capabilities::reshardAnyOptimizerState},
        {"register_expandable_segments", &Capabilities::registerExpandableSegments},
        {"place_stages_first_under_fsdp", &Capabilities::placeStagesFirstUnderFsdp},
        {"run_precision_aware_under_fsdp", &Capabilities::runPrecisionAwareUnderFsdp},
        {"checkpoint_under_fsdp", &Capabilities::checkpointUnderFsdp},
        {"average_in_fsdp_collective", &Capabilities::averageInFsdpCollective},
        {"choose_fsdp_gradient_type", &Capabilities::chooseFsdpGradientType},
        {"update_bf16_moments_in_place", &Capabilities::updateBf16MomentsInPlace},
        {"run_hybrid_ep", &Capabilities::runHybridEp},
        {"run_deep_ep_in_racks", &Capabilities::runDeepEpInRacks},
        {"drop_tokens_with_all_gather", &Capabilities::dropTokensWithAllGather},
        {"overlap_dispatch", &Capabilities::overlapDispatch},
    };
    if (stated.size() > members.size())
        throw std::logic_error("a release states an unknown capability");
    Capabilities capabilities;
    for (const auto& [name, member] : members)
        capabilities.*member = stated.at(name);
    return capabilities;
}

} // namespace meshplan
