// A packed weight travels through PyTorch as a handle: a tensor of bytes with the weight's shape
// and strides of 0, whose storage owns the PackedWeight.
#pragma once

#include <ATen/core/Tensor.h>
#include <lull/weight.h>
#include <torch/library.h>

namespace lull::pytorch {

/// Null if the tensor is no handle.
const PackedWeight* packed_weight_in(const at::Tensor& tensor);

/// Defines the operators `pack_weight`, `unpack_weight` and `return_freed_memory`.
void add_packing(torch::Library& library);

}  // namespace lull::pytorch
