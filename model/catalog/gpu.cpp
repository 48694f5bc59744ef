#include "model/catalog/gpu.h"

namespace meshplan {

const Table<Gpu>& gpuTable() {
    static const Table<Gpu> table(
        {{"GPU",
          {
              field("name", &Gpu::name, "Name", "Shown in the picker."),
              field("like", &Gpu::like, "Like",
                    "The built-in GPU that gives all other values, the measured efficiencies and the presets."),
              field("compute_capability", &Gpu::capability, "Compute capability",
                    "8 is Ampere, 9 Hopper, 10 Blackwell.")
                  .range(8, 20),
              field("memory_gib", &Gpu::memoryGib, "Memory", "GiB that CUDA can use.").range(1, 1e5),
              field("efficiency", &Gpu::efficiency, "Efficiency",
                    "The share of its peak that it sustains, relative to the GPU that it is like.")
                  .range(0.1, 1.25),
              field("bf16_tflops", &Gpu::bf16Tflops, "BF16", "Dense TFLOP/s.").range(1, 1e6),
              field("fp8_tflops", &Gpu::fp8Tflops, "FP8", "Dense TFLOP/s; 0 if it has no FP8.").range(0, 1e6),
              field("fp4_tflops", &Gpu::fp4Tflops, "FP4", "Dense TFLOP/s; 0 if it has no FP4.").range(0, 1e6),
              field("memory_gb_per_s", &Gpu::memoryGbPerSecond, "Memory bandwidth", "GB/s.").range(1, 1e6),
              field("nvlink_gb_per_s", &Gpu::nvlinkGbPerSecond, "NVLink", "GB/s in one direction.").range(1, 1e6),
              field("network_gbit_per_s", &Gpu::networkGbitPerSecond, "Network", "Gbit/s for each GPU.").range(1, 1e6),
              field("host_gb_per_s", &Gpu::hostGbPerSecond, "Host link", "GB/s to the CPU's memory, in one direction.")
                  .range(1, 1e6),
              field("gpus_per_node", &Gpu::gpusPerNode, "GPUs per node", "In the usual node.").range(1, 1024),
              field("nvlink_domain", &Gpu::nvlinkDomain, "NVLink domain", "GPUs that NVLink joins.").range(1, 4096),
              field("grace_cpu", &Gpu::graceCpu, "Grace CPU", "The host is a Grace CPU, joined by NVLink-C2C."),
              field("cpu_sockets", &Gpu::cpuSockets, "CPU sockets",
                    "In the usual node; each serves an equal share of its GPUs.")
                  .range(1, 1024),
          }}});
    return table;
}

} // namespace meshplan
