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
  return {by_term, Form::out_in, outputs, depth, memory.stride, terms_per_word(memory.dtype) == 2};
}

RightOperand RightOperand::packed_at(void* data) const {
  return {Matrix::dense(data, ceil_div(outputs, kPanelWidth), padded_depth() * kPanelWidth,
                        memory.dtype),
          Form::packed, depth, outputs};
}

RightOperand RightOperand::part(const Piece& piece) const {
  RightOperand part = *this;
  part.depth = piece.rows;
  part.outputs = piece.width;
  part.memory.data =
      form == Form::packed   ? memory.at(piece.column / kPanelWidth, piece.row * kPanelWidth)
      : form == Form::out_in ? memory.at(piece.column, piece.row / kPanelWidth * group_stride)
                             : memory.at(piece.row, piece.column);
  return part;
}

void RightOperand::describe(Buffer& buffer) const {
  // A kernel counts pairs as single elements.
  const int per_word =
      form == Form::packed || has_paired_outputs ? terms_per_word(memory.dtype) : 1;
  if (form == Form::packed) {
    detail::describe(buffer, memory.data,
                     {{kPanelWidth, 1},
                      {ceil_div(depth, per_word), kPanelWidth},
                      {ceil_div(outputs, kPanelWidth), memory.stride / per_word}});
  } else if (form == Form::out_in) {
    detail::describe(buffer, memory.data,
                     {{kPanelWidth, 1},
                      {ceil_div(depth, kPanelWidth), group_stride / per_word},
                      {ceil_div(outputs, per_word), memory.stride}});
  } else {
    detail::describe(buffer, memory, {0, 0, depth, outputs});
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
