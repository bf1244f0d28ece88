// The right-hand operand of a product as panels of kPanelWidth outputs, whatever its layout.
#pragma once

#include "ops/operands.h"

namespace lull::generators {

/// The source buffer of each form:
///   packed  (lane, k / terms_per_word, panel), and paired likewise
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

  /// Only for packed bf16: pairs(lane, k, panel) is the word with terms 2k and 2k + 1.
  Func pairs{"pairs"};
};

}  // namespace lull::generators
