// The right-hand operand of a product as panels of kPanelWidth outputs, whatever its layout.
#pragma once

#include "ops/operands.h"

namespace lull::generators {

/// The source buffer of each form:
///   packed  (lane, k, panel)
///   in_out  (output, k)
///   out_in  (k % kPanelWidth, k / kPanelWidth, output). A row-major matrix can be described so,
///           and so can the transpose of a packed one, which backward needs.
struct Panels {
  Panels(Operands& operands, Slot slot, Form form, DType dtype, const Expr& depth,
         const Expr& outputs);

  Form form;
  Var lane{"lane"}, k{"k"}, panel{"panel"};

  /// values(lane, k, panel), for k < depth. Past the last output it holds harmless filler, so a
  /// register tile may overhang.
  Func values{"panels"};

  /// Only for out_in: along_terms(k, lane, panel) is the same, and 0 from k = depth on.
  Func along_terms{"along_terms"};

  /// Only for out_in: square(step, lane, group, panel) is the source at k = group·width + step.
  Var step{"step"}, group{"group"};
  Func square{"square"};
};

/// The kernel behind pack_weight.
struct Pack {
  explicit Pack(const KernelKey& key);

  Operands operands;
  Panels panels;
  Output output;
};

}  // namespace lull::generators
