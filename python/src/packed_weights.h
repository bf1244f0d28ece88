// Packed copies of the weights that inference keeps reading. A copy hangs on its weight and dies
// with it.
//
// A tensor's version misses writes through `.data`. So the storage itself is watched, by the hook
// that PyTorch takes off before it hands out a pointer to write through.
#pragma once

#include <ATen/core/Tensor.h>
#include <lull/weight.h>

namespace lull::pytorch {

/// Among many rows, packing a weight for each call costs too little to spend memory on.
bool gains_from_packing(const at::Tensor& x);

/// The copy of `weight`, whose memory is `view`. Null if something could write to it unseen.
std::shared_ptr<const PackedWeight> packed_copy(Context& context, const at::Tensor& weight,
                                                const Weight& view);

void forget_packed(const at::Tensor& weight);

bool is_packing();
void set_packing(bool is_on);

}  // namespace lull::pytorch
