#include "weights/blocks.h"

#include "math/storage.h"

namespace lull::generators {
namespace {

using Halide::cast;

/// A block is one term, as it is.
class SingleTerms final : public Blocks {
 public:
  explicit SingleTerms(DType dtype) : dtype_(dtype) {}

  [[nodiscard]] Halide::Type type() const override { return storage_type(dtype_); }
  [[nodiscard]] Expr join(const Expr& block, const Terms& terms) const override {
    return terms(block);
  }
  [[nodiscard]] Expr gather(const Expr& block, const Expr& /*depth*/,
                            const Terms& terms) const override {
    return terms(block);
  }
  [[nodiscard]] Expr term(const Expr& block, const Expr& /*which*/) const override {
    return widen(dtype_, block);
  }
  [[nodiscard]] Expr stored_term(const Expr& block, const Expr& /*which*/) const override {
    return block;
  }

 private:
  DType dtype_;
};

/// Two bf16 in 32 bits, with the earlier in the upper half.
class Bf16Pairs final : public Blocks {
 public:
  [[nodiscard]] Halide::Type type() const override { return Halide::UInt(32); }

  [[nodiscard]] Expr join(const Expr& block, const Terms& terms) const override {
    const Expr in_memory =
        Halide::concat_bits({terms(2 * block), terms(2 * block + 1)});  // a plain load
    return in_memory << 16 | in_memory >> 16;
  }

  [[nodiscard]] Expr gather(const Expr& block, const Expr& depth,
                            const Terms& terms) const override {
    const Expr later = cast<uint32_t>(terms(min(2 * block + 1, depth - 1)));
    return cast<uint32_t>(terms(2 * block)) << 16 |
           (later & select(2 * block + 1 < depth, Expr(0xffffU), Expr(0U)));
  }

  [[nodiscard]] Expr term(const Expr& block, const Expr& which) const override {
    return Halide::reinterpret<float>(select(which == 0, block & Expr(0xffff0000U), block << 16));
  }

  [[nodiscard]] Expr stored_term(const Expr& block, const Expr& which) const override {
    return cast<uint16_t>(block >> cast<uint32_t>(16 - which * 16));
  }

  [[nodiscard]] Expr multiply_add(const Expr& left, const Expr& right,
                                  const Expr& sum) const override {
    return fma_of_pairs(left, right, sum);
  }
};

}  // namespace

const Blocks& blocks_of(const detail::WeightFormat& format) {
  static const SingleTerms f32(DType::f32), f16(DType::f16);
  static const Bf16Pairs bf16;
  static const std::map<std::string_view, const Blocks*> by_name{
      {"f32", &f32}, {"bf16", &bf16}, {"f16", &f16}};
  return *by_name.at(format.name.text);
}

}  // namespace lull::generators
