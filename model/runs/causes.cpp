#include "model/runs/causes.h"

#include "model/cluster/slurm/endings.h"

#include <algorithm>

namespace meshplan {
namespace {

std::vector<Cause> causesInHardware() {
    return {
        {.name = "faulty GPU",
         .advice = "A GPU or its NVLink reports a hardware fault. Leave its node out, and tell the administrators.",
         .patterns = {"[Uu]ncorrectable (ECC|NVLink) error", "cudaError(ECC|Nvlink)Uncorrectable",
                      "CUDA_ERROR_(ECC|NVLINK)_UNCORRECTABLE", "fallen off the bus", "GPU is lost",
                      "GPU requires reset", "Xid .*: (48|64|74|79|94|95|119|120),", "over nvlink or a hardware error",
                      "Unable to determine the device handle for GPU", "system not yet initialized",
                      "Possible transient error!"},
         .blamesNode = true},
        {.name = gpuMemoryCause,
         .advice = "A GPU ran out of memory. Choose a layout with more room.",
         .patterns = {"CUDA out of memory", "(CUDA|Cuda) (failure|[Ee]rror).*out of memory", "OutOfMemoryError",
                      "CU(BLAS|DNN)_STATUS_ALLOC_FAILED", "CUDA_ERROR_OUT_OF_MEMORY", "cudaErrorMemoryAllocation",
                      "Failed to CUDA calloc", R"(\[CUDA\]: out of memory)"}},
        {.name = fragmentationCause,
         .advice = "A GPU had room, but in pieces too small to use. Expandable segments usually cure that."},
        {.name = "host memory",
         .advice = "A node ran out of CPU memory or shared memory. Ask for whole nodes, or use fewer data-loader "
                   "workers; another GPU layout will not help.",
         .patterns = {endedByHostMemory.pattern, taskOutOfMemory, "Errno 12] Cannot allocate memory",
                      "DefaultCPUAllocator: (can't allocate|not enough) memory", "std::bad_alloc",
                      "(^|[ .]|Array)MemoryError(:|$)", "unable to mmap .* Cannot allocate memory",
                      "(insufficient|out of) shared memory",
                      "unable to (write to|allocate shared memory.*) file </torch_",
                      "DataLoader worker .* killed by signal: Killed"},
         .state = endedByHostMemory.state},
        {.name = "disk full",
         .advice = "A file could not be written to its end, usually because the disk or your quota is full. Free some "
                   "space, or keep fewer checkpoints.",
         .patterns = {"No space left on device", "Disk quota exceeded", "unexpected pos [0-9]+ vs [0-9]+",
                      "PytorchStreamWriter failed writing"}},
        {.name = "file system failure",
         .advice = "The shared file system stopped answering. Tell the administrators if it happens again.",
         .patterns = {"Errno (5|108|116)]", "Stale file handle"}},
    };
}

std::vector<Cause> causesInContainer() {
    return {
        {.name = "gated model",
         .advice = "Hugging Face wants a token for this model. Accept its licence there, and store HF_TOKEN among the "
                   "cluster's secrets.",
         .patterns = {"GatedRepoError", "Cannot access gated repo", "trying to access a gated repo"}},
        {.name = "download failed",
         .advice = "A model or tokenizer could not be fetched from Hugging Face. Check its name. If the nodes have no "
                   "internet, put it into the cache and set the profile's offline.",
         .patterns = {"(LocalEntry|Repository)NotFoundError", "OfflineModeIsEnabled", "We couldn't connect to",
                      "is not a local folder and is not a valid model identifier"}},
        {.name = "missing mount",
         .advice = "A mount's source does not exist on the compute nodes. Correct the profile's mounts.",
         .patterns = {"enroot-mount: failed to mount", "source path does not exist", "mount source .* doesn't exist"}},
        {.name = "image not fetched",
         .advice = "The container image could not be fetched or opened. Check the profile's image and your registry "
                   "login.",
         .patterns = {"pyxis: failed to import docker image", "failed to create container filesystem",
                      "could not open image", "While making image from oci registry"}},
        {.name = "no container runtime",
         .advice = "The compute nodes lack the profile's container runtime. Choose another, or load it in the "
                   "profile's setup.",
         .patterns = {"unrecognized option '--container-image", "apptainer: (No such file|command not found)"}},
        {.name = "wrong image",
         .advice = "The image's libraries do not suit the plan's target, or this GPU and its driver. Use the image of "
                   "the plan's release.",
         .patterns = {"ImportError: (cannot import name|.*undefined symbol)", "got an unexpected keyword argument",
                      "ModuleNotFoundError: No module named '(nemo|megatron|fiddle|transformer_engine)",
                      "meshplan: the plan is for", "no kernel image is available", "driver version is insufficient",
                      "NVIDIA driver on your system is too old"}},
        {.name = noLogFolderCause,
         .advice = "Slurm could not start the job. The compute nodes probably cannot see the profile's job_dir."},
    };
}

std::vector<Cause> causesInInputs() {
    return {
        {.name = "checkpoint folder",
         .advice = "The checkpoint folder belongs to another training, or to another live run. The log says which.",
         .patterns = {"meshplan: the checkpoint folder was refused", "meshplan: the .* changed after the checkpoints"}},
        {.name = "checkpoint mismatch",
         .advice = "The checkpoint is not of this model, or this layout cannot load it. Check the model's sizes and "
                   "initial_checkpoint, or go back to the parallel sizes that saved it.",
         .patterns = {"Global shape mismatch", "[Ss]ize mismatch (for|between saved)", "Missing key in checkpoint",
                      R"((Missing|Unexpected) key\(s\) in state_dict)", "Error.* not found in state dict",
                      "not supported for DistributedOptimizer with sharding type", "from checkpoint .* is not equal to",
                      "and checkpoint.? ?value .* do not match", "is unusable: (it has|its vocabulary|it holds LoRA)",
                      "meshplan: the files lack a weight", "is missing mapped parameter"}},
        {.name = "unreadable checkpoint",
         .advice = "The checkpoint or the weights are missing or incomplete. Check the path, or start from an earlier "
                   "checkpoint.",
         .patterns = {"is not a distributed checkpoint", "Checkpoint directory .* does not exist",
                      "Checkpoint integrity verification failed", "PytorchStreamReader failed", "SafetensorError",
                      R"(No such file or directory: .*(\.distcp|/\.metadata|common\.pt))",
                      "holds no complete checkpoint", "meshplan: .* holds no weights"}},
        {.name = "tokenizer mismatch",
         .advice = "The tokenizer or the data have token ids that the model's vocabulary lacks. Use the tokenizer that "
                   "belongs to both the model and the data.",
         .patterns = {"cannot be smaller than tokenizer's vocab_size", "srcIndex < srcSelectDimSize",
                      "An input token is out of bounds of the embedding table",
                      "the vocabulary is [0-9]+, but the model"}},
        {.name = "too little data",
         .advice = "A part of the data has too few samples. Add data, give validation a larger share, or lower the "
                   "global batch or eval_batches.",
         .patterns = {"no samples? (left )?to consume", "Not enough train samples", "at least one full global batch",
                      "blend oversamples the contributing datasets", "needs at least [0-9]+ validation samples",
                      "meshplan: too few examples"}},
        {.name = "index not shared",
         .advice = "One node built the data's sample index, and another could not find it. Put index_dir on a file "
                   "system that all nodes share.",
         .patterns = {R"(No such file or directory: .*(_index|_idx)\.npy)"}},
        {.name = "unreadable data",
         .advice = "A data file is missing, or is not in the expected format. Check the plan's data and the profile's "
                   "mounts.",
         .patterns = {"bad (header|version), cannot read", R"(\.idx and \.bin files cannot be found)",
                      R"(No such file or directory: .*\.(idx|jsonl)')", "meshplan: .* is not a JSON record",
                      "meshplan: record [0-9]+ of", "meshplan: .*, (line|row|record) [0-9]+, "}},
    };
}

std::vector<Cause> causesInTraining() {
    return {
        {.name = "NaN or Inf",
         .advice = "The loss or a gradient became NaN or infinite. If it happens again at the same step, lower the "
                   "learning rate, warm up for longer or use a wider precision; if not, suspect a GPU.",
         .patterns = {"[Ff]ound (NaN|Inf) in", R"(Unexpected result (tensor\()?-?(nan|inf))",
                      "(loss|grad norm): +-?(nan|NAN|NaN|inf|INF)( |$)", "number of nan iterations: +[1-9]"}},
        {.name = "no attention kernel",
         .advice =
             "Transformer Engine has no attention kernel for this model, precision and GPU. Add NVTE_DEBUG: 1 and "
             "NVTE_DEBUG_LEVEL: 2 to the profile's env, and the log says why each one was ruled out.",
         .patterns = {"No dot product attention (backend is available|support)", "No execution plans support the graph",
                      "No valid engine configs", "FlashAttention (forward )?only supports"}},
        {.name = tensorOverlapCause,
         .advice = "These GPUs or their driver cannot overlap tensor-parallel traffic with computation. Turn that "
                   "overlap off, or add UB_SKIPMC: 1 to the profile's env.",
         .patterns = {R"(does not support comm\+GEMM overlap)", "userbuffers.* CUDA Error"}},
        {.name = "bad layout",
         .advice = "The library or one of its kernels refused the sizes. Change the parallel sizes or the sequence "
                   "length, or look for an override or recipe line that changes them.",
         .patterns = {"(is not|should be|must be|to be|that are) divisible by", "(must|should) be (a )?multiple of",
                      "conflicts with pipeline_model_parallel_layout", R"(should range in \[PP=)",
                      "the job contradicts its plan", "tx_depth < 65536", "Unsupported (ranks|RDMA ranks|hidden)"}},
        {.name = "kernel fault",
         .advice =
             "A GPU kernel failed. If it happens again on other nodes, it is a bug in a library: try without CUDA "
             "graphs, overlap or FP8. CUDA_LAUNCH_BLOCKING: 1 in the profile's env shows which kernel it is.",
         .patterns = {"an illegal (memory access|instruction) was encountered", "misaligned address",
                      "unspecified launch failure", "device-side assert triggered",
                      "CUDA_ERROR_ILLEGAL_(ADDRESS|INSTRUCTION)",
                      "CU(BLAS|DNN)_STATUS_(EXECUTION_FAILED|INTERNAL_ERROR)"}},
        {.name = "slow step",
         .advice = "A step took longer than the plan's step_time_limit. Look for a slow node.",
         .patterns = {"meshplan: a step took"}},
        {.name = "hang",
         .advice = "No step ended for so long that the watchdog ended the job. Suspect a hung node or file system. If "
                   "steps or saves really take that long here, raise the profile's hang_seconds.",
         .patterns = {"meshplan: no step has ended for"}},
        {.name = "spending ceiling",
         .advice = "The run has spent one and a half times its estimated GPU-hours, so it saved and stopped.",
         .patterns = {"meshplan: the run has reached its ceiling"}},
    };
}

std::vector<Cause> interruptions() {
    return {
        {.name = timeLimitCause,
         .advice = "The job reached its time limit. Raise the profile's time_limit, or run a chain; if it was saving, "
                   "raise signal_seconds.",
         .patterns = {endedByTimeLimit.pattern},
         .evidence = Evidence::Interruption,
         .state = endedByTimeLimit.state},
        {.name = "preemption",
         .advice = "A job of higher priority took the nodes.",
         .patterns = {endedByPreemption.pattern},
         .evidence = Evidence::Interruption,
         .state = endedByPreemption.state},
        {.name = "node failure",
         .advice = "A node failed.",
         .patterns = {endedByNodeFailure.pattern, failedNode},
         .evidence = Evidence::Interruption,
         .blamesNode = true,
         .state = endedByNodeFailure.state},
    };
}

std::vector<Cause> symptoms() {
    return {
        {.name = "container failure",
         .advice = "The container did not start. The lines before this in the log say why.",
         .patterns = {"pyxis: couldn't start container", R"(spank_pyxis\.so: task_init\(\) failed)"},
         .evidence = Evidence::Symptom},
        {.name = "NCCL timeout",
         .advice =
             "A collective timed out because one rank never joined it. The log has no earlier error, so suspect a "
             "hung node, or a rank that was still busy with data or a checkpoint.",
         .patterns = {"Watchdog caught collective operation timeout", "DeepEP (timeout|error: .*timeout)",
                      "watchdog got stuck"},
         .evidence = Evidence::Symptom},
        {.name = "network failure",
         .advice = "A rank could not reach another over the network. Tell the administrators if it happens again.",
         .patterns = {"nccl(System|Remote)Error", "NET/IB ?: .*Got (completion|async)", "NET/OFI .*with error",
                      "NCCL WARN .*(Call to ibv_|socket.*(failed|[Cc]onnection))", "Dist(Network|Store)Error",
                      "Connection (closed|reset) by (remote )?peer"},
         .evidence = Evidence::Symptom},
        {.name = "crash",
         .advice = "A process crashed inside a native library. The lines after this in the log may say which one.",
         .patterns = {"Segmentation fault", "Caught signal (4|7|8|11) ", "Bus error", "Illegal instruction",
                      "SIG(SEGV|BUS|ILL|FPE)", "double free or corruption", "Fatal Python error"},
         .evidence = Evidence::Symptom},
    };
}

std::vector<Cause> allCauses() {
    std::vector<Cause> all;
    for (const auto group :
         {causesInHardware, causesInContainer, causesInInputs, causesInTraining, interruptions, symptoms})
        all.append_range(group());
    return all;
}

} // namespace

const std::vector<Cause>& causes() {
    static const std::vector<Cause> all = allCauses();
    return all;
}

const Cause* findCause(std::string_view name) {
    const auto found = std::ranges::find(causes(), name, &Cause::name);
    return found == causes().end() ? nullptr : &*found;
}

} // namespace meshplan
