#include "emit/registry.h"

#include <fmt/format.h>

#include "activations/inspect.h"
#include "emit/objects.h"

namespace lull::emit {
namespace {

/// A C++ string literal. Machine names come from users' files, so nothing is left unescaped.
std::string literal(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool is_plain = std::isalnum(byte) != 0 || std::string_view("._-=, ").contains(letter);
    quoted += is_plain ? std::string(1, letter) : fmt::format("\\{:03o}", byte);
  }
  return quoted + '"';
}

/// Defines a function that returns a span of the rows. An array may not be empty, so it has a
/// spare.
std::string table(std::string_view function, std::string_view type,
                  const std::vector<std::string>& rows) {
  std::string text = fmt::format("static const {} k{}s[] = {{\n", type, type);
  for (const std::string& row : rows) text += "  {" + row + "},\n";
  return text +
         fmt::format("  {{}}}};\n{} {{ return {{k{}s, {}}}; }}\n", function, type, rows.size());
}

std::string in_registry(const std::string& definitions) {
  return fmt::format(
      "#include \"abi/names.h\"\n#include \"abi/registry.h\"\n\nnamespace lull::detail {{\n{}}}\n",
      definitions);
}

std::string targets_table(const std::vector<generators::Target>& targets) {
  std::vector<std::string> rows;
  rows.reserve(targets.size());
  for (const generators::Target& target : targets)
    rows.push_back(fmt::format("{}, {}", literal(target.name), target.cpu_features));
  return table("std::span<const BuiltTarget> built_targets()", "BuiltTarget", rows);
}

std::string activations_table(const std::vector<BuiltKernel>& kernels) {
  std::vector<std::string> rows;
  for (const std::string& activation : activations_in(kernels)) {
    const auto [signature, parameters] = generators::interface_of(activation);
    std::string names;
    for (const std::string& parameter : parameters) {
      // A lone letter would not read as a name in a message.
      const std::string name =
          parameter.size() == 1 ? fmt::format("{}'s {}", activation, parameter) : parameter;
      names += fmt::format("{{{}, {}}}, ", literal(name), literal(name + "'s gradient"));
    }
    rows.push_back(fmt::format("{}U, {{{}, {}, {}}}, {{{{{}}}}}",
                               ActivationView::Name(activation).hash, signature.parameters,
                               signature.trainable, signature.drawn, names));
  }
  return table("std::span<const BuiltActivation> built_activations()", "BuiltActivation", rows);
}

std::string initializer_of(detail::PlanKnobs knobs) {
  std::string text;
  for_each_field(knobs, [&](std::string_view name, int value) {
    text += fmt::format(".{} = {}, ", name, value);
  });
  return text;
}

/// `owner` is one of `Enum`, which C++ spells as `enumeration`.
template <class Enum>
void add_kernel_tables(std::map<std::string, std::string>& sources, std::string_view enumeration,
                       const std::vector<BuiltKernel>& kernels,
                       const std::vector<generators::Target>& targets) {
  for (const Enum owner : detail::values_of<Enum>()) {
    std::string declarations;
    std::vector<std::string> rows;
    for (const auto& [entry, target, schedule, is_stale] : kernels) {
      if (entry->key.owner != owner) continue;
      const std::string symbol = symbol_name(*entry, targets[target]);
      declarations +=
          fmt::format("extern \"C\" [[gnu::visibility(\"hidden\")]] int {}(Caller*);\n", symbol);
      rows.push_back(
          fmt::format("{}U, {}, {}, {}, {{{}}}, {}, {}, {}", entry->key.id(), symbol, target,
                      entry->cpu_features, initializer_of(detail::PlanKnobs::among(schedule.knobs)),
                      literal(entry->name), literal(generators::to_string(schedule.knobs)),
                      literal(schedule.origin + (is_stale ? ", stale" : ""))));
    }
    const std::string function =
        fmt::format("template <> KernelTable kernels_of<{}::{}>()", enumeration, name_of(owner));
    sources[fmt::format("registry_{}", name_of(owner))] =
        in_registry(declarations + table(function, "Kernel", rows));
  }
}

}  // namespace

std::set<std::string> activations_in(const std::vector<BuiltKernel>& kernels) {
  std::set<std::string> names;
  for (const BuiltKernel& kernel : kernels) names.insert(kernel.entry->key.activation.whole());
  return names;
}

std::map<std::string, std::string> registry_sources(
    const std::vector<BuiltKernel>& kernels, const std::vector<generators::Target>& targets) {
  std::map<std::string, std::string> sources{
      {"registry", in_registry(targets_table(targets) + activations_table(kernels))}};
  add_kernel_tables<detail::Op>(sources, "Op", kernels, targets);
  add_kernel_tables<detail::Helper>(sources, "Helper", kernels, targets);
  return sources;
}

}  // namespace lull::emit
