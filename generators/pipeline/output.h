#pragma once

#include "pipeline/operands.h"

namespace lull::generators {

/// Each vector access to `buffer` also prefetches what lies `steps` further along `dimension`.
/// Halide's own directive is non-temporal, and would put a loop inside the register tile.
struct Prefetch {
  const AnyBuffer* buffer;
  int dimension;
  Expr steps;
};

/// The last stage of a kernel, and what its lowering has to know.
struct Output {
  Func stage{"output"};
  std::vector<const AnyBuffer*> fields{};  // that receive the stage's values
  bool feeds_sums = false;                 // so even in 16 bits its arithmetic must be that of f32

  // What the schedule asks for beyond Halide's directives. Lowering fails if it cannot do one.
  std::vector<Prefetch> prefetches{};
  int tail_lanes = 0;       // if above 0, masked tails go by vectors of that width
  bool transposes = false;  // squares of vectors, in registers
  bool is_wide = false;     // GPU threads take whole aligned vectors, all in range or all out
};

}  // namespace lull::generators
