#include "cli/selection.h"

#include <set>

#include "activations/inspect.h"
#include "cli/patterns.h"

#include "tuner/needs.h"
#include "workloads/sample_calls.h"

namespace lull::autotune {
namespace {

using Names = std::set<std::string>;

/// A GPU's fast classes depend on the operands' addresses, which are known only in the call.
void add_with_fallback(Names& names, const detail::KernelName& kernel, bool for_gpu) {
  names.insert(kernel.text());
  if (for_gpu) names.insert(kernel.fallback().text());
}

/// The kernels that calls use together with a given one.
class Companions {
 public:
  void add_to(Names& names, const CatalogEntry& kernel) {
    // A helper is of no use alone, but a product stands for its weight format.
    const bool is_product = kernel.key.owner == detail::Helper::product && kernel.on_cpu;
    if (!kernel.has_activation && !is_product) return;

    detail::KernelName model = kernel.key;
    if (kernel.has_activation) model.activation = stand_in_for(model.activation.whole());
    for (const std::string& name : of(model)) {
      const CatalogEntry& other = generators::find_kernel(name);
      detail::KernelName key = other.key;
      if (other.has_activation) key.activation = kernel.key.activation;
      if (is_product && (other.has_activation || key.type != kernel.key.type)) continue;
      add_with_fallback(names, key, /*for_gpu=*/!other.on_cpu && key.id() != kernel.key.id());
    }
  }

 private:
  /// A plan depends on no more of an activation than this, and there are dozens of them.
  static std::string_view stand_in_for(const std::string& activation) {
    if (activation == Identity::kName.text) return Identity::kName.text;
    return generators::interface_of(activation).parameter_names.empty() ? "sigmoid" : "hesitation";
  }

  const Names& of(const detail::KernelName& kernel) {
    const auto [known, is_new] = by_kernel_.try_emplace(kernel.id());
    if (!is_new) return known->second;
    for (const Call& form : harness::calls_around(kernel)) {
      for (const Names& used : plans_of(form)) {
        if (used.contains(kernel.text())) known->second.insert(used.begin(), used.end());
      }
    }
    return known->second;
  }

  const std::set<Names>& plans_of(const Call& form) {
    const auto [known, is_new] = by_call_.try_emplace(form);
    if (!is_new) return known->second;
    for (const Call& shaped : harness::in_every_shape_class(form)) {
      for (const harness::Platform& platform : platforms_) {
        Names names;
        for (const Call& call : harness::with_every_option(shaped)) {
          const harness::UsedKernels used =
              harness::dry_run(call, platform).value_or(harness::UsedKernels());
          for (const auto& [name, arguments] : used) names.insert(name);
        }
        known->second.insert(names);
      }
    }
    return known->second;
  }

  // AVX-512 has every kernel that a CPU can have.
  std::array<harness::Platform, 2> platforms_{platform_of(generators::find_target("avx512")),
                                              platform_of(generators::find_target("cuda"))};
  std::map<std::uint64_t, Names> by_kernel_;
  std::map<Call, std::set<Names>> by_call_;
};

void add_needs(Names& names, const Call& row, const generators::Target& target) {
  for (const Call& call : harness::with_every_option(row)) {
    for (const auto& [name, arguments] : kernels_used_by(call, platform_of(target))) {
      add_with_fallback(names, generators::find_kernel(name).key, target.is_gpu());
    }
  }
}

}  // namespace

std::vector<CatalogEntry> select_kernels(const std::vector<std::string>& patterns,
                                         const std::vector<harness::Workload>& rows,
                                         const std::vector<generators::Target>& targets) {
  Names names;
  Companions companions;
  for (const std::string& pattern : patterns) {
    const Kernels kernels = kernels_matching(pattern);
    if (kernels.empty()) refuse_pattern(pattern);
    for (const CatalogEntry* kernel : kernels) {
      names.insert(kernel->name);
      if (pattern != "default") companions.add_to(names, *kernel);  // that one is whole
    }
  }
  for (const harness::Workload& row : rows)
    for (const generators::Target& target : targets) add_needs(names, row.call, target);

  std::vector<CatalogEntry> selection;
  std::ranges::copy_if(generators::catalog(), std::back_inserter(selection),
                       [&](const CatalogEntry& entry) { return names.contains(entry.name); });
  return selection;
}

}  // namespace lull::autotune
