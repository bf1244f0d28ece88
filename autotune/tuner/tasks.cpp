#include "tuner/tasks.h"

#include <unordered_set>

#include "tuner/work.h"

namespace lull::autotune {
namespace {

using harness::Workload;

/// Every candidate is timed on each of them.
constexpr std::size_t kMostCalls = 8;

double seconds_in(const CatalogEntry& kernel, const Workload& row) {
  return std::max(row.count, 1.0) * rough_seconds_in(kernel, row.call);
}

/// Where a shape is among a task's calls, forward or backward.
using Places = std::map<std::tuple<std::string, std::vector<std::int64_t>, bool>, std::size_t>;

/// Kernels that share a schedule differ in their activation. The task's own stands for them all.
void add_call(Task& task, const CatalogEntry& kernel, Workload row, Places& places) {
  task.seconds += seconds_in(kernel, row);
  if (task.kernel->key.id() != kernel.key.id()) {
    const Call& model = task.calls.front().call;
    row.call.activation = model.activation;
    row.call.dtype = model.dtype;
    row.call.weight_dtype = model.weight_dtype;
    row.call.parameter_gradients = row.call.parameter_gradients && model.parameter_gradients;
  }
  const bool is_backward = row.call.phase == harness::Phase::backward;
  const auto [place, is_new] =
      places.try_emplace({task.name, row.call.shape, is_backward}, task.calls.size());
  if (is_new) {
    task.calls.push_back(row);
  } else {
    task.calls[place->second].count += row.count;
  }
}

void keep_heaviest_calls(Task& task) {
  auto& calls = task.calls;
  if (std::ranges::any_of(calls, [](const Workload& row) { return row.count > 0; })) {
    for (Workload& row : calls) row.count = std::max(row.count, 1.0);
  }
  std::ranges::stable_sort(calls, std::greater(),
                           [&](const Workload& row) { return seconds_in(*task.kernel, row); });
  calls.resize(std::min(calls.size(), kMostCalls));
  std::ranges::stable_sort(calls, {}, [&](const Workload& row) {
    return work_of(*task.kernel, row.call).rough_seconds();
  });
}

void slice(generators::Space& space, std::size_t index, std::size_t count) {
  space.constraint = [=,
                      whole = space.constraint](const Knobs& knobs) -> std::optional<std::string> {
    if (ActivationView::Name(generators::to_string(knobs)).hash / 256 % count != index)
      return "another job's";
    return whole ? whole(knobs) : std::nullopt;
  };
}

/// Tasks are dealt out to the jobs. Where jobs outnumber them, their spaces are dealt out too.
std::vector<Task> share_of(std::vector<Task> tasks, Part part) {
  const std::size_t index = part.index, jobs = part.count, total = tasks.size();
  std::vector<Task> share;
  for (std::size_t i = index % total; i < total; i += jobs) share.push_back(std::move(tasks[i]));
  if (jobs > total)
    slice(share.front().space, index / total, (jobs - 1 - index % total) / total + 1);
  return share;
}

}  // namespace

std::vector<Task> find_tasks(Builder& builder, const std::vector<Workload>& rows,
                             const std::vector<CatalogEntry>& kernels, Part part) {
  std::unordered_set<std::string_view> wanted;
  for (const CatalogEntry& kernel : kernels) wanted.insert(kernel.name);

  std::map<std::string, Task> by_name;
  Places places;
  for (const Workload& row : rows) {
    for (const auto& [used, arguments] : builder.kernels_used_by(row.call)) {
      const CatalogEntry& kernel = generators::find_kernel(used);
      const generators::Space space = kernel.space(builder.target());
      const bool is_spare = arguments.empty() && !builder.target().is_gpu();
      if (!wanted.contains(used) || space.knobs.empty() || is_spare) continue;
      const std::string name = kernel.schedule_name();
      add_call(by_name.try_emplace(name, Task{name, &kernel, space}).first->second, kernel, row,
               places);
    }
  }
  if (by_name.empty())
    throw std::runtime_error("the workload uses none of the chosen kernels that have knobs");

  std::vector<Task> tasks;
  for (auto& [name, task] : by_name) keep_heaviest_calls(tasks.emplace_back(std::move(task)));
  std::ranges::stable_sort(tasks, std::greater(), &Task::seconds);
  return share_of(std::move(tasks), part);
}

}  // namespace lull::autotune
