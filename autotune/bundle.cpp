#include "bundle.h"

#include <fmt/format.h>

#include "emit/progress.h"
#include "search.h"

namespace lull::autotune {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRun = R"sh(#!/bin/sh
# Prints a tuning log: ./run >tuning.log
cd "$(dirname "$0")" && exec ./lull-runner experiments.jsonl
)sh";

/// Nothing steers the search from afar, so it takes the incumbent's neighbours and some samples.
std::vector<Knobs> field_for(const Subject& subject, const Knobs& incumbent) {
  constexpr int kMost = 24;
  Search search(subject.space);
  search.record(incumbent, 0);
  std::vector<Knobs> field{incumbent};
  if (incumbent != subject.space.defaults()) field.push_back(subject.space.defaults());
  std::ranges::copy(search.propose(kMost), std::back_inserter(field));
  return field;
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
  for (const Course& course : experiment.courses) {
    const bool multiplies =
        course.call.is_product() && course.call.phase == harness::Phase::backward;
    for (const Candidate& candidate : experiment.field) {
      if (course.is_timed || multiplies || candidate.loadable.route.prefers_cublas) continue;
      Request request = request_for(Task::check, experiment.header, course);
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
  Testbed testbed(options.venue, emit::TunedSchedules::with_folder(options.directory));
  const std::vector<Subject> subjects =
      find_subjects(testbed, options.workloads, options.kernels, options.part);
  claim(directory);
  std::string experiments, checks;
  emit::Progress progress("compiling");
  for (const Subject& subject : subjects) {
    Experiment experiment = testbed.experiment(*subject.kernel, subject.calls);
    experiment.header.stage = Trial::kRace;
    experiment.field =
        testbed.compile(*subject.kernel, field_for(subject, testbed.incumbent(*subject.kernel)));
    experiment.rounds = 41;
    experiment.seconds = options.seconds / static_cast<double>(subjects.size());

    move_into(directory, experiment.preset.loadable);
    for (Candidate& candidate : experiment.field) move_into(directory, candidate.loadable);
    for (Course& course : experiment.courses) {
      for (Loadable& kernel : course.kernels) move_into(directory, kernel);
    }
    experiments += nlohmann::json(experiment).dump() + '\n';
    checks += small_checks(experiment);
    progress.show(
        static_cast<double>(&subject - subjects.data() + 1) / static_cast<double>(subjects.size()),
        subject.name);
  }

  emit::replace_file(directory / "experiments.jsonl", experiments);
  emit::replace_file(directory / "checks.jsonl", checks);
  emit::replace_file(directory / "lull-runner", emit::read_file(testbed.runner()));
  for (const char* program : {"run", "lull-runner"})
    fs::permissions(directory / program,
                    fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec,
                    fs::perm_options::add);
  progress.clear();
  fmt::print(
      "{} holds races for {} schedules. Copy it over, and there: ./run >tuning.log\nThen here: "
      "lull tune --from tuning.log\n",
      directory.string(), subjects.size());
}

}  // namespace lull::autotune
