// Puts a product's operands into the form that a CPU multiplies, and its result back into storage.
#pragma once

#include "abi/staging.h"
#include "pipeline/cpu.h"

namespace lull::generators {

using detail::RightLayout;

/// Copies a right-hand operand into panels, as (lane, word, panel). A word is one block of the
/// weight's format. Terms past the last are 0.
struct Pack {
  Pack(Operands& operands, const detail::PackKey& key);

  const AnyBuffer* source;
  int block_terms;
  int run;  // terms that surely lie side by side in the source; only a packed one has gaps
  Var lane{"lane"}, k{"k"}, word{"word"}, group{"group"}, panel{"panel"};

  // Only for a source whose rows run along the terms.
  Func line{"line"};      // (k, lane, panel)
  Func words{"words"};    // (word, lane, panel)
  Func square{"square"};  // (word, lane, group, panel), for the word at group·kPanelWidth + word

  Output output;
};

/// The conversions widen, pair and narrow.
struct Convert {
  Convert(Operands& operands, const detail::ConvertKey& key);

  Var column{"column"}, row{"row"};
  Func line{"line"};  // only for pairs: (column, row) of the source
  Output output;
};

/// The least magnitude but 0 among pairs of bf16, as its bits less 1.
struct Least {
  static constexpr int kLanes = 64;

  explicit Least(Operands& operands);

  Var lane{"lane"};
  RDom step, lanes;
  Func by_lane{"by_lane"}, overall{"overall"};
  Output output;
};

namespace cpu {
Space pack_space(const detail::PackKey& key);
void schedule(Pack& op, const Knobs& knobs);
void schedule(Convert& op, const Registers& registers);
void schedule(Least& op);
}  // namespace cpu

}  // namespace lull::generators
