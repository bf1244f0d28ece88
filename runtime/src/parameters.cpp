#include "parameters.h"

namespace lull::detail {
namespace {

using Names = std::array<const char*, kMaxParameters>;

/// Names for messages. An activation that the API has no struct for gets numbers.
std::pair<Names, Names> parameter_names(const ActivationView::Name& name) {
  if (name.hash == Swish::kName.hash) return {{"beta"}, {"beta's gradient"}};
  if (name.hash == Snake::kName.hash)
    return {{"Snake's a", "Snake's b"}, {"a's gradient", "b's gradient"}};
  if (name.hash == Hesitation::kName.hash || name.hash == Hesitation::kPhasedName.hash) {
    return {{"alpha", "beta", "phase"},
            {"alpha's gradient", "beta's gradient", "phase's gradient"}};
  }
  return {{"parameter 1", "parameter 2", "parameter 3", "parameter 4"},
          {"gradient 1", "gradient 2", "gradient 3", "gradient 4"}};
}

std::int64_t product_from(const Shape& shape, int axis) {
  std::int64_t product = 1;
  for (; axis < shape.rank(); ++axis) product *= shape[axis];
  return product;
}

Spread spread_over(const char* name, const Shape& given, const Shape& shape, Layout layout,
                   bool per_element) {
  if (product_from(given, 0) == 1) return {};
  const int rank = shape.rank();
  const int axis = layout == Layout::channels_first && rank > 1 ? 1 : rank - 1;
  const Spread per_channel{product_from(shape, axis + 1), rank == 0 ? 1 : shape[axis]};
  if (given.rank() == 1 && given[0] == per_channel.count) return per_channel;

  // Otherwise the shapes align at their ends, and one run of dimensions must match.
  const int shift = rank - given.rank();
  int first = 0;
  int last = given.rank() - 1;
  while (given[first] == 1) ++first;
  while (given[last] == 1) --last;
  bool matches = first + shift >= 0;
  for (int i = first; matches && i <= last; ++i) matches = given[i] == shape[i + shift];
  const Spread spread{matches ? product_from(shape, last + shift + 1) : 0, product_from(given, 0)};
  require(matches && (per_element || spread == per_channel), name,
          ": expected one value, or one for each of ", per_channel.count, " channels",
          per_element ? ", or trailing dimensions of " : " of ", shape, ", got ", given);
  return spread;
}

void require_dense(const char* name, const Matrix& matrix) {
  require(matrix.is_dense(), name, ": expected dense rows, got a row stride of ", matrix.stride);
}

}  // namespace

Parameters::Parameters(Checker& checker, const ActivationView& act, const Shape& shape,
                       Layout layout, bool per_element)
    : act_(act) {
  for (; size_ < entries_.size() && act.parameters[size_] != nullptr; ++size_) {
    const Parameter& parameter = *act.parameters[size_];
    Entry& entry = entries_[size_] = {{}, nullptr, parameter.constant, nullptr};
    const Tensor& values = parameter.values;
    if (!values.is_present()) continue;

    const char* name = parameter_names(act.name).first[size_];
    require_dense(name, checker.input(name, values, {values.shape(), DType::f32}));
    entry.spread = spread_over(name, values.shape(), shape, layout, per_element);
    entry.values = static_cast<const float*>(values.data());
  }
}

void Parameters::check_gradients(Checker& checker, std::int64_t elements) {
  for (std::size_t i = 0; i < size_; ++i) {
    const Parameter& parameter = *act_.parameters[i];
    if (!parameter.gradient.is_present()) continue;

    const char* name = parameter_names(act_.name).second[i];
    const Shape scalar = parameter.gradient.shape().rank() == 0 ? Shape{} : Shape{1};
    const Shape& shape = parameter.values.is_present() ? parameter.values.shape() : scalar;
    require_dense(name, checker.output(name, parameter.gradient, {shape, DType::f32}));
    require_summable(name, elements / std::max<std::int64_t>(entries_[i].spread.count, 1));
    entries_[i].gradient = static_cast<float*>(parameter.gradient.data());
    last_gradient_ = static_cast<int>(i);
  }
}

void Parameters::check_against(const Kernel& kernel) const {
  require(size_ == kernel.parameters, "act: expected ", kernel.parameters, " parameters for ",
          act_.name.text, ", got ", static_cast<std::int64_t>(size_));
  if (last_gradient_ >= kernel.trainable) {
    fail(Code::invalid_argument, parameter_names(act_.name).first[last_gradient_],
         ": it has no gradient, but a tensor was given for one");
  }
}

void Parameters::describe(Arguments& arguments, std::int64_t first, std::int64_t count,
                          Form form) const {
  for (std::size_t i = 0; i < size_; ++i) {
    const auto& [spread, values, constant, gradient] = entries_[i];
    Buffer& buffer = arguments[Slot::parameter + static_cast<int>(i)];
    arguments.constants[i] = constant;
    if (spread.count == 1) {
      detail::describe(buffer, values, {{values == nullptr ? 0 : 1, 1}});
    } else {
      const bool varies = form == Form::rows || spread.inner == 1;
      detail::describe(buffer, values + first / spread.inner % spread.count,
                       {{varies ? count : 1, 1}});
    }
  }
}

}  // namespace lull::detail
