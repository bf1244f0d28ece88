#include "compare.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ratios.h"
#include "testbed.h"
#include "workloads.h"

namespace lull::autotune {
namespace {

Knobs resolve(const std::string& schedule, const CompareOptions& options) {
  const auto& key = options.kernel.key;
  const generators::Space space = generators::schedule_space(key, options.target.halide);
  if (schedule == "default") return space.defaults();
  if (schedule == "tuned") return emit::TunedSchedules().find(key, options.target).knobs;
  if (schedule.find('=') == std::string::npos)
    return emit::TunedSchedules(schedule).find(key, options.target).knobs;

  Knobs knobs = generators::parse_knobs(schedule);
  knobs.merge(resolve("tuned", options));
  if (const auto objection = space.objection(knobs))
    throw std::invalid_argument(fmt::format("{}: {}", schedule, *objection));
  return knobs;
}

}  // namespace

void compare(const CompareOptions& options) {
  const CatalogEntry& kernel = options.kernel;
  std::vector<Knobs> field;
  field.reserve(options.schedules.size());
  for (const std::string& schedule : options.schedules) field.push_back(resolve(schedule, options));
  Testbed testbed(options.target, emit::TunedSchedules(), options.threads);
  fmt::print("{} on {}\n", options.target.name, testbed.machine());
  testbed.compile(kernel, field);

  for (const std::string& shape : options.shapes) {
    Call call = harness::call_for(kernel.key, {});
    call.shape = harness::parse_shape(shape, call.is_product());
    if (has_images(call.op))
      harness::lay_out_images(call, call.layout, std::to_string(options.groups));
    const std::vector<std::string>& used = testbed.kernels_used_by(call);
    if (std::ranges::count(used, kernel.name) == 0) {
      throw std::invalid_argument(fmt::format("a call on {} does not use that kernel, but {}",
                                              shape, fmt::join(used, ", ")));
    }
    for (const Knobs& knobs : field) testbed.check(kernel, knobs, call);
    const auto seconds = testbed.time(kernel, field, call, /*rounds=*/31, /*seconds=*/2);

    fmt::print("{} on {}\n", kernel.name, call.shape_text());
    for (std::size_t i = 0; i < field.size(); ++i) {
      Ratios ratios;
      ratios.add(seconds[i], seconds[0]);
      const bool is_noise = std::abs(std::log(ratios.mean())) < ratios.noise();
      const std::string verdict =
          i == 0 ? ""
                 : fmt::format("{:.2f}x ± {:.0f}%{}", 1 / ratios.mean(), 100 * ratios.noise(),
                               is_noise ? ", noise" : "");
      const bool is_named = options.schedules[i].find('=') == std::string::npos;
      fmt::print("{:>12.2f} µs  {:<20}{}{}\n", 1e6 * harness::median(seconds[i]), verdict,
                 is_named ? options.schedules[i] + ": " : "", generators::to_string(field[i]));
    }
  }
}

}  // namespace lull::autotune
