#include "call.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>
#include <ranges>

namespace lull::harness {

using detail::Pass;
using detail::ShapeClass;

std::string Call::shape_text() const { return fmt::format("{}", fmt::join(shape, "x")); }

std::string Call::type_text() const {
  return type_of_weights() == dtype ? std::string(name_of(dtype))
                                    : fmt::format("{}/{}", name_of(dtype), name_of(weight_dtype));
}

std::string Call::describe() const {
  const std::string norm =
      !is_norm(op) ? ""
                   : fmt::format(", groups {}, dimensions {}, mean {}{}{}", groups, dimensions,
                                 mean, weight ? ", weight" : "", frozen ? ", frozen" : "");
  return fmt::format(
      "{} {} {} {} {} ({}, {} parameters{}{}{}, omitted {:#b}, padding {}, seed {}){}", name_of(op),
      name_of(phase), activation, type_text(), shape_text(),
      is_product()                       ? name_of(weights)
      : layout == Layout::channels_first ? "channels_first"
                                         : "channels_last",
      name_of(parameters), parameter_gradients ? " with gradients" : "", bias ? ", bias" : "", norm,
      omitted, row_padding, seed, in_place ? " in place" : "");
}

std::optional<KernelKey> parse_key(std::string_view name) {
  std::vector<std::string_view> parts;
  for (const auto part : name | std::views::split('.'))
    parts.emplace_back(part.begin(), part.end());
  if (parts.size() != 6) return std::nullopt;
  const auto op = parse<Op>(parts[0]);
  const auto pass = parse<Pass>(parts[1]);
  const auto dtype = parse<DType>(parts[3]);
  const auto form = parse<Form>(parts[4]);
  const auto shape_class = parse<ShapeClass>(parts[5]);
  if (!op || !pass || !dtype || !form || !shape_class) return std::nullopt;
  return KernelKey{*op, *pass, parts[2], *dtype, *form, *shape_class};
}

namespace {

class Dice {
 public:
  explicit Dice(std::mt19937_64& random) : random_(random) {}

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % (high - low + 1));
  }
  /// Favours small sizes, where most tails are.
  std::int64_t size(std::int64_t low, std::int64_t high) {
    return between(low, between(low, high));
  }
  bool coin() { return between(0, 1) == 1; }
  template <class Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[between(0, std::ssize(values) - 1)];
  }

 private:
  std::mt19937_64& random_;
};

/// Rows, terms and outputs of a product in the class.
std::array<std::int64_t, 3> product_sizes(ShapeClass wanted, Dice& dice) {
  using namespace detail;
  switch (wanted) {
    case ShapeClass::one_row: return {1, dice.size(1, 800), dice.size(1, 300)};
    case ShapeClass::few_rows:
      return {dice.between(2, kFewRows), dice.size(1, 800), dice.size(1, 300)};
    case ShapeClass::some_rows:
      return {dice.between(kFewRows + 1, kSomeRows), dice.size(1, 800), dice.size(1, 300)};
    case ShapeClass::shallow:
      return {dice.size(kSomeRows + 1, 80), dice.size(kFewTerms + 1, kDepthBlock),
              dice.size(1, 300)};
    case ShapeClass::few_terms:
      return {dice.size(kSomeRows + 1, 80), dice.between(1, kFewTerms), dice.size(1, 300)};
    case ShapeClass::deep:
      return {dice.between(1, 9), kDeepDepth + dice.between(1, 600), dice.size(1, 40)};
    default:
      return {dice.size(kSomeRows + 1, 80), dice.size(kDepthBlock + 1, 800), dice.size(1, 300)};
  }
}

/// One of the three products of a linear layer, whichever can make use of a CPU's helper `key`.
Pass choose_product(Call& call, const KernelKey& key, Dice& dice) {
  using enum Pass;
  Pass pass = dice.one_of({forward, input_gradient, weight_gradient});
  if (key.pass == narrow && pass == forward) pass = weight_gradient;
  if (key.form == Form::paired || key.pass == pair || key.pass == least) pass = forward;
  if (key.op == Op::pack && key.form == Form::packed) pass = input_gradient;
  call.phase = pass == forward ? Phase::forward : Phase::backward;
  call.weights = dice.one_of({Form::packed, Form::out_in, Form::in_out});
  if (dice.coin()) call.op = Op::gated_linear;
  call.dtype = dice.between(0, 2) == 0 ? DType::f32 : key.dtype;
  call.weight_dtype = key.dtype;
  return pass;
}

void shape_product(Call& call, const KernelKey& key, Dice& dice) {
  const bool is_helper = key.op >= Op::product && key.pass != Pass::weight_gradient;
  const Pass pass = is_helper ? choose_product(call, key, dice) : key.pass;
  const auto [rows, depth, outputs] = product_sizes(key.shape_class, dice);
  call.shape = {rows, depth, outputs};
  call.parameters =
      dice.one_of({ParameterKind::constant, ParameterKind::scalar, ParameterKind::per_channel});
  call.bias = key.form == Form::columns || dice.coin();
  if (call.phase == Phase::forward && dice.coin()) call.phase = Phase::training;
  call.packed_from = dice.one_of({Form::out_in, Form::in_out});
  if (pass == Pass::input_gradient) {
    call.shape = {rows, outputs, depth};
    if (call.weights == Form::in_out && dice.coin()) call.weights = Form::packed;
  } else if (pass == Pass::weight_gradient) {
    call.weights = dice.coin() ? Form::packed : call.packed_from;
    call.shape = {depth, outputs, rows};
    if (call.packed_from == Form::in_out) std::swap(call.shape[1], call.shape[2]);
  }
}

