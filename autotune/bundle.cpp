#include "bundle.h"

#include <fmt/format.h>

#include <fstream>

#include "emit/progress.h"
#include "plan.h"
#include "search.h"

namespace lull::autotune {
namespace {

namespace fs = std::filesystem;

/// Nothing steers the search from afar, so it covers a GPU's small spaces whole, and samples
/// others.
std::vector<Knobs> candidates_for(const Subject& subject, const Knobs& incumbent) {
  constexpr std::size_t kMost = 16;
  std::vector<Knobs> field{incumbent};
  Search search(subject.space, incumbent);
  for (std::optional<Knobs> next; field.size() < kMost && (next = search.propose());)
    field.push_back(*next);
  return field;
}

struct Candidate {
  Ratios ratios;
  int checks = 0, timings = 0;
  bool has_failed = false;
};

}  // namespace

void write_bundle(const TuneOptions& options, const emit::Path& directory) {
  constexpr int kRounds = 9;
  Testbed testbed(options.target, emit::TunedSchedules(), options.threads);
  std::vector<Request> requests;
  emit::Progress progress("compiling");
  const auto subjects = find_subjects(testbed, options.workloads, options.kernels);
  std::size_t done = 0;
  for (const auto& [name, subject] : subjects) {
    const CatalogEntry& kernel = *subject.kernel;
    const std::vector<Knobs> field = candidates_for(subject, testbed.incumbent(kernel));
    testbed.compile(kernel, field);
    for (const Call& call : awkward_calls(kernel, options.target)) {
      for (const Knobs& candidate : field)
        requests.push_back(testbed.check_request(kernel, candidate, call));
    }
    for (const Call& call : subject.calls)
      requests.push_back(testbed.time_request(kernel, field, call, kRounds, /*seconds=*/0.2));
    progress.show(static_cast<double>(++done) / static_cast<double>(subjects.size()), name);
  }

  // Requests on one call go together, so that the runner makes its operands once.
  std::ranges::stable_sort(requests, {}, &Request::call);
  std::string lines;
  for (Request& request : requests) {
    for (auto* loadables : {&request.kernels, &request.variants}) {
      for (Loadable& loadable : *loadables) {
        const fs::path file =
            "./kernels" / fs::path(loadable.file).parent_path().filename().concat(".so");
        if (!exists(directory / file))
          emit::replace_file(directory / file, emit::read_file(loadable.file));
        loadable.file = file;
      }
    }
    lines += nlohmann::json(request).dump() + '\n';
  }
  emit::replace_file(directory / "requests.jsonl", lines);
  fs::copy_file(emit::program_path("lull-runner"), directory / "lull-runner",
                fs::copy_options::overwrite_existing);
  progress.clear();
  fmt::print("{}: {} requests for {} schedules\n", directory.string(), requests.size(),
             subjects.size());
}

void read_answers(const TuneOptions& options, const emit::Path& answers) {
  std::map<std::string, std::map<Knobs, Candidate>> kernels;
  std::map<std::string, Knobs> incumbents;
  std::string machine;
  std::ifstream lines(answers);
  int number = 0;
  for (std::string line; ++number, std::getline(lines, line);) {
    Answer answer;
    try {
      answer = nlohmann::json::parse(line);
    } catch (const nlohmann::json::exception& error) {
      throw std::runtime_error(fmt::format("{}:{}: not an answer of lull-runner: {}",
                                           answers.string(), number, error.what()));
    }
    const Request& request = answer.request;
    if (request.target != options.target.name) {
      throw std::runtime_error(
          fmt::format("{}:{}: it is for --target {}", answers.string(), number, request.target));
    }
    if (!answer.machine.empty()) machine = emit::file_name_for(answer.machine);
    const std::size_t judged = request.task == Task::check ? 1 : request.variants.size();
    for (std::size_t i = 0; i < judged; ++i) {
      const Loadable& variant = request.variants.at(i);
      Candidate& candidate = kernels[variant.name][generators::parse_knobs(variant.schedule)];
      if (!answer.error.empty()) {
        fmt::print(stderr, "lull: skipping {} for {}: {}\n", variant.schedule, variant.name,
                   answer.error);
        candidate.has_failed = true;
      } else if (request.task == Task::check) {
        ++candidate.checks;
      } else {
        ++candidate.timings;
        incumbents[variant.name] = generators::parse_knobs(request.variants[0].schedule);
        candidate.ratios.add(answer.seconds.at(i), answer.seconds.at(0));
      }
    }
  }

  int winners = 0;
  for (auto& [kernel, candidates] : kernels) {
    std::erase_if(candidates, [](const auto& entry) {
      return entry.second.has_failed || entry.second.checks == 0 || entry.second.timings == 0;
    });
    const auto best = std::ranges::min_element(
        candidates, {}, [](const auto& entry) { return entry.second.ratios.cost(); });
    if (best == candidates.end()) continue;
    const bool wins = best->second.ratios.is_a_win();
    const std::string name = generators::schedule_name(generators::find_kernel(kernel).key);
    if (wins || candidates.contains(incumbents.at(kernel))) {
      save_winner(options.directory, machine, options.target.name, name,
                  wins ? best->first : incumbents.at(kernel));
    }
    if (!wins) continue;
    fmt::print("{}: {:.2f}x with {}\n", name, 1 / best->second.ratios.mean(),
               generators::to_string(best->first));
    ++winners;
  }
  fmt::print("{} of {} schedules improved; all are saved in {}\n", winners, kernels.size(),
             options.directory.string());
}

}  // namespace lull::autotune
