#include "tuner/estimate.h"

#include <fmt/format.h>

#include <regex>

#include "abi/product.h"
#include "emit/progress.h"
#include "tuner/assembly.h"
#include "tuner/search.h"
#include "tuner/winners.h"

namespace lull::autotune {
namespace {

/// A model is too rough to tell smaller differences.
constexpr double kLeastGain = 1.03;

/// The default, and every schedule that differs from it only in its hot loop.
std::vector<Knobs> hot_loop_variants(const Task& task) {
  generators::Space space = task.space;
  const bool is_sweep = space.defaults().contains("vectors");
  const auto shape_class = harness::parse<detail::ProductClass>(task.kernel->key.shape_class.text);
  // In a class of few rows, a taller tile would be mostly padding.
  const bool moves_rows = !is_sweep && !(shape_class && is_thin(*shape_class));
  for (generators::Knob& knob : space.knobs) {
    const bool moves = knob.name == "vectors" || knob.name == "panels" || knob.name == "outputs" ||
                       (knob.name == "rows" && moves_rows);
    if (!moves) knob.values = {knob.preset};
  }
  std::vector<Knobs> candidates = Search(space).propose(INT_MAX);
  std::ranges::sort(candidates);
  candidates.insert(candidates.begin(), space.defaults());
  return candidates;
}

/// The cycles of one turn of a loop.
double simulate(const std::string& instructions, const generators::Target& target,
                const std::string& cpu) {
  create_directories(emit::cache_directory());
  const emit::Path file = emit::temporary_beside(emit::cache_directory() / "loop.s");
  emit::replace_file(file, instructions);
  const std::string report = harness::run_command(
      {"llvm-mca", target.name == "neon" ? "-mtriple=aarch64" : "-mtriple=x86_64", "-mcpu=" + cpu,
       "-iterations=200", "-all-views=false", "-summary-view", file});
  remove(file);
  std::smatch cycles;
  if (!std::regex_search(report, cycles, std::regex(R"(Total Cycles: +(\d+))")))
    throw std::runtime_error(report);
  return std::stod(cycles[1]) / 200;
}

/// Cycles for each multiply-add, of which every schedule of a kernel does equally many.
double cycles_of(const CatalogEntry& kernel, const generators::Target& target, const Knobs& knobs,
                 const std::string& cpu) {
  const Loop loop = hot_loop(loops_in(listing_of(kernel, target, knobs), target.name));
  if (loop.wide_fmas == 0) throw std::runtime_error("it has no loop of multiply-adds");
  return simulate(loop.instructions, target, cpu) / loop.wide_fmas;
}

std::vector<Trial> rank(Builder& builder, const Task& task, const std::vector<Knobs>& candidates,
                        const std::string& cpu) {
  Trial header = builder.header(*task.kernel, task.calls);
  header.machine = harness::file_name_for(cpu) + "-estimated";
  header.stage = Trial::kEstimate;
  header.outcome = Trial::kOk;

  const CatalogEntry& kernel = *task.kernel;
  std::vector<Trial> trials;
  std::vector<std::function<void()>> jobs;
  for (const Knobs& knobs : candidates) {
    trials.emplace_back(header).schedule = knobs;
    jobs.emplace_back(
        [&, knobs] { fmt::print("{}", cycles_of(kernel, builder.target(), knobs, cpu)); });
  }
  harness::run_jobs(
      jobs, /*seconds_each=*/120, {}, [&](std::size_t job, const harness::Ending& ending) {
        if (ending.has_failed) trials[job].outcome = ending.output;
        if (!ending.has_failed)
          trials[job].timings = {{.shape = "hot loop", .seconds = {std::stod(ending.output)}}};
      });
  if (!trials[0].is_right()) {
    trials.resize(1);
    return trials;
  }

  for (Trial& trial : trials) {
    if (trial.is_right()) trial.timings[0].default_seconds = trials[0].timings[0].seconds;
  }
  const auto cost = [](const Trial& trial) {
    return trial.is_right() ? trial.ratios().mean() : INFINITY;
  };
  // Of those close to the best, the first has the smallest knobs, which waste least on tails.
  const double bar = kLeastGain * cost(std::ranges::min(trials, {}, cost));
  Trial& winner =
      *std::ranges::find_if(trials, [&](const Trial& trial) { return cost(trial) <= bar; });
  winner.chosen = true;
  winner.code = builder.compile(*task.kernel, std::vector{winner.schedule}).front().code;
  return trials;
}

}  // namespace

void estimate(const TuneOptions& options, const std::string& cpu) {
  const generators::Target& target = options.setup.target;
  (void)loops_in("", target.name);
  if (is_regular_file(options.log)) read_logs({options.log});  // add to nothing but a log
  check_winners_file(options.directory, harness::file_name_for(cpu) + "-estimated");
  simulate("nop\n", target, cpu);  // a missing tool or model should show at once

  Builder builder(options.setup, emit::TunedSchedules());
  const std::vector<Task> tasks =
      find_tasks(builder, options.workloads, options.kernels, options.part);
  const harness::Deadline end(options.seconds);
  emit::Progress progress("estimating");
  for (const Task& task : tasks) {
    const std::vector<Knobs> candidates = hot_loop_variants(task);
    if (candidates.size() == 1) continue;
    progress.show(1 - end.left() / options.seconds, task.name);
    if (end.has_passed()) {
      progress.clear();
      fmt::print("{}: no time left\n", task.name);
      continue;
    }
    const std::vector<Trial> trials = rank(builder, task, candidates, cpu);
    const auto winner = std::ranges::find(trials, true, &Trial::chosen);
    progress.clear();
    fmt::print("{}: {}\n", task.name,
               winner == trials.end() ? trials[0].outcome : describe_gain(*winner));
    if (winner == trials.end()) continue;
    append_to_log(options.log, trials);
    save_winner(options.directory, *winner);
  }
}

}  // namespace lull::autotune