void shape_elementwise(Call& call, const KernelKey& key, Dice& dice) {
  using enum ParameterKind;
  if (key.form == Form::rows) {
    call.layout = Layout::channels_first;
    call.parameters = dice.one_of({constant, scalar, per_channel, per_channel});
    call.shape = {dice.size(1, 4), dice.size(2, 9), dice.size(1, 3),
                  dice.size(2, dice.coin() ? 40 : 5000)};
  } else {
    call.layout = dice.one_of({Layout::channels_first, Layout::channels_last});
    call.parameters = call.layout == Layout::channels_last
                          ? dice.one_of({per_channel, per_channel, trailing, mixed})
                          : dice.one_of({trailing, mixed});
    call.shape = {dice.size(1, 70), dice.size(2, 4), dice.size(2, dice.coin() ? 40 : 1300)};
  }
}

void shape_norm(Call& call, const KernelKey& key, Dice& dice) {
  call.parameters = dice.one_of({ParameterKind::constant, ParameterKind::scalar,
                                 ParameterKind::per_channel, ParameterKind::per_channel});
  call.weight = dice.between(0, 3) > 0;
  call.bias = dice.coin();
  call.mean = key.dtype == DType::f32 ? dice.one_of({0, 0, -1000}) : 0;
  if (key.pass == Pass::forward && dice.coin()) call.phase = Phase::training;
  if (!has_images(key.op)) {
    call.shape = {dice.size(1, 40), dice.size(1, 3), dice.size(1, dice.coin() ? 40 : 2500)};
    if (key.op != Op::softmax && dice.between(0, 3) == 0) call.dimensions = 2;
    return;
  }

  const bool has_any_form = !reads_tensors(key.op, key.pass);
  if (has_any_form && dice.coin()) call.layout = Layout::channels_first;
  const bool is_first = call.layout == Layout::channels_first;
  call.frozen = has_activation(key.op, key.pass) && dice.between(0, 3) == 0;
  call.groups = dice.size(1, is_first ? 8 : 40);
  const std::int64_t channels =
      call.groups * dice.size(key.pass == Pass::spread ? 2 : 1, is_first ? 5 : 20);
  call.shape = {dice.size(1, 4), dice.size(1, 3),
                dice.size(2, dice.coin() ? 20
                             : is_first  ? 2500
                                         : 100)};
  call.shape.insert(is_first ? call.shape.begin() + 1 : call.shape.end(), channels);
}

}  // namespace

Call call_for(const KernelKey& key, std::vector<std::int64_t> shape) {
  Call call{.op = key.op,
            .phase = key.pass == Pass::forward ? Phase::forward : Phase::backward,
            .activation = std::string(key.activation.text),
            .dtype = key.dtype,
            .shape = std::move(shape),
            .parameters = ParameterKind::per_channel,
            .parameter_gradients = key.pass == Pass::backward_parameters};
  if (key.op == Op::product || key.op == Op::pack) call.op = Op::linear;
  if (key.pass == Pass::weight_gradient) call.omitted = 1;  // dx
  if (key.op == Op::sum) {
    call.op = Op::activate;
    call.phase = Phase::backward;
    call.activation = "swish";
    call.parameter_gradients = true;
  }
  if (key.pass == Pass::moments || key.pass == Pass::statistics) call.phase = Phase::training;
  if (key.form == Form::rows && (call.op <= Op::gate || has_images(key.op)))
    call.layout = Layout::channels_first;
  call.bias = usually_has_bias(call.op);
  if (key.op == Op::pack && key.form == Form::packed) call.phase = Phase::backward;
  if (key.pass >= Pass::widen && key.pass != Pass::narrow) call.phase = Phase::forward;
  if (key.form == Form::paired || key.pass >= Pass::widen) {
    call.weights = Form::packed;
  } else if (call.is_product() && key.pass == Pass::forward && key.form != Form::columns) {
    call.weights = key.form;
    // With bf16 activations too, some CPUs would take the paired form.
    if (key.op == Op::product) call.weight_dtype = std::exchange(call.dtype, DType::f32);
  } else if (key.pass == Pass::input_gradient && key.form == Form::out_in) {
    call.weights = Form::in_out;  // dx reads the weight transposed
  }
  return call;
}

Call random_call_for(const KernelKey& key, std::mt19937_64& random, bool for_gpu) {
  Dice dice(random);
  Call call = call_for(key, {});
  call.row_padding = dice.coin() ? 0 : static_cast<int>(dice.between(1, 19));
  call.guard_pages = true;
  call.seed = random();
  if (call.is_product()) {
    shape_product(call, key, dice);
  } else if (is_norm(key.op)) {
    shape_norm(call, key, dice);
  } else {
    shape_elementwise(call, key, dice);
  }
  if (key.shape_class == ShapeClass::streaming) {
    call.shape[0] += detail::kStreamingElements / (call.shape[1] * call.shape[2]);
  }
  if (for_gpu && key.pass == Pass::input_gradient)
    call.packed_from = Form::in_out;  // packing keeps the layout
  if (key.shape_class == ShapeClass::aligned || (for_gpu && key.uses_dots())) {
    const bool is_depth = key.uses_dots() && key.pass == Pass::forward;
    std::int64_t& width = is_depth ? call.shape[1] : call.shape.back();
    width += -width & 7;
    call.row_padding &= ~7;
    if (key.op == Op::group_norm && key.form == Form::columns)
      call.groups = std::gcd(call.groups, width);
  }
  return call;
}

}  // namespace lull::harness
