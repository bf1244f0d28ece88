#include "tuner/builder.h"

#include <fmt/format.h>

#include <ranges>

#include "tuner/work.h"

namespace lull::autotune {
namespace {

Setup with_runner(Setup setup) {
  if (setup.runner.empty()) setup.runner = emit::program_path("lull-runner");
  if (setup.compiler.empty()) setup.compiler = setup.target.default_compiler();
  return setup;
}

}  // namespace

Builder::Builder(const Setup& setup, emit::TunedSchedules schedules)
    : setup_(with_runner(setup)),
      schedules_(std::move(schedules)),
      link_(setup_.runner, setup_.run_with) {}

const MachineInfo& Builder::identify() {
  if (setup_.run_with.empty() && !target().runs_here()) {
    throw std::runtime_error(
        "this machine cannot run " + target().name +
        ", so it cannot time it; see --run-with, and lull tune --bundle or --estimate");
  }
  return machine_ = link_.identify(target().name, target().cpu_features, setup_.threads);
}

const harness::UsedKernels& Builder::kernels_used_by(const Call& call, bool is_unfused) {
  if (const auto found = plans_.find({call, is_unfused}); found != plans_.end())
    return found->second;
  return plans_[{call, is_unfused}] = autotune::kernels_used_by(call, platform(), is_unfused);
}

std::vector<Candidate> Builder::make(
    const std::vector<std::pair<const CatalogEntry*, emit::Recipe>>& recipes) {
  constexpr double kSecondsEach = 60;
  if (!toolchain_) toolchain_.emplace(setup_.compiler);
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
  for (const auto& [request, library] : std::views::zip(recipes, libraries)) {
    const auto& [kernel, recipe] = request;
    const emit::Path& file = library.path;
    candidates.push_back({recipe.knobs,
                          {kernel->name, file, emit::symbol_name(*kernel, target()),
                           recipe.autoschedule ? incumbent(*kernel) : recipe.knobs},
                          faults.contains(file) ? "" : emit::code_hash(file),
                          faults.contains(file) ? "it did not compile: " + faults.at(file) : ""});
  }
  return candidates;
}

std::vector<Candidate> Builder::compile(const CatalogEntry& kernel,
                                        const std::vector<Knobs>& schedules) {
  std::vector<std::pair<const CatalogEntry*, emit::Recipe>> recipes;
  recipes.reserve(schedules.size());
  for (const Knobs& knobs : schedules) recipes.emplace_back(&kernel, emit::Recipe{knobs});
  return make(recipes);
}

Candidate Builder::compile(const CatalogEntry& kernel, const Call& call,
                           const std::string& autoscheduler) {
  const std::vector<std::byte>& arguments = kernels_used_by(call).at(kernel.name);
  const generators::Sizes sizes =
      arguments.empty() ? generators::Sizes() : sizes_in(kernel, target(), arguments);
  return make({{&kernel, {{}, generators::Autoschedule{autoscheduler, setup_.threads, sizes}}}})
      .front();
}

TestCase Builder::test_case(const CatalogEntry& kernel, const Call& call, bool is_unfused) {
  const Work work = work_of(kernel, call);
  // Making and checking the operands takes far longer than the call, and the machine may be slow.
  TestCase made{call, {}, /*patience=*/15 + 2000 * work.rough_seconds()};
  made.timing = {
      .shape = call.shape_text(), .flops = work.flops, .bytes = work.bytes, .call = call.summary()};
  if (target().is_gpu()) made.call.memory = harness::Memory::cuda;

  std::vector<std::pair<const CatalogEntry*, emit::Recipe>> recipes;
  for (const auto& [name, arguments] : kernels_used_by(call, is_unfused)) {
    const CatalogEntry& needed = generators::find_kernel(name);
    recipes.emplace_back(&needed, emit::Recipe{incumbent(needed)});
  }
  for (const Candidate& needed : make(recipes)) {
    if (!needed.fault.empty()) throw std::runtime_error(needed.fault);
    made.kernels.push_back(needed.loadable);
  }
  return made;
}

Trial Builder::header(const CatalogEntry& kernel,
                      const std::vector<harness::Workload>& calls) const {
  // A whole call may be timed: its other kernels too, and the drivers, which are in the runner.
  if (runner_fingerprint_.empty())
    runner_fingerprint_ = emit::fingerprint(emit::read_file(setup_.runner));
  std::string text = emit::source_fingerprint() + runner_fingerprint_;
  for (const harness::Workload& row : calls)
    text += fmt::format("{} {}\n", row.call.describe(), row.count);
  return {.machine = machine_.model,
          .target = target().name,
          .threads = setup_.threads,
          .limits = machine_.limits,
          .kernel = kernel.name,
          .fingerprint = emit::fingerprint(text)};
}

Experiment Builder::experiment(const CatalogEntry& kernel,
                               const std::vector<harness::Workload>& calls) {
  const Knobs preset = kernel.space(target()).defaults();
  Experiment experiment{header(kernel, calls),
                        target().cpu_features,
                        {},
                        compile(kernel, std::vector{preset}).front(),
                        {}};
  if (!experiment.preset.fault.empty()) throw std::runtime_error(experiment.preset.fault);

  std::mt19937_64 random(1);
  for (int i = 0; i < 2; ++i)
    experiment.cases.push_back(
        test_case(kernel, harness::random_call_for(kernel.key, platform(), random).value()));
  for (const harness::Workload& row : calls) {
    TestCase& timed = experiment.cases.emplace_back(test_case(kernel, row.call));
    timed.is_timed = true;
    timed.timing.count = row.count;
  }
  return experiment;
}

}  // namespace lull::autotune
