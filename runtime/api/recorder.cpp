#include "api/recorder.h"

namespace lull::detail {
namespace {

Broadcast finest_of(const Parameters& parameters) {
  Broadcast finest;
  for (const Parameters::Entry& parameter : parameters.entries()) {
    if (parameter.broadcast.count > finest.count) finest = parameter.broadcast;
  }
  return finest;
}

std::string unless_zero(std::int64_t number) { return number > 0 ? std::to_string(number) : ""; }

}  // namespace

CallRecord CallRecord::elementwise(Op op, Pass pass, const Tensor& x,
                                   const Parameters& parameters) {
  CallRecord call{op, name_of(pass), x.dtype(), x.shape()};
  const auto [inner, count] = finest_of(parameters);
  if (count <= 1 || inner == 0) return call;
  const std::int64_t outer = product_from(x.shape(), 0) / (inner * count);
  // Parameters that divide the tensor in different ways run in the columns form, a segment at a
  // time.
  const bool is_mixed =
      std::ranges::any_of(parameters.entries(), [&](const Parameters::Entry& other) {
        return other.broadcast.count > 1 && other.broadcast != finest_of(parameters);
      });
  if (inner == 1 || is_mixed) {
    call.shape = inner == 1 ? Shape{outer, count} : Shape{outer * count, inner};
  } else {
    call.shape = inner == x.width() ? Shape{outer, count, inner}
                                    : Shape{outer, count, inner / x.width(), x.width()};
    call.layout = Layout::channels_first;
  }
  return call;
}

void Recorder::add(const ContextState& context, const Checker& checker, const CallRecord& call,
                   const Parameters& parameters) {
  if (product_from(call.shape, 0) == 0) return;
  std::string shape;
  for (int axis = 0; axis < call.shape.rank(); ++axis)
    shape += (axis == 0 ? "" : "x") + std::to_string(call.shape[axis]);

  std::string row;
  for (const std::string& cell :
       {std::string(name_of(call.op)), shape.empty() ? "1" : shape, unless_zero(call.groups),
        std::string(call.layout == Layout::channels_first ? "channels_first" : "channels_last"),
        parameters.activation().whole(), std::string(name_of(call.dtype)), std::string(call.pass),
        std::string(call.weights), std::string(call.weight_dtype),
        std::string(finest_of(parameters).count > 1 ? "per_channel" : "constant"),
        std::string(parameters.wants_gradients() ? "yes" : "no"),
        unless_zero(checker.row_padding()),
        unless_zero(context.device ? 0 : context.machine.threads)}) {
    row += cell + ',';
  }
  ++counts_[row];
}

std::string Recorder::workload() const {
  std::string text =
      "op,shape,groups,layout,activation,dtype,pass,weights,weight_dtype,parameters,learns,"
      "row_padding,threads,count\n";
  for (const auto& [row, count] : counts_) text += row + std::to_string(count) + '\n';
  return text;
}

}  // namespace lull::detail
