#include "tune.h"

#include <cmath>
#include <fstream>

#include "emit/progress.h"
#include "plan.h"
#include "search.h"

namespace lull::autotune {
namespace {

using harness::Stopwatch;

/// More calls take longer to time, and more knobs longer to search.
double weight_of(const Subject& subject) {
  return static_cast<double>(subject.space.knobs.size() + 2) * std::sqrt(subject.calls.size());
}

emit::Path created(const emit::Path& directory) {
  create_directories(directory);
  return directory;
}

class Tuner {
 public:
  explicit Tuner(const TuneOptions& options)
      : options_(options),
        testbed_(options.target, emit::TunedSchedules(created(options.directory)), options.threads),
        machine_(testbed_.machine()) {
    if (!options.log.empty()) log_.open(options.log, std::ios::app);
    if (!log_) throw std::runtime_error("cannot write " + options.log.string());
  }

  void run() {
    const std::map<std::string, Subject> subjects =
        find_subjects(testbed_, options_.workloads, options_.kernels);
    double weight_left = 0;
    for (const auto& [name, subject] : subjects) weight_left += weight_of(subject);
    for (const auto& [name, subject] : subjects) {
      const double share = (options_.seconds - watch_.seconds()) * weight_of(subject) / weight_left;
      weight_left -= weight_of(subject);
      const std::string outcome = share > 0 ? tune(name, subject, share) : "no time left";
      progress_.clear();
      fmt::print("{}: {}\n", name, outcome);
    }
    fmt::print("{} schedules improved; all are saved in {}\n", winners_,
               options_.directory.string());
  }

 private:
  std::string tune(const std::string& name, const Subject& subject, double seconds) {
    constexpr double kSearchShare = 0.8;  // the rest is for the race
    const CatalogEntry& kernel = *subject.kernel;
    const Knobs incumbent = testbed_.incumbent(kernel);
    Search search(subject.space, incumbent);
    int trials = 0;
    for (const Stopwatch spent; spent.seconds() < kSearchShare * seconds;) {
      std::vector<Knobs> batch;
      for (std::optional<Knobs> next;
           std::ssize(batch) < harness::core_count() && (next = search.propose());)
        batch.push_back(*next);
      if (batch.empty()) break;
      testbed_.compile(kernel, batch);
      for (const Knobs& candidate : batch) {
        progress_.show(watch_.seconds() / options_.seconds, name);
        if (const auto cost = trial(subject, incumbent, candidate)) search.record(candidate, *cost);
        ++trials;
      }
    }

    const auto winner = race(subject, incumbent, search.finalists(3), (1 - kSearchShare) * seconds);
    // An incumbent that held its place is saved too, or another machine's winner would displace it.
    if (trials > 0)
      save_winner(options_.directory, machine_, options_.target.name, name,
                  winner ? winner->second : incumbent);
    if (!winner)
      return fmt::format("kept {} after {} trials", generators::to_string(incumbent), trials);
    ++winners_;
    return fmt::format("{:.2f}x with {} after {} trials", 1 / winner->first,
                       generators::to_string(winner->second), trials);
  }

  /// The candidate's cost, or nothing if it is rejected.
  std::optional<double> trial(const Subject& subject, const Knobs& incumbent,
                              const Knobs& candidate) {
    constexpr double kHopeless = 1.25;
    const CatalogEntry& kernel = *subject.kernel;
    try {
      for (const Call& call : awkward_calls(kernel, options_.target))
        testbed_.check(kernel, candidate, call);
      Ratios ratios;
      for (const Call& call : subject.calls) {
        const auto seconds =
            testbed_.time(kernel, {incumbent, candidate}, call, /*rounds=*/7, /*seconds=*/0.03);
        log(kernel, candidate, call, "ok", seconds[1]);
        ratios.add(seconds[1], seconds[0]);
        if (ratios.cost() > kHopeless) break;
      }
      return ratios.cost();
    } catch (const Rejected& rejection) {
      reject(kernel, candidate, rejection);
      return std::nullopt;
    }
  }

  /// Times the finalists afresh, since the best of many trials was partly lucky.
  std::optional<std::pair<double, Knobs>> race(const Subject& subject, const Knobs& incumbent,
                                               std::vector<Knobs> field, double seconds) {
    if (field.empty()) return std::nullopt;
    std::vector<Ratios> ratios(field.size());
    field.push_back(incumbent);
    for (const Call& call : subject.calls) {
      const auto times = testbed_.time(*subject.kernel, field, call, /*rounds=*/41,
                                       0.5 * seconds / static_cast<double>(subject.calls.size()));
      for (std::size_t i = 0; i < ratios.size(); ++i) ratios[i].add(times[i], times.back());
    }
    const auto best = std::ranges::min_element(ratios, {}, &Ratios::cost);
    if (!best->is_a_win()) return std::nullopt;
    const Knobs& winner = field[best - ratios.begin()];
    try {
      for (const Call& call : subject.calls) testbed_.check(*subject.kernel, winner, call);
    } catch (const Rejected& rejection) {
      reject(*subject.kernel, winner, rejection);
      return std::nullopt;
    }
    return std::pair(best->cost(), winner);
  }

  void reject(const CatalogEntry& kernel, const Knobs& candidate, const Rejected& rejection) {
    progress_.clear();
    fmt::print(stderr, "lull: skipping {} for {}: {}\n", generators::to_string(candidate),
               kernel.name, rejection.what());
    log(kernel, candidate, {}, rejection.what(), {});
  }

  void log(const CatalogEntry& kernel, const Knobs& schedule, const Call& call,
           const std::string& outcome, const std::vector<double>& seconds) {
    if (!log_.is_open()) return;
    const nlohmann::json line{{"format", 1},
                              {"machine", machine_},
                              {"target", options_.target.name},
                              {"kernel", kernel.name},
                              {"schedule", schedule},
                              {"shape", call.shape},
                              {"threads", options_.threads},
                              {"outcome", outcome},
                              {"seconds", seconds}};
    log_ << line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << '\n'
         << std::flush;
    if (!log_) throw std::runtime_error("cannot write " + options_.log.string());
  }

  const TuneOptions& options_;
  Testbed testbed_;
  const std::string machine_;
  std::ofstream log_;
  emit::Progress progress_{"tuning"};
  Stopwatch watch_;
  int winners_ = 0;
};

}  // namespace

void tune(const TuneOptions& options) { Tuner(options).run(); }

}  // namespace lull::autotune
