#pragma once

#include <memory>

#include "lull/context.h"
#include "lull/tensor.h"

namespace lull {

enum class WeightLayout : std::uint8_t {
  out_in,  // [out, in], as PyTorch stores it
  in_out,  // [in, out]
};

class PackedWeight;

/// The weight of a product: a 2-D tensor, or a PackedWeight.
struct Weight {
  Weight() = default;
  Weight(const Tensor& tensor, WeightLayout order = WeightLayout::out_in)
      : values(tensor), layout(order) {}
  Weight(const PackedWeight& weight) : packed(&weight) {}

  Tensor values;
  WeightLayout layout = WeightLayout::out_in;
  const PackedWeight* packed = nullptr;
};

/// Copies `weight` into the order that the kernels read fastest, reusing the memory of `packed` if
/// it can. Pack again after the weight changes.
Status pack_weight(Context& context, const Weight& weight, PackedWeight& packed);

/// Writes the values of a weight that was packed on a CPU to `weight`, which has the type and the
/// shape of the tensor that they came from.
Status unpack_weight(Context& context, const PackedWeight& packed, const Tensor& weight);

/// Owns its memory. Any number of contexts of the kind that packed it may read it at once.
class PackedWeight {
 public:
  struct Contents;

  PackedWeight();
  PackedWeight(PackedWeight&&) noexcept;
  PackedWeight& operator=(PackedWeight&&) noexcept;
  ~PackedWeight();

  [[nodiscard]] const Contents* contents() const { return contents_.get(); }

 private:
  friend Status pack_weight(Context& context, const Weight& weight, PackedWeight& packed);
  std::unique_ptr<Contents> contents_;
};

}  // namespace lull
