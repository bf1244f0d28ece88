// Each pass on the smallest statement that it is for.
#include "lowering/passes.h"

#include <gmock/gmock.h>

namespace lull::generators::lowering {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Expr number(const std::string& name) { return Variable::make(Int(32), name); }
Expr lanes(int count, const Expr& first = 0) { return Ramp::make(first, 1, count); }
Expr below(const Expr& end, int count) {
  return lanes(count) <= Halide::Internal::Broadcast::make(end, count);
}

Expr load(const std::string& buffer, int count, const Expr& mask = {}, Type type = Float(32)) {
  return make_load(buffer, type.with_lanes(count), count == 1 ? Expr(0) : lanes(count),
                   mask.defined() ? mask : const_true(count));
}

Stmt store(const std::string& buffer, const Expr& value, const Expr& mask = {}) {
  const int count = value.type().lanes();
  return make_store(buffer, value, count == 1 ? Expr(0) : lanes(count),
                    mask.defined() ? mask : const_true(count));
}

std::string text(const Stmt& statement) { return (std::ostringstream() << statement).str(); }

int occurrences(const Stmt& statement, const std::string& word) {
  const std::string all = text(statement);
  int count = 0;
  for (std::size_t at = 0; (at = all.find(word, at)) != std::string::npos; ++at) ++count;
  return count;
}

void expect_same(const Stmt& got, const Stmt& expected) { EXPECT_EQ(text(got), text(expected)); }

const Target& avx2() {
  static const Target target("x86-64-linux-avx-avx2-f16c-fma-sse41");
  return target;
}

TEST(Lowering, RenamesABufferAndItsPropertiesButNotItsLoops) {
  const auto statement = [](const std::string& buffer) {
    return make_loop("output.s0.x", number(buffer + ".extent.0"),
                     store(buffer, load(buffer, 4) + cast<float>(number("output.s0.x"))));
  };
  expect_same(rename_buffers(statement("output"), {{"output", "y"}}), statement("y"));
}

TEST(Lowering, SharesTermsBetweenStoresUnlessOneReadsAnother) {
  const Expr costly = Halide::exp(load("x", 1));
  EXPECT_EQ(
      occurrences(share_terms(Block::make(store("a", costly + 1), store("b", costly * 2))), "exp"),
      1);
  const Stmt dependent = Block::make(store("x", costly + 1), store("b", costly * 2));
  EXPECT_TRUE(share_terms(dependent).same_as(dependent));
}

TEST(Lowering, HoistsASideStoreBeforeItsStatement) {
  const Expr x = load("x", 1);
  expect_same(hoist_side_stores(store("sum", also_store(load("dx", 1), x * 2, x))),
              Block::make(IfThenElse::make(const_true(), store("dx", x * 2)), store("sum", x)));
}

TEST(Lowering, PutsZerosSecond) {
  const Expr x = load("x", 1), is_small = x < 1;
  expect_same(put_zeros_second(store("y", select(is_small, 0.0F, x))),
              store("y", select(!is_small, x, 0.0F)));
}

TEST(Lowering, TransposesInRoundsToTheSameResult) {
  constexpr int kSide = 8;
  std::vector<Expr> rows;
  rows.reserve(kSide);
  for (int row = 0; row < kSide; ++row) rows.push_back(lanes(kSide, row * kSide));
  const Stmt rounds = transpose_in_rounds(store("y", Shuffle::make_interleave(rows)));
  EXPECT_EQ(occurrences(rounds, "shuffle("), 3 * kSide);

  const Expr result = substitute_in_all_lets(rounds.as<Store>()->value);
  const std::function<std::int64_t(const Expr&, int)> lane_of = [&](const Expr& vector, int lane) {
    const Shuffle* shuffle = vector.as<Shuffle>();
    if (shuffle == nullptr) return as_const_int(vector.as<Ramp>()->base).value() + lane;
    return lane_of(shuffle->vectors[shuffle->indices[lane] / kSide],
                   shuffle->indices[lane] % kSide);
  };
  for (int lane = 0; lane < kSide * kSide; ++lane)
    EXPECT_EQ(lane_of(result, lane), lane % kSide * kSide + lane / kSide);
}

TEST(Lowering, PicksInstructionsByTargetAndPrecision) {
  const Expr x = load("x", 1);
  const Stmt fused = store("y", fma(x, x, x));
  EXPECT_THAT(text(pick_instructions(fused, avx2(), Precision::full)), HasSubstr("llvm.fma.f32"));
  EXPECT_THAT(text(pick_instructions(fused, Target("x86-64-linux"), Precision::full)),
              AllOf(HasSubstr("float64"), Not(HasSubstr("fma"))));

  const Target cuda = avx2().with_feature(Target::CUDA);
  const Stmt sigmoid = store("y", strict_float(x / or_hardware_exp2(x + 1, x)));
  EXPECT_THAT(text(pick_instructions(sigmoid, cuda, Precision::full)),
              AllOf(HasSubstr("div.rn"), Not(HasSubstr("approx"))));
  EXPECT_THAT(text(pick_instructions(sigmoid, cuda, Precision::rough_division)),
              AllOf(HasSubstr("rcp.approx"), Not(HasSubstr("ex2"))));
  EXPECT_THAT(text(pick_instructions(sigmoid, cuda, Precision::rough)), HasSubstr("ex2.approx"));
}

TEST(Lowering, ConvertsHalvesInArithmeticAndKeepsNan) {
  const auto bits_of = [](float value) {
    const Stmt converted = convert_halves_in_arithmetic(
        store("y", Cast::make(Float(16), Variable::make(Float(32), "x"))));
    EXPECT_THAT(text(converted), HasSubstr("reinterpret"));
    Param<float> x;
    x.set(value);
    return evaluate<std::uint16_t>(
        reinterpret<std::uint16_t>(substitute("x", x, converted.as<Store>()->value)));
  };
  EXPECT_EQ(bits_of(1.5F), 0x3e00);
  EXPECT_GT(bits_of(NAN) & 0x7fff, 0x7c00);
}

TEST(Lowering, MasksTheLoadsOfABranchOnAVector) {
  const Expr mask = below(number("end"), 4);
  expect_same(mask_loads(store("y", if_else(mask, load("a", 4), load("b", 4)))),
              store("y", select(mask, load("a", 4, mask), load("b", 4, !mask))));
}

TEST(Lowering, NarrowsAMaskedTailAndNothingElse) {
  const Expr mask = below(number("end"), 32);
  const Stmt narrowed = narrow_tails(store("y", load("x", 32, mask), mask), 8);
  ASSERT_NE(narrowed.as<For>(), nullptr);
  EXPECT_EQ(narrowed.as<For>()->body.as<Store>()->value.type().lanes(), 8);
  for (const auto& [end, vectors] : {std::pair(0, 1), {7, 1}, {8, 2}, {100, 4}})
    EXPECT_EQ(as_const_int(simplify(substitute("end", end, narrowed.as<For>()->extent))), vectors);

  const Stmt whole = store("y", load("x", 32));
  EXPECT_TRUE(narrow_tails(whole, 8).same_as(whole));
}

TEST(Lowering, MasksWholeVectorsByOneBranch) {
  const Stmt masked = mask_whole_vectors(store("y", load("x", 4), below(number("end"), 4)));
  ASSERT_NE(masked.as<IfThenElse>(), nullptr);
  EXPECT_TRUE(masked.as<IfThenElse>()->condition.type().is_scalar());
  expect_same(masked.as<IfThenElse>()->then_case, store("y", load("x", 4)));
}

TEST(Lowering, DropsTransfers) {
  const auto call = [](const char* name) {
    return Evaluate::make(Call::make(Int(32), name, {}, Call::Extern));
  };
  expect_same(drop_transfers(Block::make(call("halide_copy_to_device"), call("halide_cuda_run"))),
              Block::make(Evaluate::make(0), call("halide_cuda_run")));
}

TEST(Lowering, BlendsIntoARegisterArrayInPlaceOfAMaskedStore) {
  const Expr mask = below(number("end"), 8), x = load("x", 8);
  const auto in_array = [](int size, const Stmt& body) {
    return Allocate::make("tile", Float(32), MemoryType::Register, {size}, const_true(), body);
  };
  const Stmt masked = store("tile", x, mask);
  expect_same(keep_in_registers(in_array(8, masked)).as<Allocate>()->body,
              store("tile", select(mask, x, load("tile", 8))));
  expect_same(keep_in_registers(in_array(7, masked)).as<Allocate>()->body,
              masked);  // a blend would overrun it
}

TEST(Lowering, WidensTheAccessesOfOperandsAlone) {
  const Stmt copy = store("y", load("x", 16, {}, UInt(16)));
  const Stmt widened =
      use_wide_accesses(copy, {{.name = "x", .offset = 0}, {.name = "y", .offset = 0}});
  EXPECT_EQ(occurrences(widened, "x["), 2);
  EXPECT_EQ(occurrences(widened, "reinterpret<uint128>"), 2);
  EXPECT_TRUE(use_wide_accesses(copy, {}).same_as(copy));
}

TEST(Lowering, PrefetchesEachCacheLineOnce) {
  const Stmt square = store("y", load("x", 32) * load("x", 32));
  EXPECT_EQ(occurrences(add_prefetches(square, "x", 1, 2), "llvm.prefetch"), 2);
  EXPECT_THAT(text(add_prefetches(square, "x", 1, 2)), HasSubstr("x.stride.1"));
  EXPECT_TRUE(add_prefetches(square, "other", 1, 2).same_as(square));
}

TEST(Lowering, LeavesRiscVNoNegationAndNoSelectOfValues) {
  const Stmt rewritten =
      rewrite_riscv_masks(store("y", select(!below(number("end"), 4), load("a", 4), load("b", 4))));
  EXPECT_THAT(text(rewritten),
              AllOf(Not(HasSubstr("!(")), HasSubstr("x4(opaque_ones), x4(opaque_zeros))")));
  EXPECT_EQ(occurrences(rewritten, "select("), 1);
}

TEST(Lowering, ReadsArgumentsFromTheStructWithLongStrides) {
  const std::vector<Field> fields{
      {.name = "count", .offset = 12, .type = Int(32)},
      {.name = "x", .offset = 16, .rank = 2, .extents = 24, .strides = 32}};
  const auto read = [&](const Expr& value) {
    return text(read_arguments(Evaluate::make(value), fields, avx2()));
  };
  const Expr x = Variable::make(type_of<halide_buffer_t*>(), "x.buffer");
  EXPECT_THAT(read(number("count")), HasSubstr("__user_context[3]"));
  EXPECT_THAT(read(Call::make(Int(32), Call::buffer_get_extent, {x, 1}, Call::Extern)),
              HasSubstr("__user_context[7]"));
  EXPECT_THAT(read(cast<std::int64_t>(number("x.stride.1"))), HasSubstr("__user_context[4]"));
  EXPECT_THROW(read(number("x.stride.1") + 1), std::logic_error);
}

}  // namespace
}  // namespace lull::generators::lowering
