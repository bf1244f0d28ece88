#include "catalog/catalog.h"

#include <fmt/format.h>

#include <ranges>
#include <unordered_map>

#include "abi/cpu_features.h"
#include "catalog/descriptor.h"

namespace lull::generators {
namespace {

/// Of the chains, the default library has two, and only where models use them.
bool is_in_default_library(const Descriptor& kernel) {
  const detail::KernelName key = kernel.name();
  const std::string_view name = key.activation.text;
  if (!name.contains(ActivationView::Name::kThen)) return !kernel.is_rare();
  return (key.owner == Op::activate || key.owner == Op::linear) &&
         (name == "hesitation_then_swish" || name == "sigmoid_then_hesitation");
}

CatalogEntry entry_for(const Row& row) {
  const Descriptor& kernel = *row.kernel;
  // Intel's bf16 dot instruction is slower than the two FMAs that it stands for, so only AMD's is
  // used.
  return {.key = kernel.name(),
          .name = kernel.name().text(),
          .has_activation = kernel.has_activation(),
          .is_default = is_in_default_library(kernel),
          .on_cpu = row.backends != Backends::gpu,
          .on_gpu = row.backends != Backends::cpu,
          .cpu_features = kernel.is_for_pairs() ? detail::kZen4 : 0U,
          .descriptor = row.kernel};
}

}  // namespace

bool CatalogEntry::exists_on(const Target& target) const {
  if (cpu_features != 0) return (target.cpu_features & detail::kAvx512) != 0;
  return target.is_gpu() ? on_gpu : on_cpu;
}

Space CatalogEntry::space(const Target& target) const {
  return descriptor->space(Halide::Target(target.halide));
}

std::string CatalogEntry::schedule_name() const {
  detail::KernelName shared = key;
  if (descriptor->has_one_schedule_for_all_activations()) shared.activation = std::string_view("*");
  if (key.type == DType::f16) shared.type = DType::bf16;
  return shared.text();
}

bool CatalogEntry::is_made_from(const Target& target, std::string_view file) const {
  if (file.ends_with(target.is_gpu() ? "_cpu.cpp" : "_gpu.cpp")) return false;
  Folders folders = descriptor->folders();
  folders.insert(folders.end(), {"Halide", "math/", "pipeline/", "lowering/", "catalog/compile",
                                 "catalog/autoschedule"});
  return std::ranges::any_of(folders,
                             [&](std::string_view start) { return file.starts_with(start); });
}

const std::vector<CatalogEntry>& catalog() {
  static const std::vector<CatalogEntry> table = [] {
    Rows rows;
    for (const auto add_family : {add_elementwise_family, add_product_family, add_staging_family,
                                  add_norm_family, add_sum_family})
      add_family(rows);
    return rows | std::views::transform(entry_for) | std::ranges::to<std::vector>();
  }();
  return table;
}

const CatalogEntry* find_kernel(const detail::KernelName& key) {
  static const auto by_id = [] {
    std::unordered_map<std::uint64_t, const CatalogEntry*> index;
    for (const CatalogEntry& entry : catalog()) {
      if (!index.emplace(entry.key.id(), &entry).second)
        throw std::logic_error(entry.name + " has the id of another kernel");
    }
    return index;
  }();
  const auto found = by_id.find(key.id());
  return found == by_id.end() ? nullptr : found->second;
}

const CatalogEntry& find_kernel(std::string_view name) {
  const auto key = detail::KernelName::parse(name);
  const CatalogEntry* found = key ? find_kernel(*key) : nullptr;
  if (found == nullptr || found->name != name)
    throw std::invalid_argument(fmt::format("no kernel is named '{}'; see lull list", name));
  return *found;
}

}  // namespace lull::generators
