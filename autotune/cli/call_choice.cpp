#include "cli/call_choice.h"

#include <fmt/ranges.h>

#include <ranges>

#include "cli/patterns.h"
#include "tuner/work.h"
#include "workloads/sample_calls.h"

namespace lull::autotune {
namespace {

using harness::name_of;

/// Whether the pattern names the call, as "gated_linear.bf16" does, and so none of its kernels.
bool describes(const std::string& pattern, const Call& call) {
  return std::ranges::all_of(parts_of(pattern), [&](const std::string& part) {
    return part == name_of(call.op) || part == call.activation || part == name_of(call.dtype) ||
           part == name_of(call.phase);
  });
}

/// Without shapes, and most usual first.
std::vector<Call> calls_fitting(const CallQuery& query, const Kernels& kernels) {
  const std::string activation = query.activation.empty() ? "swish" : query.activation;
  const auto allows = [](const std::string& given, std::string_view word) {
    return given.empty() || given == word;
  };
  std::vector<Call> calls;
  std::set<Call> seen;
  for (const CatalogEntry* kernel : kernels) {
    for (const Call& call : harness::calls_around(kernel->key, activation)) {
      if (allows(query.activation, call.activation) && allows(query.dtype, name_of(call.dtype)) &&
          allows(query.pass, name_of(call.phase)) && seen.insert(call).second)
        calls.push_back(call);
    }
  }
  std::ranges::stable_sort(calls, {}, [&](const Call& call) {
    const bool would_learn =
        call.phase == harness::Phase::backward && harness::usually_learns(call.activation);
    return std::pair(call.activation != activation, call.parameter_gradients != would_learn);
  });
  return calls;
}

}  // namespace

ChosenCall choose_call(Builder& builder, const CallQuery& query, const std::string& shape,
                       const Knobs& knobs) {
  const generators::Target& target = builder.target();
  Kernels matching = kernels_matching(query.pattern);
  if (!query.activation.empty())  // which may lie outside the default library
    matching.append_range(kernels_matching(query.pattern + '.' + query.activation));
  matching = on_target(std::move(matching), query.pattern, target);

  std::vector<std::string> objections;
  for (Call call : calls_fitting(query, matching)) {
    try {
      call.shape = harness::parse_shape(shape, call.is_product());
      if (has_images(call.op)) harness::lay_out_images(call, call.layout, query.groups);
    } catch (const std::invalid_argument& error) {
      objections.emplace_back(error.what());
      continue;
    }
    const harness::UsedKernels& used = builder.kernels_used_by(call);
    Kernels open;
    for (const auto& [name, arguments] : used) {
      const CatalogEntry* kernel = &generators::find_kernel(name);
      const bool runs = !arguments.empty() || target.is_gpu();
      if (runs && (describes(query.pattern, call) || std::ranges::contains(matching, kernel)))
        open.push_back(kernel);
    }
    if (!open.empty()) {
      return {call, std::ranges::max(open, {}, [&](const CatalogEntry* kernel) {
                const Knobs own = kernel->space(target).defaults();
                return std::tuple(
                    std::ranges::includes(own | std::views::keys, knobs | std::views::keys),
                    !own.empty(), rough_seconds_in(*kernel, call));
              })};
    }
    objections.push_back(fmt::format("a call on {} does not use {}, but {}", shape, query.pattern,
                                     fmt::join(used | std::views::keys, ", ")));
  }
  throw std::invalid_argument(
      objections.empty()
          ? fmt::format("no call with that activation, type and pass uses {}", query.pattern)
          : objections.front());
}

}  // namespace lull::autotune
