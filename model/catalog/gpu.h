#pragma once

#include "model/base/table.h"

#include <memory>

namespace meshplan {

/// A GPU and the system that it usually comes in. The numbers are from data sheets.
struct Gpu {
    std::string id;
    std::string name;
    std::string like;   ///< the built-in GPU whose measured efficiencies and presets apply
    int capability = 0; ///< CUDA compute capability, major
    double memoryGib = 0;
    double efficiency = 1;
    double bf16Tflops = 0;
    double fp8Tflops = 0;
    double fp4Tflops = 0;
    double memoryGbPerSecond = 0;
    double nvlinkGbPerSecond = 0;
    double networkGbitPerSecond = 0;
    double hostGbPerSecond = 0;
    int gpusPerNode = 8;
    int nvlinkDomain = 8;
    bool graceCpu = false;
    int cpuSockets = 2;
    bool isBuiltIn = false;

    [[nodiscard]] bool isBlackwell() const { return capability >= 10; } ///< or later
    /// Whether NVLink reaches beyond one node, as in an NVL72 rack.
    [[nodiscard]] bool isRackScale() const { return nvlinkDomain > gpusPerNode; }
    /// Whether some GPUs of a node reach each other only over PCIe.
    [[nodiscard]] bool isPcieCard() const { return nvlinkDomain < gpusPerNode; }
};

using GpuPtr = std::shared_ptr<const Gpu>;

const Table<Gpu>& gpuTable();

} // namespace meshplan
