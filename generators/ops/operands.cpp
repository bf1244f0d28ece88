#include "ops/operands.h"

#include "math/storage.h"

namespace lull::generators {

std::string argument_name(Slot slot) { return "slot" + std::to_string(static_cast<int>(slot)); }
std::string argument_name(Integer which) {
  return "integer" + std::to_string(static_cast<int>(which));
}
std::string argument_name(Real which) { return "real" + std::to_string(static_cast<int>(which)); }
std::string key_name(int parameter) { return "key" + std::to_string(parameter); }
std::string position_name(int term) { return "position" + std::to_string(term); }
std::string constant_name(int parameter) { return "constant" + std::to_string(parameter); }

void start_at_zero(Halide::OutputImageParam buffer) {
  for (int i = 0; i < buffer.dimensions(); ++i) buffer.dim(i).set_min(0);
}

Operand::Operand(Slot slot, int rank, DType dtype, Halide::Type element)
    : buffer_(element, rank, argument_name(slot)), dtype_(dtype) {
  start_at_zero(buffer_);
}

Expr Operand::load(const std::vector<Expr>& index) const { return widen(dtype_, buffer_(index)); }

Expr Operand::also_store(const std::vector<Expr>& index, const Expr& value,
                         const Expr& result) const {
  return generators::also_store(buffer_(index), narrow(dtype_, value), result, is_present());
}

Operand& Operands::buffer(Slot slot, int rank, DType dtype) {
  return buffers_.try_emplace(slot, slot, rank, dtype, storage_type(dtype)).first->second;
}

Operand& Operands::pairs(Slot slot, int rank) {
  return buffers_.try_emplace(slot, slot, rank, DType::bf16, Halide::UInt(32)).first->second;
}

Expr Operands::scalar(Halide::Type type, const std::string& name) {
  return scalars_.try_emplace(name, type, name).first->second;
}

void Operands::estimate(const std::function<Halide::Region(Slot, int rank)>& region_of,
                        const std::vector<int>& integers) {
  for (const auto& [slot, operand] : buffers_) {
    Halide::ImageParam buffer = operand.parameter();
    buffer.set_estimates(region_of(slot, buffer.dimensions()));
  }
  for (auto& [name, value] : scalars_) {
    int size = 1;  // the other scalars bound no loop
    for (int i = 0; i < std::ssize(integers); ++i) {
      if (name == argument_name(Integer(i))) size = integers[i];
    }
    value.parameter().set_estimate(Halide::Internal::make_const(value.type(), size));
  }
}

Expr Operands::position(const std::vector<Expr>& index) {
  const auto term = [this](int i) { return scalar(Halide::Int(64), position_name(i)); };
  Expr sum = term(0);
  for (int i = static_cast<int>(index.size()); i > 0; --i)
    sum += Halide::cast<int64_t>(index[i - 1]) * term(i);
  return sum;
}

}  // namespace lull::generators
