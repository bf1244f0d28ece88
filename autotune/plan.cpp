#include "plan.h"

#include <numeric>

#include "workloads.h"

namespace lull::autotune {

std::map<std::string, Subject> find_subjects(Testbed& testbed,
                                             const std::vector<emit::Path>& workloads,
                                             const std::vector<CatalogEntry>& kernels) {
  std::map<std::string, Subject> subjects;
  std::vector<harness::Workload> rows;
  for (const emit::Path& file : workloads)
    std::ranges::move(harness::read_workloads(file), std::back_inserter(rows));
  for (const auto& [row, call] : rows) {
    for (const std::string& name : testbed.kernels_used_by(call)) {
      const auto kernel = std::ranges::find(kernels, name, &CatalogEntry::name);
      if (kernel == kernels.end()) continue;
      const generators::Space space =
          generators::schedule_space(kernel->key, testbed.target().halide);
      if (space.knobs.empty()) continue;
      Subject& subject =
          subjects.try_emplace(generators::schedule_name(kernel->key), Subject{&*kernel, space, {}})
              .first->second;
      const bool is_new = std::ranges::count(subject.calls, call.shape, &Call::shape) == 0;
      if (subject.kernel == &*kernel && is_new) subject.calls.push_back(call);
    }
  }
  if (subjects.empty())
    throw std::runtime_error("the workload uses none of the chosen kernels that have knobs");
  for (auto& [name, subject] : subjects) {
    std::ranges::sort(subject.calls, {}, [](const Call& call) {
      return std::reduce(call.shape.begin(), call.shape.end(), 1.0, std::multiplies());
    });
  }
  return subjects;
}

std::vector<Call> awkward_calls(const CatalogEntry& kernel, const generators::Target& target) {
  std::mt19937_64 random(1);
  return {harness::random_call_for(kernel.key, random, target.is_gpu()),
          harness::random_call_for(kernel.key, random, target.is_gpu())};
}

void save_winner(const emit::Path& directory, const std::string& machine, const std::string& target,
                 const std::string& name, const Knobs& winner) {
  const emit::Path file = directory / (machine + ".json");
  emit::TunedFile tuned = exists(file) ? emit::TunedFile::read(file) : emit::TunedFile{machine};
  tuned.targets[target][name] = winner;
  tuned.write(file);
}

}  // namespace lull::autotune
