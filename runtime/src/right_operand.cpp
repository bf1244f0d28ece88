#include "right_operand.h"

namespace lull::detail {

RightOperand RightOperand::from(const Matrix& matrix, Form form) {
  return form == Form::out_in ? RightOperand{matrix, form, matrix.width, matrix.rows}
                              : RightOperand{matrix, form, matrix.rows, matrix.width};
}

RightOperand RightOperand::transposed() const {
  if (form != Form::packed) return from(memory, form == Form::out_in ? Form::in_out : Form::out_in);
  // A panel's lanes become consecutive terms.
  Matrix by_term = memory;
  by_term.stride = kPanelWidth;
  return {by_term, Form::out_in, outputs, depth, memory.stride};
}

void RightOperand::describe(Buffer& buffer, std::int64_t first, std::int64_t count) const {
  if (form == Form::packed) {
    detail::describe(
        buffer, memory.at(first / kPanelWidth, 0),
        {{kPanelWidth, 1}, {depth, kPanelWidth}, {ceil_div(count, kPanelWidth), memory.stride}});
  } else if (form == Form::out_in) {
    detail::describe(
        buffer, memory.at(first, 0),
        {{kPanelWidth, 1}, {ceil_div(depth, kPanelWidth), group_stride}, {count, memory.stride}});
  } else {
    detail::describe(buffer, memory, {0, first, depth, count});
  }
}

CheckedWeight check_weight(Checker& checker, const char* name, const Weight& weight) {
  if (weight.packed != nullptr) {
    require(weight.packed->contents() != nullptr, name,
            ": expected a PackedWeight that pack_weight has filled, got an empty one");
    const PackedWeight::Contents& contents = *weight.packed->contents();
    require(contents.is_on_device == checker.is_on_device(), name,
            ": expected a weight packed by a ", checker.is_on_device() ? "CUDA" : "CPU",
            " context, got one packed by the other kind");
    if (contents.is_on_device) checker.check_residence(name, contents.memory.get());
    return contents.weight;
  }
  const Matrix matrix = checker.input(name, weight.values);
  require(weight.values.shape().rank() == 2, name, ": expected 2 dimensions, got ",
          weight.values.shape());
  const Form form = weight.layout == WeightLayout::out_in ? Form::out_in : Form::in_out;
  const RightOperand right = RightOperand::from(matrix, form);
  require_summable(name, right.depth);
  return {right, weight.layout};
}

}  // namespace lull::detail
