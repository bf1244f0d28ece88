#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <stdexcept>

#include "catalog.h"

namespace lull::generators {
namespace {

using detail::Form;
using detail::KernelKey;
using detail::Op;
using detail::Pass;

using Parts = std::vector<std::string>;

Parts parts_of(const std::string& name) {
  Parts parts;
  for (const auto part : name | std::views::split('.'))
    parts.emplace_back(part.begin(), part.end());
  return parts;
}

bool matches(const Parts& globs, const CatalogEntry& entry) {
  const auto fits = [](const std::string& glob, const std::string& part) {
    return fnmatch(glob.c_str(), part.c_str(), 0) == 0;
  };
  // There are thousands outside the default library, so those have to be asked for.
  const auto names_activation = [&](const std::string& glob) {
    return glob != "*" && fits(glob, entry.key.activation.whole());
  };
  if (!entry.is_default && std::ranges::none_of(globs, names_activation)) return false;

  const Parts parts = parts_of(entry.name);
  return std::ranges::all_of(globs, [&](const std::string& glob) {
    return glob == "default" ? entry.is_default
                             : std::ranges::any_of(parts, std::bind_front(fits, glob));
  });
}

/// Whether a call that uses `chosen` may use `helper` too.
bool serves(const KernelKey& helper, const KernelKey& chosen) {
  const bool is_backward =
      chosen.pass == Pass::backward || chosen.pass == Pass::backward_parameters;
  if (helper.op == Op::sum) return is_backward;
  if (helper.op == Op::pack || (helper.op == Op::product && helper.pass != Pass::weight_gradient)) {
    // A CPU's products depend on the weights' type alone, but backward also multiplies by dz in
    // f32.
    return (is_linear(chosen.op) || chosen.op == Op::product) &&
           (helper.dtype == chosen.dtype || (is_backward && helper.dtype == DType::f32));
  }
  if (helper.dtype != chosen.dtype && reads_tensors(helper.op, helper.pass)) return false;
  if (helper.op == Op::product) return is_backward && is_linear(chosen.op);
  if (helper.op != chosen.op) return false;
  if (!has_activation(helper.op, helper.pass)) {
    if (!has_activation(chosen.op, chosen.pass)) return false;
    const bool is_forward = helper.pass == Pass::moments || helper.pass == Pass::statistics;
    return helper.pass == Pass::spread || is_forward != is_backward;
  }
  if (helper.pass != Pass::forward || helper.activation.hash != chosen.activation.hash)
    return false;
  // The second operand's gradient alone is a forward pass, and so is the epilogue after cuBLASLt.
  if (is_backward) return helper.op == Op::gate && helper.form == chosen.form;
  return is_linear(chosen.op) && chosen.pass == Pass::forward && helper.form == Form::columns;
}

}  // namespace

const CatalogEntry& find_kernel(const std::string& name) {
  static const auto by_name = [] {
    std::map<std::string_view, const CatalogEntry*> index;
    for (const CatalogEntry& entry : catalog()) index[entry.name] = &entry;
    return index;
  }();
  if (!by_name.contains(name))
    throw std::invalid_argument(fmt::format("no kernel is named '{}'; see lull list", name));
  return *by_name.at(name);
}

const CatalogEntry& find_kernel(const std::string& name, const Target& target) {
  const CatalogEntry& kernel = find_kernel(name);
  if (!kernel.exists_on(target))
    throw std::invalid_argument(
        fmt::format("{} has no kernel {}; see lull list", target.name, name));
  return kernel;
}

const CatalogEntry* find_kernel(const KernelKey& key) {
  static const auto by_id = [] {
    std::map<std::uint64_t, const CatalogEntry*> index;
    for (const CatalogEntry& entry : catalog()) index[entry.key.id()] = &entry;
    return index;
  }();
  return by_id.contains(key.id()) ? by_id.at(key.id()) : nullptr;
}

std::vector<CatalogEntry> select_kernels(const std::vector<std::string>& patterns) {
  std::set<std::uint64_t> ids;
  std::multimap<std::uint32_t, KernelKey> chosen;  // by activation, which narrows the search below
  for (const std::string& pattern : patterns) {
    const std::size_t before = chosen.size();
    const Parts globs = parts_of(pattern);
    for (const CatalogEntry& entry : catalog()) {
      if (pattern.empty() || !matches(globs, entry)) continue;
      ids.insert(entry.key.id());
      chosen.emplace(entry.key.activation.hash, entry.key);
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
    const KernelKey& key = entry.key;
    const auto [first, last] = has_activation(key.op, key.pass)
                                   ? chosen.equal_range(key.activation.hash)
                                   : std::pair(chosen.begin(), chosen.end());
    return ids.contains(key.id()) ||
           std::any_of(first, last, [&](const auto& user) { return serves(key, user.second); });
  });
  return selection;
}

}  // namespace lull::generators
