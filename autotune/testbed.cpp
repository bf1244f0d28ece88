#include "testbed.h"

namespace lull::autotune {

Testbed::Testbed(generators::Target target, emit::TunedSchedules schedules, int threads)
    : target_(std::move(target)),
      schedules_(std::move(schedules)),
      threads_(threads),
      toolchain_(target_.default_compiler()) {}

Answer Testbed::ask(const Request& request) {
  constexpr double kDeadline = 120;
  if (!runner_) {
    runner_ = std::make_unique<harness::Process>(
        [] { harness::execute({emit::program_path("lull-runner")}); },
        /*with_errors=*/false);
  }
  Answer answer;
  try {
    answer = nlohmann::json::parse(
        runner_->ask(nlohmann::json(request).dump(), request.seconds + kDeadline));
  } catch (const harness::ProcessError& error) {
    answer.error = std::string("the runner ") + error.what();
  }
  if (answer.error.empty()) return answer;
  runner_.reset();  // a wrong kernel may have written anywhere
  throw Rejected(answer.error);
}

std::string Testbed::machine() {
  if (!target_.runs_here()) {
    throw std::runtime_error("this machine cannot run " + target_.name +
                             ", so it cannot time it; see lull tune --bundle");
  }
  return emit::file_name_for(
      ask({.task = Task::identify, .target = target_.name, .call = {}}).machine);
}

const std::vector<std::string>& Testbed::kernels_used_by(const Call& call) {
  if (!plans_.contains(call)) {
    Request request{.task = Task::plan, .target = target_.name, .call = call, .threads = threads_};
    request.call.memory = harness::Memory::untouched;
    std::vector<std::string> names = ask(request).kernels;
    for (std::string& name : names) {
      const auto exists = [&](const CatalogEntry& entry) {
        return entry.name == name && entry.exists_on(target_);
      };
      if (std::ranges::none_of(generators::catalog(), exists))
        name.replace(name.rfind('.'), name.size(), ".general");
      if (std::ranges::none_of(generators::catalog(), exists))
        throw std::runtime_error(target_.name + " has no kernel " + name);
    }
    std::ranges::sort(names);
    names.erase(std::ranges::unique(names).begin(), names.end());
    plans_[call] = names;
  }
  return plans_.at(call);
}

void Testbed::compile(const CatalogEntry& kernel, const std::vector<Knobs>& candidates) {
  std::vector<emit::Cached> libraries;
  libraries.reserve(candidates.size());
  for (const Knobs& knobs : candidates)
    libraries.push_back(toolchain_.loadable_kernel(kernel, target_, knobs));
  failures_.merge(emit::try_to_make(libraries, /*show_progress=*/false));
}

Loadable Testbed::loadable(const CatalogEntry& kernel, const Knobs& knobs) {
  const emit::Path file = toolchain_.loadable_kernel(kernel, target_, knobs).path;
  if (!failures_.contains(file)) compile(kernel, {knobs});
  if (failures_.contains(file)) throw Rejected(failures_.at(file));
  return {
      kernel.name,      generators::to_string(knobs),     file, emit::symbol_name(kernel, target_),
      kernel.signature, generators::prefers_cublas(knobs)};
}

Request Testbed::request(Task task, const CatalogEntry& kernel,
                         const std::vector<Knobs>& candidates, const Call& call) {
  Request request{.task = task, .target = target_.name, .call = call, .threads = threads_};
  if (target_.is_gpu()) request.call.memory = harness::Memory::cuda;
  for (const std::string& name : kernels_used_by(call)) {
    const CatalogEntry& needed = generators::find_kernel(name);
    request.kernels.push_back(loadable(needed, incumbent(needed)));
  }
  for (const Knobs& knobs : candidates) request.variants.push_back(loadable(kernel, knobs));
  return request;
}

Request Testbed::check_request(const CatalogEntry& kernel, const Knobs& candidate,
                               const Call& call) {
  return request(
      Task::check, kernel,
      target_.is_gpu() ? std::vector{candidate} : std::vector{candidate, incumbent(kernel)}, call);
}

Request Testbed::time_request(const CatalogEntry& kernel, const std::vector<Knobs>& candidates,
                              const Call& call, int rounds, double seconds) {
  Request timing = request(Task::time, kernel, candidates, call);
  timing.rounds = rounds;
  timing.seconds = seconds;
  return timing;
}

void Testbed::check(const CatalogEntry& kernel, const Knobs& candidate, const Call& call) {
  ask(check_request(kernel, candidate, call));
}

std::vector<std::vector<double>> Testbed::time(const CatalogEntry& kernel,
                                               const std::vector<Knobs>& candidates,
                                               const Call& call, int rounds, double seconds) {
  return ask(time_request(kernel, candidates, call, rounds, seconds)).seconds;
}

}  // namespace lull::autotune
