// The registry of a program that has no kernels of its own. Its contexts find them through
// ContextState::substitute.
#include "reference/reference.h"
#include "support/kernel_tables.h"

namespace lull::detail {

std::span<const BuiltTarget> built_targets() {
  static constexpr BuiltTarget kLoaded{"loaded", 0};
  return {&kLoaded, 1};
}

std::span<const BuiltActivation> built_activations() {
  static const std::vector<BuiltActivation> all = [] {
    std::vector<BuiltActivation> rows;
    for (const harness::Reference& reference : harness::references())
      rows.push_back({ActivationView::Name(reference.name).hash, reference.signature(), {}});
    return rows;
  }();
  return all;
}

template <auto owner>
KernelTable kernels_of() {
  return {};
}

// Instantiates an empty table for each owner.
[[gnu::used]] constexpr auto kEmptyTables = harness::all_kernel_tables();

}  // namespace lull::detail
