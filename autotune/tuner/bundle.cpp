#include "tuner/bundle.h"

#include <fmt/format.h>

#include "emit/progress.h"
#include "tuner/search.h"

namespace lull::autotune {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRun = R"sh(#!/bin/sh
# Prints a tuning log: ./run >tuning.log
cd "$(dirname "$0")" && exec ./lull-runner experiments.jsonl
)sh";

/// Nothing steers the search from afar, so it takes the incumbent's neighbours and some samples.
std::vector<Knobs> candidates_for(const Task& task, const Knobs& incumbent) {
  constexpr int kMost = 24;
  Search search(task.space);
  search.record(incumbent, 0);
  std::vector<Knobs> candidates{incumbent};
  if (incumbent != task.space.defaults()) candidates.push_back(task.space.defaults());
  candidates.append_range(search.propose(kMost));
  return candidates;
}

void move_into(const fs::path& directory, Loadable& loadable) {
  const fs::path file =
      "./kernels" / fs::path(loadable.file).parent_path().filename().concat(".so");
  if (fs::exists(loadable.file))
    emit::replace_file(directory / file, emit::read_file(loadable.file));
  loadable.file = file;
}

/// For a sanitizer to watch. Under racecheck cuBLASLt faults, so calls that may use it stay out.
std::string small_checks(const Experiment& experiment) {
  std::string lines;
  for (const TestCase& test_case : experiment.cases) {
    const bool multiplies =
        test_case.call.is_product() && test_case.call.phase == harness::Phase::backward;
    for (const Candidate& candidate : experiment.candidates) {
      if (test_case.is_timed || multiplies ||
          detail::PlanKnobs::among(candidate.schedule).cublas != 0)
        continue;
      Request request = request_for(Action::check, experiment.header, test_case);
      request.variants = {candidate.loadable};
      request.patience *= 100;
      lines += nlohmann::json(request).dump() + '\n';
    }
  }
  return lines;
}

/// The script marks a folder as a bundle, so it comes first.
void claim(const fs::path& directory) {
  emit::refuse_to_overwrite(directory / "run",
                            [](const std::string& text) { return text == kRun; });
  const bool is_bundle = exists(directory / "run") && !is_empty(directory / "run");
  for (const char* name : {"experiments.jsonl", "checks.jsonl", "lull-runner"})
    emit::refuse_to_overwrite(directory / name, [&](const std::string&) { return is_bundle; });
  emit::replace_file(directory / "run", kRun);
}

}  // namespace

void write_bundle(const TuneOptions& options, const emit::Path& directory) {
  Builder builder(options.setup, emit::TunedSchedules::with_folder(options.directory));
  const std::vector<Task> tasks =
      find_tasks(builder, options.workloads, options.kernels, options.part);
  claim(directory);
  std::string experiments, checks;
  emit::Progress progress("compiling");
  for (const Task& task : tasks) {
    Experiment experiment = builder.experiment(*task.kernel, task.calls);
    experiment.header.stage = Trial::kRace;
    experiment.candidates =
        builder.compile(*task.kernel, candidates_for(task, builder.incumbent(*task.kernel)));
    experiment.rounds = 41;
    experiment.seconds = options.seconds / static_cast<double>(tasks.size());

    move_into(directory, experiment.preset.loadable);
    for (Candidate& candidate : experiment.candidates) move_into(directory, candidate.loadable);
    for (TestCase& test_case : experiment.cases) {
      for (Loadable& kernel : test_case.kernels) move_into(directory, kernel);
    }
    experiments += nlohmann::json(experiment).dump() + '\n';
    checks += small_checks(experiment);
    progress.show(static_cast<double>(&task - tasks.data() + 1) / static_cast<double>(tasks.size()),
                  task.name);
  }

  emit::replace_file(directory / "experiments.jsonl", experiments);
  emit::replace_file(directory / "checks.jsonl", checks);
  emit::replace_file(directory / "lull-runner", emit::read_file(builder.runner()));
  for (const char* program : {"run", "lull-runner"})
    fs::permissions(directory / program,
                    fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec,
                    fs::perm_options::add);
  progress.clear();
  fmt::print(
      "{} holds races for {} schedules. Copy it over, and there: ./run >tuning.log\nThen here: "
      "lull tune --from tuning.log\n",
      directory.string(), tasks.size());
}

}  // namespace lull::autotune
