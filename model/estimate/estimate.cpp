#include "model/estimate/estimate.h"

#include "model/blocks/blocks.h"
#include "model/estimate/fixedlayout.h"

namespace meshplan {

const std::array<PartName, 8> memoryPartNames{{
    {"weights", "Weights", "The model's parameters and their FP8 or FP4 copies. tp, pp, ep or FSDP shrink them."},
    {"gradients", "Gradients", "One for each trained parameter. tp, pp, ep, FSDP or BF16 gradients shrink them."},
    {"optimizer", "Optimizer",
     "Master weights and Adam's moments. More replicas, or the precision-aware optimizer, shrink them."},
    {"activations", "Activations",
     "What the microbatches in flight keep for their backward pass. Recomputing, tp, cp or a smaller micro batch "
     "shrink them."},
    {"loss", "Logits and loss",
     "A score for every token and vocabulary entry. tp, cp, the te cross entropy or fewer deferred gradients shrink "
     "them."},
    {"workspace", "Workspace",
     "Gradients inside one backward pass, and Transformer Engine's placeholders. tp or a smaller micro batch shrink "
     "it."},
    {"slack", "Allocator slack",
     "Reserved by PyTorch but not counted as allocated. Expandable segments shrink it. The pools of CUDA graphs add to "
     "it, and can hold some activations."},
    {"runtime", "CUDA and NCCL",
     "The CUDA context, a buffer for each communicator, and the buffers of tensor overlap."},
}};

const std::array<PartName, 13> timePartNames{{
    {"matrices", "Matrix products", "The linear layers. FP8 and larger micro batches speed them up."},
    {"attention", "Attention", "Attention scores and Mamba's scan."},
    {"elementwise", "Norms and casts", "Kernels bound by memory: norms, activations, quantizing and sorting tokens."},
    {"launch", "Waiting for the CPU",
     "Kernels too small to hide their launch. CUDA graphs or a larger micro batch help."},
    {"recompute", "Recompute",
     "Forward work that is done twice to save memory, and waiting for offloaded activations."},
    {"tp", "Tensor traffic", "Gathers and scatters within a tensor group. tp_comm_overlap hides most of it."},
    {"cp", "Context traffic", "Keys and values passed around a context group."},
    {"ep", "Expert traffic", "Tokens travelling to their experts and back."},
    {"pp", "Pipeline sends", "Activations handed from stage to stage."},
    {"bubble", "Pipeline bubble", "Idle while the pipeline fills and drains. vp and more microbatches shrink it."},
    {"dp", "Gradient traffic", "Reducing gradients and gathering weights, as far as it is not hidden."},
    {"optimizer", "Optimizer", "Clipping gradients and updating the weights."},
    {"other", "Stragglers",
     "Waiting for the slowest of many GPUs, each step's fixed cost, and an allowance for a layout unlike any that was "
     "measured."},
}};

std::optional<Estimate> estimate(const Plan& plan, const Site& site, const Constants& constants) {
    const std::optional<FixedLayout> layout = FixedLayout::of(plan);
    if (!layout)
        return std::nullopt;
    return layout->estimateOn(site, constants);
}

Throughput throughput(const Plan& plan, const Site& site, double stepSeconds) {
    const Architecture& architecture = plan.architecture();
    PerBlock blocks = plan.model->decoderBlocks();
    blocks.add(plan.model->mtpBlocks(), plan.mtpLayers());
    blocks[Logits] = 1 + plan.mtpLayers();
    blocks[Vision] = architecture.visionFrozen ? 1 / 3.0 : 1;
    const ForwardFlops flops(*plan.model, plan.seqLen());
    const double perToken =
        (plan.task == Task::Lora ? 2 : 3) * blocks.dot(flops.matrices) + 3 * blocks.dot(flops.attention);
    const double stepTokens = double(plan.globalBatch()) * plan.seqLen();
    const Gpu& gpu = *plan.gpu;
    double peakTflops = gpu.bf16Tflops;
    if (plan.precision != Precision::Bf16)
        peakTflops = std::max(peakTflops, plan.isFp8() ? gpu.fp8Tflops : gpu.fp4Tflops);

    Throughput result;
    result.modelTflopsPerGpu = perToken * stepTokens / stepSeconds / plan.gpus() / 1e12;
    result.mfu = result.modelTflopsPerGpu / peakTflops;
    const WholeRun run = pricedRun(plan, site, stepSeconds);
    result.tokens = plan.tokenBudget.value_or(stepTokens * run.steps);
    result.isForSample = plan.countsSteps() && !plan.tokenBudget;
    result.goodput = run.goodput;
    result.days = run.seconds / 86400;
    result.gpuHours = result.days * 24 * plan.gpus();
    if (site.profile.pricePerGpuHour)
        result.cost = result.gpuHours * *site.profile.pricePerGpuHour;
    return result;
}

} // namespace meshplan
