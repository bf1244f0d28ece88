// Asks the runtime's planners which kernels a call needs. Nothing else says that.
#pragma once

#include <functional>
#include <map>
#include <random>

#include "abi/registry.h"
#include "workloads/call.h"

namespace lull::harness {

/// What a call is planned for.
struct Platform {
  enum class Kind : std::uint8_t { cpu, gpu, gpu_with_cublas };

  Kind kind;
  /// A kernel's knobs, or nothing if the platform lacks that kernel.
  std::function<std::optional<detail::PlanKnobs>(const KernelName&)> find;
};

/// By name, each with the struct of arguments that it first runs with. That is empty for a kernel
/// that the call only prepares with, or keeps in reserve.
using UsedKernels = std::map<std::string, std::vector<std::byte>>;

/// Plans the call, and touches no operand. Nothing if the platform lacks a kernel for it.
std::optional<UsedKernels> dry_run(Call call, const Platform& platform, bool is_unfused = false);

/// A small random call, with awkward sizes and strides, that uses the kernel. A helper kernel
/// serves `activation`. Nothing if many draws gave none.
std::optional<Call> random_call_for(const KernelName& kernel, const Platform& platform,
                                    std::mt19937_64& random, std::string_view activation = "swish");

}  // namespace lull::harness
