// Adds up partial sums in f64: those of gradients, and the parts of a deep product.
#pragma once

#include "abi/sum.h"
#include "pipeline/cpu.h"
#include "pipeline/gpu.h"

namespace lull::generators {

using detail::Form;

/// Shortens a [row][column] matrix along one axis, a block of terms to each total.
struct Sum {
  Sum(Operands& operands, Form kept, int lane_count);

  Form form;
  Var column{"column"}, row{"row"}, lane{"lane"};
  RDom term, lanes;
  Func strided{"strided"};  // (lane, column, row): every lane_count-th term of a block
  Func total{"total"};
  Output output;
};

namespace cpu {
void schedule(Sum& op, const Registers& registers);
}

namespace gpu {
void schedule(Sum& op);
}

}  // namespace lull::generators
