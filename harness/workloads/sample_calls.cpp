#include "workloads/sample_calls.h"

#include <numeric>

#include "abi/product.h"
#include "reference/reference.h"

namespace lull::harness {
namespace {

using detail::kDeepDepth;
using detail::kDepthBlock;
using detail::kFewRows;
using detail::kFewTerms;
using detail::kSomeRows;
using detail::Pass;
using detail::ProductClass;
using Calls = std::vector<Call>;
using Sizes = std::vector<std::int64_t>;

/// Replaces each call by one for each of the values that `values_for(call)` gives its member.
template <class Value, class ValuesFor>
void vary(Calls& calls, Value Call::* member, const ValuesFor& values_for) {
  for (Call call : std::exchange(calls, {})) {
    for (const auto& value : std::vector<Value>(values_for(call))) {
      call.*member = value;
      calls.push_back(call);
    }
  }
}

/// The same for fixed values, in the calls that they mean something to.
template <class Value, class Applies>
void vary_where(Calls& calls, const Applies& applies, Value Call::* member,
                std::initializer_list<Value> values) {
  vary(calls, member, [&](const Call& call) {
    return std::invoke(applies, call) ? std::vector<Value>(values)
                                      : std::vector<Value>{call.*member};
  });
}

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
Sizes product_sizes(ProductClass wanted, Dice& dice) {
  using enum ProductClass;
  if (wanted == deep)
    return {dice.between(1, 9), kDeepDepth + dice.between(1, 600), dice.size(1, 40)};
  const std::int64_t outputs = dice.size(1, 300), many_rows = dice.size(kSomeRows + 1, 80);
  switch (wanted) {
    case one_row: return {1, dice.size(1, 800), outputs};
    case few_rows: return {dice.between(2, kFewRows), dice.size(1, 800), outputs};
    case some_rows: return {dice.between(kFewRows + 1, kSomeRows), dice.size(1, 800), outputs};
    case shallow: return {many_rows, dice.size(kFewTerms + 1, kDepthBlock), outputs};
    case few_terms: return {many_rows, dice.between(1, kFewTerms), outputs};
    default: return {many_rows, dice.size(kDepthBlock + 1, 800), outputs};
  }
}

/// The shapes of a linear operation for which one of its products has those sizes.
std::vector<Sizes> shapes_with_product(const Sizes& sizes, Phase phase) {
  const std::int64_t rows = sizes[0], depth = sizes[1], outputs = sizes[2];
  if (phase != Phase::backward) return {sizes};
  return {{rows, outputs, depth}, {depth, outputs, rows}, {depth, rows, outputs}};
}

void draw_product(Call& call, std::string_view shape_class, Dice& dice) {
  const Sizes sizes =
      product_sizes(parse<ProductClass>(shape_class).value_or(ProductClass::general), dice);
  const std::vector<Sizes> shapes = shapes_with_product(sizes, call.phase);
  call.shape = shapes[dice.between(0, std::ssize(shapes) - 1)];
  call.packed_from = dice.one_of({RightLayout::out_in, RightLayout::in_out});
  call.bias = dice.coin();
}

void draw_elementwise(Call& call, Dice& dice) {
  if (call.parameters == ParameterKind::per_channel && dice.coin())
    call.parameters = dice.one_of({ParameterKind::trailing, ParameterKind::mixed});
  call.shape =
      call.layout == Layout::channels_first && dice.between(0, 2) > 0
          ? Sizes{dice.size(1, 4), dice.size(2, 9), dice.size(1, 3),
                  dice.size(2, dice.coin() ? 40 : 5000)}
          : Sizes{dice.size(1, 70), dice.size(2, 4), dice.size(2, dice.coin() ? 40 : 1300)};
}

void draw_norm(Call& call, Dice& dice) {
  call.weight = dice.between(0, 3) > 0;
  call.bias = dice.coin();
  call.mean = call.dtype == DType::f32 ? dice.one_of({0, 0, -1000}) : 0;
  if (!has_images(call.op)) {
    call.shape = {dice.size(1, 40), dice.size(1, 3), dice.size(1, dice.coin() ? 40 : 2500)};
    if (call.op != Op::softmax && dice.between(0, 3) == 0) call.dimensions = 2;
    return;
  }
  const bool is_first = call.layout == Layout::channels_first;
  call.frozen = dice.between(0, 3) == 0;
  call.groups = dice.size(1, is_first ? 8 : 40);
  const std::int64_t channels = call.groups * dice.size(1, is_first ? 5 : 20);
  call.shape = {dice.size(1, 4), dice.size(1, 3),
                dice.size(2, dice.coin() ? 20
                             : is_first  ? 2500
                                         : 100)};
  call.shape.insert(is_first ? call.shape.begin() + 1 : call.shape.end(), channels);
}

/// Makes every row a whole number of a GPU's wide loads.
void align(Call& call) {
  constexpr int kLanes = detail::wide_lanes(DType::bf16);
  for (std::int64_t& size : std::span(call.shape).last(call.is_product() ? 2 : 1))
    size = (size + kLanes - 1) / kLanes * kLanes;
  call.row_padding -= call.row_padding % kLanes;
  if (call.layout == Layout::channels_last) call.groups = std::gcd(call.groups, call.shape.back());
}

}  // namespace

Calls calls_around(const KernelName& kernel, std::string_view activation) {
  const std::optional<Op> owner = parse<Op>(kernel.owner.text);
  const bool has_activation = owner && parse<Pass>(kernel.pass.text);
  const std::optional<DType> type = parse<DType>(kernel.type.text);

  Calls calls;
  for (const Op op : detail::values_of<Op>()) {
    if (owner ? op != *owner : kernel.owner != detail::Helper::sum && !is_linear(op)) continue;
    calls.push_back(
        {.op = op,
         .activation = has_activation ? kernel.activation.whole() : std::string(activation),
         .dtype = type.value_or(DType::f32),
         .weight_dtype = type.value_or(DType::f32),
         .parameter_gradients = kernel.pass != Pass::backward,
         .bias = usually_has_bias(op)});
  }
  vary(calls, &Call::phase, [&](const Call& /*call*/) {
    using enum Phase;
    return !has_activation                ? std::vector{forward, training, backward}
           : kernel.pass == Pass::forward ? std::vector{forward, training}
                                          : std::vector{backward};
  });
  // A shared kernel's type is that of a weight, or of partial sums.
  if (!owner && type != DType::f32)
    vary_where(calls, &Call::is_product, &Call::dtype, {calls[0].dtype, DType::f32});
  vary(calls, &Call::weights, [](const Call& call) {
    using enum RightLayout;
    return !call.is_product()             ? std::vector{out_in}
           : call.phase == Phase::forward ? std::vector{packed, out_in, in_out}
                                          : std::vector{out_in, in_out, packed};
  });
  vary(calls, &Call::layout, [](const Call& call) {
    using enum Layout;
    return has_images(call.op)       ? std::vector{channels_first, channels_last}
           : is_elementwise(call.op) ? std::vector{channels_last, channels_first}
                                     : std::vector{channels_last};
  });
  vary(calls, &Call::parameters, [](const Call& call) {
    using enum ParameterKind;
    return usually_learns(call.activation) ? std::vector{per_channel, constant}
                                           : std::vector{constant, per_channel};
  });
  for (Call& call : calls) call.parameter_gradients &= call.phase == Phase::backward;
  return calls;
}

Call with_random_operands(Call call, std::string_view shape_class, std::mt19937_64& random) {
  Dice dice(random);
  call.row_padding = dice.coin() ? 0 : static_cast<int>(dice.between(1, 19));
  call.guard_pages = true;
  call.seed = random();
  if (call.parameters == ParameterKind::constant && dice.coin())
    call.parameters = ParameterKind::scalar;
  if (call.is_product()) {
    draw_product(call, shape_class, dice);
  } else if (is_norm(call.op)) {
    draw_norm(call, dice);
  } else {
    draw_elementwise(call, dice);
  }
  const auto sweep_class = parse<detail::SweepClass>(shape_class);
  if (sweep_class == detail::SweepClass::streaming)
    call.shape[0] +=
        detail::kStreamingElements /
        std::reduce(call.shape.begin() + 1, call.shape.end(), std::int64_t{1}, std::multiplies());
  if (sweep_class == detail::SweepClass::aligned || dice.between(0, 3) == 0) align(call);
  return call;
}

Calls in_every_shape_class(const Call& call) {
  Calls calls{call};
  vary(calls, &Call::shape, [](const Call& form) {
    if (is_norm(form.op))
      return std::vector<Sizes>{{2, 8, 8}, {2, 6, 6}, {70, 6, 1030}, {1100, 1, 2}};
    if (is_elementwise(form.op))
      return std::vector<Sizes>{
          {2, 8, 8}, {70, 6, 1030}, {4, 1024, detail::kStreamingElements / 4096}};
    std::vector<Sizes> shapes;
    for (const ProductClass shape_class : detail::values_of<ProductClass>()) {
      std::mt19937_64 random(1);
      Dice dice(random);
      std::ranges::copy(shapes_with_product(product_sizes(shape_class, dice), form.phase),
                        std::back_inserter(shapes));
    }
    return shapes;
  });
  if (!call.is_product()) return calls;
  for (Call other : std::exchange(calls, {})) {
    other.row_padding = 1;  // which no wide load fits
    calls.push_back(other);
    align(other);
    calls.push_back(other);
  }
  return calls;
}

Calls with_every_option(const Call& call) {
  Calls calls{call};
  const auto is_packed = [](const Call& one) {
    return one.is_product() && one.weights == RightLayout::packed;
  };
  vary_where(calls, is_packed, &Call::packed_from, {RightLayout::out_in, RightLayout::in_out});
  vary_where(calls, &Call::is_product, &Call::bias, {false, true});
  vary_where(calls, [](const Call& one) { return one.op == Op::batch_norm; }, &Call::frozen,
             {false, true});
  // The second operand's gradient alone is a forward pass.
  constexpr unsigned kAllButSecond = ~2U;
  vary_where(calls,
             [](const Call& one) { return one.op == Op::gate && one.phase == Phase::backward; },
             &Call::omitted, {0U, kAllButSecond});
  return calls;
}

}  // namespace lull::harness
