#include "support/suggest.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

namespace lull::harness {
namespace {

std::string letters_of(std::string_view word) {
  std::string letters;
  for (const unsigned char letter : word) {
    if (std::isalnum(letter) != 0) letters += static_cast<char>(std::tolower(letter));
  }
  return letters;
}

/// Levenshtein's.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i)
      diagonal = std::exchange(
          row[i], std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter == to[i - 1] ? 0 : 1)}));
  }
  return row.back();
}

}  // namespace

std::string did_you_mean(std::string_view word, std::span<const std::string_view> known) {
  static const std::map<std::string, std::string> synonyms{
      {"silu", "swish"},           {"swiglu", "gatedlinear"},
      {"ffn", "gatedlinear"},      {"glu", "gate"},
      {"siluandmul", "gate"},      {"matmul", "linear"},
      {"gemm", "linear"},          {"gemv", "linear"},
      {"dense", "linear"},         {"innerproduct", "linear"},
      {"activation", "activate"},  {"eltwise", "activate"},
      {"elementwise", "activate"}, {"instancenorm", "groupnorm"},
      {"logistic", "sigmoid"},     {"none", "identity"},
      {"fwd", "forward"},          {"inference", "forward"},
      {"bwd", "backward"},         {"float", "f32"},
      {"float32", "f32"},          {"half", "f16"},
      {"float16", "f16"},          {"fp16", "f16"},
      {"bfloat16", "bf16"},        {"nchw", "channelsfirst"},
      {"nhwc", "channelslast"}};
  constexpr std::size_t kLongest = 100;
  std::string wanted = letters_of(word.substr(0, kLongest));
  if (synonyms.contains(wanted)) wanted = synonyms.at(wanted);

  const auto distance = [&](std::string_view name) {
    return edit_distance(wanted, letters_of(name));
  };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  if (nearest == known.end() || distance(*nearest) > std::min<std::size_t>(wanted.size() / 3, 2))
    return "";
  return fmt::format(" Did you mean {}?", *nearest);
}

}  // namespace lull::harness
