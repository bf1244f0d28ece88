#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <ranges>
#include <stdexcept>

#include "catalog.h"

namespace lull::generators {
namespace {

using detail::Form;
using detail::KernelKey;
using detail::Op;
using detail::Pass;

std::vector<std::string> parts_of(const std::string& name) {
  std::vector<std::string> parts;
  for (const auto part : name | std::views::split('.'))
    parts.emplace_back(part.begin(), part.end());
  return parts;
}

bool matches(const std::string& pattern, const CatalogEntry& entry) {
  if (pattern == "default") return entry.is_default;
  const std::vector<std::string> parts = parts_of(entry.name);
  return std::ranges::all_of(parts_of(pattern), [&](const std::string& glob) {
    return std::ranges::any_of(parts, [&](const std::string& part) {
      return fnmatch(glob.c_str(), part.c_str(), 0) == 0;
    });
  });
}

/// Whether a call that uses `chosen` may use `helper` too.
bool serves(const KernelKey& helper, const KernelKey& chosen) {
  const bool is_backward =
      chosen.pass == Pass::backward || chosen.pass == Pass::backward_parameters;
  if (helper.op == Op::sum) return is_backward;
  if (helper.dtype != chosen.dtype) return false;
  if (helper.op == Op::pack) return chosen.form == Form::packed;
  if (helper.op == Op::product) return is_backward && is_linear(chosen.op);
  if (helper.op != chosen.op) return false;
  if (!is_backward) {  // the epilogue after cuBLASLt
    return is_linear(chosen.op) && helper.pass == chosen.pass && helper.form == Form::columns &&
           helper.activation.hash == chosen.activation.hash;
  }
  return helper.pass == Pass::input_gradient ||
         (helper.op == Op::gate && helper.pass == Pass::forward && helper.form == chosen.form &&
          helper.activation.hash == chosen.activation.hash);
}

}  // namespace

const CatalogEntry& find_kernel(const std::string& name) {
  const auto found = std::ranges::find(catalog(), name, &CatalogEntry::name);
  if (found == catalog().end())
    throw std::invalid_argument(fmt::format("no kernel is named '{}'; see lull list", name));
  return *found;
}

std::vector<CatalogEntry> select_kernels(const std::vector<std::string>& patterns) {
  std::vector<KernelKey> chosen;
  for (const std::string& pattern : patterns) {
    const std::size_t before = chosen.size();
    for (const CatalogEntry& entry : catalog()) {
      if (!pattern.empty() && matches(pattern, entry)) chosen.push_back(entry.key);
    }
    if (chosen.size() == before) {
      throw std::invalid_argument(
          fmt::format("no kernel matches '{}'; give parts of the names that lull list shows, as in "
                      "linear.swish",
                      pattern));
    }
  }
  std::vector<CatalogEntry> selection;
  std::ranges::copy_if(catalog(), std::back_inserter(selection), [&](const CatalogEntry& entry) {
    return std::ranges::any_of(chosen, [&](const KernelKey& key) {
      return key.id() == entry.key.id() || serves(entry.key, key);
    });
  });
  return selection;
}

}  // namespace lull::generators
