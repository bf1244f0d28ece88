// The right-hand operand of a product as panels of kPanelWidth outputs, whatever its layout.
#pragma once

#include "pipeline/operands.h"
#include "weights/blocks.h"

namespace lull::generators {

using detail::RightLayout;

struct Panels {
  Panels(Operands& operands, const Buffer<3>& field, RightLayout layout,
         const detail::WeightFormat& format, const Expr& depth, const Expr& outputs);

  Var lane{"lane"}, k{"k"}, panel{"panel"};

  /// values(lane, k, panel), for k < depth. Past the last output it holds harmless filler, so a
  /// register tile may overhang.
  Func values{"panels"};

  /// Only for out_in: along_terms(k, lane, panel) is the same, and 0 from k = depth on.
  Func along_terms{"along_terms"};

  /// Only for packed and paired: blocks(lane, k, panel) is the block of that number, as stored.
  Func blocks{"weight_blocks"};
};

}  // namespace lull::generators
