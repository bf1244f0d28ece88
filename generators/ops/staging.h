// Puts a product's operands into the form that a CPU multiplies, and its result back into storage.
#pragma once

#include "ops/operands.h"

namespace lull::generators {

/// Copies a right-hand operand into panels, as (lane, word, panel). Terms past the last are 0.
/// The source is as in ops/product_panels.h. The packed form is a packed bf16 weight that backward
/// reads transposed, as (k % kPanelWidth, k / kPanelWidth, output / 2).
struct Pack {
  explicit Pack(const KernelKey& key);

  Operands operands;
  int terms_per_word;
  int run;  // terms that surely lie side by side in the source; only a packed one has gaps
  Var lane{"lane"}, k{"k"}, word{"word"}, group{"group"}, panel{"panel"};

  // Only for a source whose rows run along the terms.
  Func line{"line"};      // (k, lane, panel)
  Func words{"words"};    // (word, lane, panel)
  Func square{"square"};  // (word, lane, group, panel), for the word at group·kPanelWidth + word

  Output output;
};

/// The passes widen, pair and narrow, as (column, row). Past the source's edge they give 0.
struct Convert {
  explicit Convert(const KernelKey& key);

  Operands operands;
  Var column{"column"}, row{"row"};
  Func line{"line"};  // only for pairs: (column, row) of the source
  Output output;
};

/// The least magnitude but 0 among pairs of bf16, as its bits less 1.
struct Least {
  static constexpr int kLanes = 64;

  Least();

  Operands operands;
  Var lane{"lane"};
  RDom step, lanes;
  Func by_lane{"by_lane"}, overall{"overall"};
  Output output;
};

}  // namespace lull::generators
