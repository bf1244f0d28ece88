#include "testbed.h"

#include <fmt/format.h>

#include "work.h"

namespace lull::autotune {
namespace {

Venue with_runner(Venue venue) {
  if (venue.runner.empty()) venue.runner = emit::program_path("lull-runner");
  if (venue.compiler.empty()) venue.compiler = venue.target.default_compiler();
  return venue;
}

}  // namespace

Testbed::Testbed(const Venue& venue, emit::TunedSchedules schedules)
    : venue_(with_runner(venue)),
      schedules_(std::move(schedules)),
      link_(venue_.runner, venue_.run_with),
      planner_(emit::program_path("lull-runner")),
      runner_fingerprint_(emit::fingerprint(emit::read_file(venue_.runner))) {}

const Machine& Testbed::identify() {
  if (venue_.run_with.empty() && !target().runs_here()) {
    throw std::runtime_error(
        "this machine cannot run " + target().name +
        ", so it cannot time it; see --run-with, and lull tune --bundle or --estimate");
  }
  return machine_ = link_.identify(target().name, target().cpu_features, venue_.threads);
}

const std::map<std::string, Sizes>& Testbed::kernels_used_by(const Call& call, bool is_unfused) {
  constexpr double kPatience = 120;
  if (const auto found = plans_.find({call, is_unfused}); found != plans_.end())
    return found->second;
  std::map<std::string, Sizes> kernels;
  const Request request{.task = Task::plan,
                        .target = target().name,
                        .call = call,
                        .is_unfused = is_unfused,
                        .has_pairs = (target().cpu_features & detail::kAvx512) != 0 &&
                                     (machine_.cpu_features & detail::kZen4) != 0,
                        .patience = kPatience};
  for (const auto& [name, sizes] : planner_.ask(request).kernels) {
    const CatalogEntry* entry = detail::find_or_general(
        harness::parse_key(name).value(), [&](const detail::KernelKey& key) {
          const CatalogEntry* found = generators::find_kernel(key);
          return found != nullptr && found->exists_on(target()) ? found : nullptr;
        });
    if (entry == nullptr) throw std::runtime_error(target().name + " has no kernel " + name);
    kernels[entry->name] = sizes;
  }
  return plans_[{call, is_unfused}] = kernels;
}

std::vector<Candidate> Testbed::make(
    const std::vector<std::pair<const CatalogEntry*, emit::Recipe>>& recipes) {
  constexpr double kSecondsEach = 60;
  if (!toolchain_) toolchain_.emplace(venue_.compiler);
  std::vector<emit::Cached> libraries;
  libraries.reserve(recipes.size());
  for (const auto& [kernel, recipe] : recipes)
    libraries.push_back(toolchain_->loadable_kernel(*kernel, target(), recipe));
  auto faults = emit::try_to_make(libraries, /*show_progress=*/false, kSecondsEach, link_.deadline);
  if (link_.deadline.has_passed()) throw OutOfTime();
  // That would be logged as the candidates' fault, and they would never be tried again.
  constexpr std::uintmax_t kRoom = 16 << 20;
  if (!faults.empty() && space(emit::cache_directory()).available < kRoom)
    throw std::runtime_error("the disk of " + emit::cache_directory().string() + " is full");

  std::vector<Candidate> candidates;
  for (auto library = libraries.begin(); const auto& [kernel, recipe] : recipes) {
    const emit::Path& file = library++->path;
    candidates.push_back({recipe.knobs,
                          {kernel->name, file, emit::symbol_name(*kernel, target()),
                           kernel->signature, generators::route_of(kernel->key, recipe.knobs)},
                          faults.contains(file) ? "" : emit::code_hash(file),
                          faults.contains(file) ? "it did not compile: " + faults.at(file) : ""});
  }
  return candidates;
}

std::vector<Candidate> Testbed::compile(const CatalogEntry& kernel,
                                        const std::vector<Knobs>& schedules) {
  std::vector<std::pair<const CatalogEntry*, emit::Recipe>> recipes;
  recipes.reserve(schedules.size());
  for (const Knobs& knobs : schedules) recipes.emplace_back(&kernel, emit::Recipe{knobs});
  return make(recipes);
}

Candidate Testbed::compile(const CatalogEntry& kernel,
                           const generators::Autoschedule& autoschedule) {
  return make({{&kernel, {{}, autoschedule}}}).front();
}

Course Testbed::course(const CatalogEntry& kernel, const Call& call, bool is_unfused) {
  const Work work = work_of(kernel.key, call);
  // Making and checking the operands takes far longer than the call, and the machine may be slow.
  Course course{call, {}, /*patience=*/15 + 2000 * work.rough_seconds()};
  course.timing = {.shape = call.shape_text(), .flops = work.flops, .bytes = work.bytes};
  if (target().is_gpu()) course.call.memory = harness::Memory::cuda;

  std::vector<std::pair<const CatalogEntry*, emit::Recipe>> recipes;
  for (const auto& [name, sizes] : kernels_used_by(call, is_unfused)) {
    const CatalogEntry& needed = generators::find_kernel(name);
    recipes.emplace_back(&needed, emit::Recipe{incumbent(needed)});
  }
  for (const Candidate& needed : make(recipes)) {
    if (!needed.fault.empty()) throw std::runtime_error(needed.fault);
    course.kernels.push_back(needed.loadable);
  }
  return course;
}

Trial Testbed::header(const CatalogEntry& kernel,
                      const std::vector<harness::Workload>& calls) const {
  // A whole call may be timed: its other kernels too, and the drivers, which are in the runner.
  std::string text = emit::source_fingerprint() + runner_fingerprint_;
  for (const harness::Workload& row : calls)
    text += fmt::format("{} {}\n", row.call.describe(), row.count);
  return {.machine = machine_.model,
          .target = target().name,
          .threads = venue_.threads,
          .limits = machine_.limits,
          .kernel = kernel.name,
          .fingerprint = emit::fingerprint(text)};
}

Experiment Testbed::experiment(const CatalogEntry& kernel,
                               const std::vector<harness::Workload>& calls) {
  const Knobs preset = generators::schedule_space(kernel.key, target().halide).defaults();
  Experiment experiment{header(kernel, calls),
                        target().cpu_features,
                        {},
                        compile(kernel, std::vector{preset}).front(),
                        {}};
  if (!experiment.preset.fault.empty()) throw std::runtime_error(experiment.preset.fault);

  std::mt19937_64 random(1);
  for (int tries = 0; experiment.courses.size() < 2 && tries < 50; ++tries) {
    const Call call = harness::random_call_for(kernel.key, random, target().is_gpu());
    if (kernels_used_by(call).contains(kernel.name))
      experiment.courses.push_back(course(kernel, call));
  }
  for (const harness::Workload& row : calls) {
    Course& timed = experiment.courses.emplace_back(course(kernel, row.call));
    timed.is_timed = true;
    timed.timing.count = row.count;
  }
  return experiment;
}

}  // namespace lull::autotune
