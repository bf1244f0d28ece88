#pragma once

#include <set>

#include "pipeline/operands.h"

namespace lull::generators {

/// The tensors that a sweep streams through, for its schedule to prefetch.
struct Streams {
  using Tensors = std::set<const AnyBuffer*>;  // in the order of their struct
  Tensors inputs, outputs;
};

/// One place in a kernel's tensors. An algorithm reads and writes any of them through it, so an
/// optional input or a further output is one more line and no new kernel:
///
///     const Expr sum = at.read(args.x) + at.read_or(args.residual, 0.0F);
///     at.write(args.sum, sum);
///
/// Tensors have the call's type, unless another is given.
class Element {
 public:
  /// Only group norm and batch norm have an image.
  Element(Operands& operands, DType dtype, Expr at_column, Expr at_row, Expr at_image = {},
          Streams* streams = nullptr)
      : column(std::move(at_column)),
        row(std::move(at_row)),
        image(std::move(at_image)),
        operands_(operands),
        dtype_(dtype),
        streams_(streams) {}

  [[nodiscard]] DType dtype() const { return dtype_; }

  Expr read(const AnyBuffer& field, std::optional<DType> type = {}) {
    if (streams_ != nullptr) streams_->inputs.insert(&field);
    return tensor(field, type).load(index());
  }

  /// `otherwise` if the caller left the tensor out.
  Expr read_or(const AnyBuffer& field, const Expr& otherwise, std::optional<DType> type = {}) {
    return if_else(is_present(field, type), read(field, type), otherwise);
  }

  /// Writes `value` beside the kernel's own result, unless the caller left the tensor out.
  void write(const AnyBuffer& field, const Expr& value, std::optional<DType> type = {}) {
    if (streams_ != nullptr) streams_->outputs.insert(&field);
    writes_.emplace_back(&tensor(field, type), value);
  }

  // The same for f32 scratch, which stays in the cache from one sweep to the next.
  Expr recall_or(const AnyBuffer& field, const Expr& otherwise) {
    return tensor(field, DType::f32).load_or(index(), otherwise);
  }
  void keep(const AnyBuffer& field, const Expr& value) {
    writes_.emplace_back(&tensor(field, DType::f32), value);
  }

  Expr is_present(const AnyBuffer& field, std::optional<DType> type = {}) {
    return tensor(field, type).is_present();
  }

  /// Evaluates to `result`, and does all the writes on the way.
  [[nodiscard]] Expr with_writes(Expr result) const {
    for (const auto& [operand, value] : writes_)
      result = operand->also_store(index(), value, result);
    return result;
  }

  const Expr column, row, image;

 private:
  [[nodiscard]] std::vector<Expr> index() const {
    return image.defined() ? std::vector{column, row, image} : std::vector{column, row};
  }
  const Operand& tensor(const AnyBuffer& field, std::optional<DType> type) {
    return operands_.buffer(field, image.defined() ? 3 : 2, type.value_or(dtype_));
  }

  Operands& operands_;
  DType dtype_;
  Streams* streams_;
  std::vector<std::pair<const Operand*, Expr>> writes_;
};

}  // namespace lull::generators
