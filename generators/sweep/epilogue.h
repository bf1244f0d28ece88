#pragma once

#include "abi/elementwise.h"
#include "sweep/channels.h"

namespace lull::generators {

/// A linear operation's result from its one or two products: adds the biases, saves the
/// pre-activations, activates and gates. A CPU runs it as a sweep, and a GPU within the product.
inline Expr epilogue(Channels& channels, const detail::EpilogueArguments& args,
                     std::vector<Expr> products, Element& at) {
  for (std::size_t side = 0; side < products.size(); ++side) {
    products[side] += channels.stage(args.bias[side], 0)(at.column);
    at.write(args.saved[side], products[side]);
  }
  const Expr y = channels.activate(products[0], at.column, at).value_for(at.dtype());
  return products.size() == 2 ? y * products[1] : y;
}

}  // namespace lull::generators
