#include "recorder.h"

namespace lull::detail {
namespace {

Spread finest_of(const Parameters& parameters) {
  Spread finest;
  for (const Parameters::Entry& parameter : parameters.entries()) {
    if (parameter.spread.count > finest.count) finest = parameter.spread;
  }
  return finest;
}

}  // namespace

void Recorder::add(const CallRecord& call, const Parameters& parameters) {
  if (product_from(call.shape, 0) == 0) return;
  std::string shape;
  for (int axis = 0; axis < call.shape.rank(); ++axis)
    shape += (axis == 0 ? "" : "x") + std::to_string(call.shape[axis]);

  std::string row;
  for (const std::string& cell :
       {std::string(name_of(call.op)), shape.empty() ? "1" : shape,
        call.groups > 0 ? std::to_string(call.groups) : "",
        std::string(call.layout == Layout::channels_first ? "channels_first" : "channels_last"),
        parameters.name().whole(), std::string(name_of(call.dtype)), std::string(call.pass),
        std::string(call.weights), std::string(call.weight_dtype),
        std::string(finest_of(parameters).count > 1 ? "per_channel" : "constant"),
        std::string(parameters.wants_gradients() ? "yes" : "no")}) {
    row += cell + ',';
  }
  ++counts_[row];
}

void Recorder::add_elementwise(Op op, Pass pass, const Tensor& x, const Parameters& parameters) {
  CallRecord call{op, name_of(pass), x.dtype(), x.shape()};
  if (const auto [inner, count] = finest_of(parameters); count > 1 && inner > 0) {
    const std::int64_t outer = product_from(x.shape(), 0) / (inner * count);
    call.shape = inner == 1 ? Shape{outer, count} : Shape{outer, count, inner};
    if (inner > 1) call.layout = Layout::channels_first;
  }
  add(call, parameters);
}

std::string Recorder::workload() const {
  std::string text =
      "op,shape,groups,layout,activation,dtype,pass,weights,weight_dtype,parameters,learns,count\n";
  for (const auto& [row, count] : counts_) text += row + std::to_string(count) + '\n';
  return text;
}

}  // namespace lull::detail
