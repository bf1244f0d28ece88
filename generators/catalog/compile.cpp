#include "catalog/compile.h"

#include <fmt/ranges.h>

#include <cstring>
#include <fstream>

#include "catalog/autoschedule.h"
#include "catalog/descriptor.h"
#include "lowering/lower.h"

namespace lull::generators {

Sizes sizes_in(const CatalogEntry& kernel, const Target& target,
               std::span<const std::byte> arguments) {
  Operands operands;
  kernel.descriptor->build(operands, Halide::Target(target.halide), nullptr);
  Sizes sizes;
  for (const Field& field : operands.fields()) {
    if (field.rank == 0 && field.type != Halide::Int(32)) continue;
    std::vector<int>& numbers = sizes[field.name] = std::vector<int>(std::max(field.rank, 1));
    std::memcpy(numbers.data(), &arguments[field.rank > 0 ? field.extents : field.offset],
                numbers.size() * sizeof(int));
  }
  return sizes;
}

std::string Recipe::text() const {
  if (!autoschedule) return to_string(knobs);
  return fmt::format("{} {} {}", autoschedule->name, autoschedule->threads, autoschedule->sizes);
}

void compile(const CatalogEntry& kernel, const Target& machine, const Recipe& recipe,
             const std::string& symbol, Artifact artifact, const std::filesystem::path& file) try {
  Halide::Target target(machine.halide);
  if (kernel.descriptor->is_for_pairs()) target.set_feature(Halide::Target::AVX512_Zen4);
  Operands operands;
  const Output output =
      kernel.descriptor->build(operands, target, recipe.autoschedule ? nullptr : &recipe.knobs);
  if (recipe.autoschedule) apply(*recipe.autoschedule, operands, output, target);
  const Halide::Module module = lower(operands, output, kernel.descriptor->dtype(), symbol, target);
  if (artifact == Artifact::assembly && target.has_gpu_feature()) {
    // What runs on the GPU is text inside the object.
    const auto source = std::ranges::find_if(module.buffers(), [](const auto& buffer) {
      return buffer.name().ends_with("source_kernels");
    });
    std::ofstream(file)
        << std::string(static_cast<const char*>(source->data()), source->size_in_bytes()).c_str();
    return;
  }
  const auto type = artifact == Artifact::object     ? Halide::OutputFileType::object
                    : artifact == Artifact::assembly ? Halide::OutputFileType::assembly
                                                     : Halide::OutputFileType::conceptual_stmt;
  module.compile({{type, file.string()}});
} catch (const Halide::Error& error) {
  throw std::runtime_error(error.what());  // Halide's own is no std::exception
}

}  // namespace lull::generators
