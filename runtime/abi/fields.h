// Lets the generators see a struct's fields by name, so that a kernel and its caller share one
// declaration.
#pragma once

#include <string_view>
#include <tuple>

/// Lists the members of the struct that it stands in.
#define LULL_FIELDS(...)                                        \
  static constexpr std::string_view kFieldNames = #__VA_ARGS__; \
  constexpr auto fields() { return std::tie(__VA_ARGS__); }

namespace lull::detail {

/// Calls visit(name, member) for each member that the struct lists.
template <class Struct, class Visit>
constexpr void for_each_field(Struct& object, const Visit& visit) {
  std::string_view names = Struct::kFieldNames;
  const auto next_name = [&] {
    const std::size_t comma = names.find(", ");
    const std::string_view name = names.substr(0, comma);
    if (comma != std::string_view::npos) names.remove_prefix(comma + 2);
    return name;
  };
  std::apply([&](auto&... member) { (visit(next_name(), member), ...); }, object.fields());
}

}  // namespace lull::detail
