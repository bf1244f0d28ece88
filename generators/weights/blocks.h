// The arithmetic of each detail::WeightFormat: how its blocks are made, and how a tile reads them.
#pragma once

#include <functional>

#include "abi/weight_format.h"
#include "math/primitives.h"

namespace lull::generators {

class Blocks {
 public:
  /// The plain value of an output's term of that number, as it is stored.
  using Terms = std::function<Expr(const Expr& term)>;

  Blocks() = default;
  Blocks(const Blocks&) = delete;
  Blocks& operator=(const Blocks&) = delete;
  virtual ~Blocks() = default;

  /// Of one block.
  [[nodiscard]] virtual Halide::Type type() const = 0;

  /// The block of that number, from terms that lie side by side and are 0 past the last.
  [[nodiscard]] virtual Expr join(const Expr& block, const Terms& terms) const = 0;

  /// The same from terms that lie apart, and end at `depth`.
  [[nodiscard]] virtual Expr gather(const Expr& block, const Expr& depth,
                                    const Terms& terms) const = 0;

  /// One of a block's terms: in f32, or as the plain tensor stores it.
  [[nodiscard]] virtual Expr term(const Expr& block, const Expr& which) const = 0;
  [[nodiscard]] virtual Expr stored_term(const Expr& block, const Expr& which) const = 0;

  /// For a format that has pairs: sum + left·right, where `left` is such a block too.
  [[nodiscard]] virtual Expr multiply_add(const Expr& /*left*/, const Expr& /*right*/,
                                          const Expr& /*sum*/) const {
    throw std::logic_error("this format has no product of whole blocks");
  }
};

const Blocks& blocks_of(const detail::WeightFormat& format);

}  // namespace lull::generators
