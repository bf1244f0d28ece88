#include "subjects.h"

#include <unordered_set>

#include "work.h"

namespace lull::autotune {
namespace {

using harness::Workload;

/// Every candidate is timed on each of them.
constexpr std::size_t kMostCalls = 8;

double seconds_in(const CatalogEntry& kernel, const Workload& row) {
  constexpr double kHelperShare = 0.15;  // of a norm's time
  const bool is_helper = is_norm(kernel.key.op) && !has_activation(kernel.key.op, kernel.key.pass);
  return std::max(row.count, 1.0) * work_of(kernel.key, row.call).rough_seconds() *
         (is_helper ? kHelperShare : 1);
}

/// Where a shape is among a subject's calls, forward or backward.
using Places = std::map<std::tuple<std::string, std::vector<std::int64_t>, bool>, std::size_t>;

/// Kernels that share a schedule differ in their activation. The subject's own stands for them all.
void add_call(Subject& subject, const CatalogEntry& kernel, Workload row, Places& places) {
  subject.seconds += seconds_in(kernel, row);
  if (subject.kernel->key.id() != kernel.key.id()) {
    const Call& model = subject.calls.front().call;
    row.call.activation = model.activation;
    row.call.dtype = model.dtype;
    row.call.weight_dtype = model.weight_dtype;
    row.call.parameter_gradients = row.call.parameter_gradients && model.parameter_gradients;
  }
  const bool is_backward = row.call.phase == harness::Phase::backward;
  const auto [place, is_new] =
      places.try_emplace({subject.name, row.call.shape, is_backward}, subject.calls.size());
  if (is_new) {
    subject.calls.push_back(row);
  } else {
    subject.calls[place->second].count += row.count;
  }
}

void keep_heaviest_calls(Subject& subject) {
  auto& calls = subject.calls;
  if (std::ranges::any_of(calls, [](const Workload& row) { return row.count > 0; })) {
    for (Workload& row : calls) row.count = std::max(row.count, 1.0);
  }
  std::ranges::stable_sort(calls, std::greater(),
                           [&](const Workload& row) { return seconds_in(*subject.kernel, row); });
  calls.resize(std::min(calls.size(), kMostCalls));
  std::ranges::stable_sort(calls, {}, [&](const Workload& row) {
    return work_of(subject.kernel->key, row.call).rough_seconds();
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

/// Subjects are dealt out to the jobs. Where jobs outnumber them, their spaces are dealt out too.
std::vector<Subject> share_of(std::vector<Subject> subjects, Part part) {
  const std::size_t index = part.index, jobs = part.count, total = subjects.size();
  std::vector<Subject> share;
  for (std::size_t i = index % total; i < total; i += jobs) share.push_back(std::move(subjects[i]));
  if (jobs > total)
    slice(share.front().space, index / total, (jobs - 1 - index % total) / total + 1);
  return share;
}

}  // namespace

std::vector<Subject> find_subjects(Testbed& testbed, const std::vector<Workload>& rows,
                                   const std::vector<CatalogEntry>& kernels, Part part) {
  std::unordered_set<std::string_view> wanted;
  for (const CatalogEntry& kernel : kernels) wanted.insert(kernel.name);

  std::map<std::string, Subject> by_name;
  Places places;
  for (const Workload& row : rows) {
    for (const auto& [used, sizes] : testbed.kernels_used_by(row.call)) {
      const CatalogEntry& kernel = generators::find_kernel(used);
      const generators::Space space =
          generators::schedule_space(kernel.key, testbed.target().halide);
      const bool is_spare = sizes.integers.empty() && !testbed.target().is_gpu();
      if (!wanted.contains(used) || space.knobs.empty() || is_spare) continue;
      const std::string name = generators::schedule_name(kernel.key);
      add_call(by_name.try_emplace(name, Subject{name, &kernel, space}).first->second, kernel, row,
               places);
    }
  }
  if (by_name.empty())
    throw std::runtime_error("the workload uses none of the chosen kernels that have knobs");

  std::vector<Subject> subjects;
  for (auto& [name, subject] : by_name)
    keep_heaviest_calls(subjects.emplace_back(std::move(subject)));
  std::ranges::stable_sort(subjects, std::greater(), &Subject::seconds);
  return share_of(std::move(subjects), part);
}

}  // namespace lull::autotune
