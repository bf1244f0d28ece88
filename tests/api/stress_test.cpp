// Seeded random calls over the whole catalog, valid and not, with guard pages around the operands.
#include "support/targets.h"
#include "workloads/sample_calls.h"

namespace lull::test {
namespace {

using harness::Damage;

constexpr double kEffort = 3000;

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* value = std::getenv(name);
  return value == nullptr ? otherwise : std::stoull(value);
}

class Stress : public OnEachTarget {
 protected:
  /// Each call follows from its own seed, so a failure repeats alone.
  void for_each_call(const std::function<void(Call, Context&)>& check) {
    std::vector<KernelName> keys;
    for (const detail::Kernel& kernel : kernels_for(GetParam())) {
      const KernelName key = KernelName::parse(kernel.name).value();
      if (key.shape_class != detail::SweepClass::streaming) keys.push_back(key);
    }
    std::array<Context, 5> contexts;
    for (int threads = 1; Context& each : contexts) each = make_context(threads++);

    const std::uint64_t first = setting("LULL_STRESS_SEED", 0);
    for (std::uint64_t seed = first; seed < first + calls && !HasFailure(); ++seed) {
      SCOPED_TRACE("LULL_STRESS_SEED=" + std::to_string(seed));
      random.seed(seed);
      const Call call = draw(keys[random() % keys.size()]);
      check(call, contexts[random() % contexts.size()]);
    }
  }

  bool one_in(int chances) { return random() % chances == 0; }

  const std::uint64_t calls = setting("LULL_STRESS_CALLS", 2000);
  std::mt19937_64 random;

 private:
  Call draw(const KernelName& key) {
    // Most calls are the smallest of several. The rest are large enough for threads.
    const std::vector<Call> forms = harness::calls_around(key);
    const Call& form = forms[random() % forms.size()];
    Call call = harness::with_random_operands(form, key.shape_class.text, random);
    for (int tries = one_in(8) ? 0 : 8; tries > 0; --tries) {
      call =
          std::ranges::min(call, harness::with_random_operands(form, key.shape_class.text, random),
                           {}, [](const Call& each) { return harness::product_of(each.shape); });
    }
    if (one_in(4)) call.omitted = random() % 256;
    if (one_in(32)) call.shape[random() % call.shape.size()] = 0;
    return call;
  }
};

TEST_P(Stress, ValidCallsMatchTheReference) {
  for_each_call([&](Call call, Context& threads) {
    call.in_place = !call.is_product() && call.phase != Phase::backward && one_in(3);
    const auto problem = make(call);
    const std::size_t before = digest(problem->inputs);
    std::optional<FlushingSubnormals> fast_math;
    if (one_in(4)) fast_math.emplace();
    const Status status = problem->run_once(threads);
    fast_math.reset();
    EXPECT_EQ(status ? problem->check(kEffort) : status.message(), std::nullopt) << call.describe();
    EXPECT_EQ(digest(problem->inputs), before) << call.describe();
  });
}

TEST_P(Stress, ADamagedOperandIsRefusedAndNothingIsWritten) {
  std::uint64_t refused = 0;
  for_each_call([&](Call call, Context& threads) {
    call.memory = harness::Memory::untouched;
    const auto intact = make(call);
    call.memory = harness::Memory::host;
    call.damaged_operand =
        static_cast<int>(random() % (intact->inputs.size() + intact->outputs.size()));
    call.damage = static_cast<Damage>(random() % static_cast<int>(Damage::count));
    SCOPED_TRACE(testing::Message() << call.describe() << ", operand " << call.damaged_operand
                                    << ", damage " << static_cast<int>(call.damage));
    const auto problem = make(call);
    const Status packing = problem->prepare(threads);
    const std::pair before(digest(problem->inputs), digest(problem->outputs));
    const Status status = packing ? problem->run(threads) : packing;
    // Some damage leaves a valid call, such as an input that is read-only.
    if (status) {
      EXPECT_EQ(problem->check(kEffort), std::nullopt);
      return;
    }
    ++refused;
    EXPECT_EQ(status.code(), Code::invalid_argument) << status.message();
    EXPECT_EQ(std::pair(digest(problem->inputs), digest(problem->outputs)), before);
  });
  std::printf("%lu of %lu calls were refused\n", refused, calls);
  EXPECT_GE(refused, calls / 2);
}

ON_EACH_TARGET(Stress);

TEST(Huge, AnEmptyTensorCostsNothingHoweverLongItsOtherSizes) {
  constexpr std::int64_t kLong = std::int64_t{1} << 50U;
  Context context(fresh_threads(2));
  float gradient = 1;
  const Swish act{trainable(1, {&gradient, {1}})};
  const Tensor none{&gradient, {0, 0}};
  for (const Shape& shape :
       {Shape{kLong, 0}, Shape{0, kLong}, Shape{kLong, 1, 0}, Shape{0, 1, kLong}}) {
    const Tensor x{&gradient, shape};
    ASSERT_OK(activate(context, {x}, act, {x}));
    ASSERT_OK(gate_backward(context, {x, x, x}, act, {x, x}));
    ASSERT_OK(layer_norm(context, {x}, act, {x}));
    ASSERT_OK(softmax(context, {x}, act, {x}));
    ASSERT_OK(batch_norm(context, {.x = x, .training = true}, act, {x}));
    if (x.width() == 0) {
      ASSERT_OK(linear(context, {x, none}, act, {x}));
      ASSERT_OK(linear_backward(context, {x, none, x, x}, act, {x}));
    } else {
      ASSERT_OK(layer_norm_backward(context, {x, {}, {}, none, none, x}, act, {x}));
    }
  }
  EXPECT_EQ(gradient, 0);
}

TEST(Huge, TensorsOfMoreThan2To31Elements) {
  if (setting("LULL_HUGE", 0) == 0) GTEST_SKIP() << "LULL_HUGE=1 runs it, in 9 GB of memory";
  constexpr std::int64_t kRows = (1 << 21) + 3, kWidth = 1025;
  for (Call call : {Call{.activation = "random_sleep", .shape = {kRows * kWidth}},
                    Call{.op = Op::layer_norm, .phase = Phase::training, .shape = {kRows, kWidth}},
                    Call{.op = Op::linear, .shape = {kRows, 3, kWidth}}}) {
    call.dtype = DType::bf16;
    call.guard_pages = true;
    Context context(fresh_threads(2));
    const auto problem = Problem::make(call);
    ASSERT_OK(problem->run_once(context));
    EXPECT_EQ(problem->check(1e6), std::nullopt) << call.describe();
  }
}

}  // namespace
}  // namespace lull::test
