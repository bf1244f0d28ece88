#include "pipeline/operands.h"

#include "math/storage.h"

namespace lull::generators {

void start_at_zero(Halide::OutputImageParam buffer) {
  for (int i = 0; i < buffer.dimensions(); ++i) buffer.dim(i).set_min(0);
}

Operand::Operand(const std::string& name, int rank, DType dtype, Halide::Type element)
    : buffer_(element, rank, name), dtype_(dtype) {
  start_at_zero(buffer_);
}

Expr Operand::load(const std::vector<Expr>& index) const { return widen(dtype_, buffer_(index)); }

Expr Operand::also_store(const std::vector<Expr>& index, const Expr& value,
                         const Expr& result) const {
  return generators::also_store(buffer_(index), narrow(dtype_, value), result, is_present());
}

std::size_t Operands::index_of(const void* field) const {
  const auto found = std::ranges::find(fields_, offset_of(field), &Field::offset);
  if (found == fields_.end())
    throw std::logic_error("an argument is missing from its struct's LULL_FIELDS");
  return found - fields_.begin();
}

Operand& Operands::buffer(const AnyBuffer& field, int rank, DType dtype) {
  const std::string& name = name_of(&field);
  return buffers_.try_emplace(name, name, rank, dtype, storage_type(dtype)).first->second;
}

Operand& Operands::raw_buffer(const AnyBuffer& field, int rank, Halide::Type element) {
  const std::string& name = name_of(&field);
  return buffers_.try_emplace(name, name, rank, DType{}, element).first->second;
}

std::vector<Halide::Parameter> Operands::parameters() const {
  std::vector<Halide::Parameter> all;
  all.reserve(buffers_.size() + scalars_.size());
  for (const auto& [name, operand] : buffers_) all.push_back(operand.parameter().parameter());
  for (const auto& [name, scalar] : scalars_) all.push_back(scalar.parameter());
  return all;
}

}  // namespace lull::generators
