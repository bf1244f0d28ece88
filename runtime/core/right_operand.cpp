#include "core/right_operand.h"

namespace lull::detail {

RightOperand RightOperand::plain(const Matrix& matrix, Order order) {
  RightOperand right{
      &format_of(matrix.dtype), order, matrix.data, matrix.width, matrix.rows, matrix.stride};
  if (order == Order::in_out) std::swap(right.depth, right.outputs);
  return right;
}

Matrix RightOperand::matrix() const {
  const bool by_output = order == Order::out_in;
  return {data, by_output ? outputs : depth, by_output ? depth : outputs, stride, format->dtype,
          true};
}

RightOperand RightOperand::transposed() const {
  const Order turned = order == Order::out_in   ? Order::in_out
                       : order == Order::in_out ? Order::out_in
                       : order == Order::panels ? Order::transposed_panels
                                                : Order::panels;
  return {format, turned, data, outputs, depth, stride};
}

RightOperand RightOperand::packed_at(void* start) const {
  return {format, Order::panels, static_cast<std::byte*>(start),
          depth,  outputs,       format->blocks(depth) * kPanelWidth};
}

std::byte* RightOperand::at(std::int64_t term, std::int64_t output) const {
  if (order == Order::in_out || order == Order::transposed_panels) std::swap(term, output);
  if (is_plain())
    return data + (output * stride + term) * static_cast<std::int64_t>(size_of(format->dtype));
  const std::int64_t in_panel = term / format->block_terms * kPanelWidth + output % kPanelWidth;
  return data + (output / kPanelWidth * stride + in_panel) * format->block_bytes;
}

RightOperand RightOperand::part(const Range& terms, const Range& columns) const {
  return {format, order,         at(terms.first, columns.first), terms.count, columns.count,
          stride, least_exponent};
}

Buffer<3> RightOperand::buffer() const {
  const std::int64_t runs = ceil_div(depth, kPanelWidth);
  switch (order) {
    case Order::out_in: return {data, kPanelWidth, {{{runs, kPanelWidth}, {outputs, stride}}}};
    case Order::in_out: return {data, outputs, {{{depth, stride}, {1, 0}}}};
    case Order::transposed_panels:
      return {data, kPanelWidth, {{{runs, stride}, {format->blocks(outputs), kPanelWidth}}}};
    case Order::panels: break;
  }
  return {data,
          kPanelWidth,
          {{{format->blocks(depth), kPanelWidth}, {ceil_div(outputs, kPanelWidth), stride}}}};
}

}  // namespace lull::detail
