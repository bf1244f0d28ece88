#include "cli/patterns.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <ranges>
#include <set>

#include "support/suggest.h"

namespace lull::autotune {
namespace {

bool fits(const std::string& glob, const std::string& word) {
  return fnmatch(glob.c_str(), word.c_str(), 0) == 0;
}

bool matches(const std::vector<std::string>& globs, const generators::CatalogEntry& entry) {
  // There are thousands outside the default library, so those have to be asked for.
  const auto names_activation = [&](const std::string& glob) {
    return glob != "*" && fits(glob, entry.key.activation.whole());
  };
  if (!entry.is_default && std::ranges::none_of(globs, names_activation)) return false;

  return std::ranges::all_of(globs, [&](const std::string& glob) {
    if (glob == "default") return entry.is_default;
    return std::ranges::any_of(entry.key.words(),
                               [&](const detail::Word* word) { return fits(glob, word->whole()); });
  });
}

}  // namespace

std::vector<std::string> parts_of(const std::string& pattern) {
  return pattern | std::views::split('.') | std::ranges::to<std::vector<std::string>>();
}

Kernels kernels_matching(const std::string& pattern) {
  const std::vector<std::string> globs = parts_of(pattern);
  Kernels kernels;
  for (const generators::CatalogEntry& entry : generators::catalog()) {
    if (!globs.empty() && matches(globs, entry)) kernels.push_back(&entry);
  }
  return kernels;
}

void refuse_pattern(const std::string& pattern) {
  std::set<std::string> words;
  for (const generators::CatalogEntry& entry : generators::catalog())
    for (const detail::Word* word : entry.key.words()) words.insert(word->whole());

  std::string suggestions;
  for (const std::string& part : parts_of(pattern)) {
    if (std::ranges::none_of(words, std::bind_front(fits, part)))
      suggestions +=
          harness::did_you_mean(part, std::vector<std::string_view>(words.begin(), words.end()));
  }
  throw std::invalid_argument(fmt::format(
      "no kernel matches '{}'; give parts of the names that lull list shows, as in linear.swish.{}",
      pattern, suggestions));
}

Kernels on_target(Kernels kernels, const std::string& pattern, const generators::Target& target) {
  if (kernels.empty()) refuse_pattern(pattern);
  std::erase_if(kernels, [&](const auto* kernel) { return !kernel->exists_on(target); });
  if (kernels.empty())
    throw std::invalid_argument(
        fmt::format("{} has no kernel {}; see lull list", target.name, pattern));
  return kernels;
}

const generators::CatalogEntry& kernel_matching(const std::string& pattern,
                                                const generators::Target& target) {
  const Kernels kernels = on_target(kernels_matching(pattern), pattern, target);
  if (kernels.size() == 1) return *kernels.front();
  throw std::invalid_argument(
      fmt::format("'{}' matches {} kernels, such as {}; give one from lull list", pattern,
                  kernels.size(), kernels.front()->name));
}

}  // namespace lull::autotune
