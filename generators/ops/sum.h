// Adds up partial sums in f64, for the gradients of parameters and biases.
#pragma once

#include "ops/operands.h"

namespace lull::generators {

/// Shortens a [row][column] matrix by a factor of Integer::block along one axis. The columns form
/// keeps the columns and adds rows; the rows form keeps the rows and adds columns.
struct Sum {
  Sum(const KernelKey& key, int lane_count);

  Operands operands;
  Form form;
  Var column{"column"}, row{"row"}, lane{"lane"};
  RDom term, lanes;
  Func strided{"strided"};  // (lane, column, row): every lane_count-th term of a block
  Func total{"total"};
  Output output;
};

}  // namespace lull::generators
