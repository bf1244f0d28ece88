#include "tuner/tune.h"

#include <cmath>

#include "emit/progress.h"
#include "tuner/search.h"
#include "tuner/winners.h"

namespace lull::autotune {
namespace {

/// Less would go to compiling the call and racing, and leave nothing for the search.
constexpr double kShortestTurn = 5;
constexpr double kSearchShare = 0.8;  // of a turn; the rest is for the race

/// A task, with all that is known of its schedules.
struct TaskState {
  TaskState(Task tuned, Trial common)
      : task(std::move(tuned)), header(std::move(common)), search(task.space) {}

  void record(const Trial& trial) {
    spent += trial.elapsed;
    is_raced = trial.stage == Trial::kRace && (is_raced || trial.chosen);
    if (trial.chosen) winner = trial;
    if (trial.stage == Trial::kSearch) ++trials;
    const bool is_timed = trial.outcome == Trial::kOk;
    search.record(trial.schedule, is_timed ? trial.ratios().cost() : INFINITY);
    if (is_timed && trial.schedule == search.best()) best = trial;
  }

  [[nodiscard]] bool is_done() const { return is_raced && search.is_exhausted(); }

  /// Returns diminish, so the time that a task deserves grows only with the root of its own.
  [[nodiscard]] double weight() const {
    return std::sqrt(task.seconds) * static_cast<double>(task.space.knobs.size());
  }

  Task task;
  Trial header;
  Search search;
  std::optional<Trial> best{}, winner{};
  double spent = 0;
  int trials = 0;
  bool is_raced = false;  // since the last trial of the search
};

class Tuner {
 public:
  explicit Tuner(const TuneOptions& options)
      : options_(options),
        end_(options.seconds),
        builder_(options.setup, emit::TunedSchedules::with_folder(options.directory)) {}

  void run() {
    append_to_log(options_.log, {});  // a bad path should fail before the long part
    check_winners_file(options_.directory, builder_.identify().model);
    for (Task& task : find_tasks(builder_, options_.workloads, options_.kernels, options_.part)) {
      const Trial header = builder_.header(*task.kernel, task.calls);
      states_.emplace_back(std::move(task), header);
    }
    resume();

    builder_.link().deadline = end_;
    try {
      for (bool is_first = true; is_first || end_.left() > kShortestTurn / 2; is_first = false) {
        if (!take_turn()) break;
      }
    } catch (const OutOfTime&) {
      progress_.clear();  // all but the trial under way is in the log
    }
    summarize();
  }

 private:
  void resume() {
    if (!is_regular_file(options_.log)) return;
    int resumed = 0, stale = 0;
    for (const Trial& trial : read_logs({options_.log})) {
      const auto state = std::ranges::find_if(states_, [&](const TaskState& candidate) {
        const Trial& own = candidate.header;
        return std::tie(own.machine, own.target, own.threads, own.kernel) ==
               std::tie(trial.machine, trial.target, trial.threads, trial.kernel);
      });
      if (state == states_.end()) continue;
      const bool is_fresh = trial.fingerprint == state->header.fingerprint;
      if (is_fresh) state->record(trial);
      ++(is_fresh ? resumed : stale);
    }
    if (resumed + stale > 0) {
      fmt::print("{}: going on from {} trials, and leaving {} that ran on other sources or calls\n",
                 options_.log.string(), resumed, stale);
    }
    // A kill may have come between logging and saving. A winner that is there may be newer.
    for (const TaskState& state : states_) save(state, /*replaces=*/false);
  }

  /// Gives time to the state that has had the least for its weight, but no second turn before all
  /// have had one. Returns false if all are done.
  bool take_turn() {
    std::vector<TaskState*> open;
    double weight = 0, seconds = end_.left();
    for (TaskState& state : states_) {
      if (state.is_done()) continue;
      open.push_back(&state);
      weight += state.weight();
      seconds += state.spent;
    }
    if (open.empty()) return false;
    const auto due = [&](const TaskState* state) {
      return seconds * state->weight() / weight - state->spent;
    };
    TaskState& state = *std::ranges::max(
        open, {}, [&](const TaskState* one) { return std::pair(one->spent == 0, due(one)); });
    const auto waiting = std::ranges::count_if(
        open, [&](const TaskState* other) { return other != &state && other->spent == 0; });
    const double spare = end_.left() - kShortestTurn * static_cast<double>(waiting);
    const double turn = end_.within(std::max(std::min(due(&state), spare), kShortestTurn));

    const harness::Stopwatch watch;
    const double before = state.spent;
    Experiment experiment = builder_.experiment(*state.task.kernel, state.task.calls);
    search(state, experiment, harness::Deadline(kSearchShare * turn - watch.seconds()));
    if (!state.is_raced) race(state, experiment, std::min((1 - kSearchShare) * turn, end_.left()));
    state.spent = before + watch.seconds();
    return true;
  }

  void search(TaskState& state, Experiment experiment, const harness::Deadline& end) {
    experiment.header.stage = Trial::kSearch;
    experiment.rounds = 7;
    experiment.seconds = 0.025 * static_cast<double>(state.task.calls.size());
    state.search.start_from(builder_.incumbent(*state.task.kernel));
    for (double pace = 0; end.left() > pace / 2 && !state.search.is_exhausted();) {
      const harness::Stopwatch batch;
      const std::vector<Candidate> candidates =
          builder_.compile(*state.task.kernel, state.search.propose(harness::core_count()));
      experiment.header.elapsed = batch.seconds() / static_cast<double>(candidates.size());
      for (const Candidate& candidate : candidates) {
        if (&candidate != candidates.data() && end.has_passed()) break;
        progress_.show(1 - end_.left() / options_.seconds, state.task.name);
        set_cutoffs(experiment, state);
        experiment.candidates = {candidate};
        record(state, evaluate(builder_.link(), experiment));
      }
      pace = batch.seconds();
    }
  }

  /// A candidate well behind the best on the small calls is spared the large ones.
  static void set_cutoffs(Experiment& experiment, const TaskState& state) {
    constexpr double kHopeless = 1.25;
    experiment.promising = state.best ? std::min(state.best->ratios().cost(), 1.0) : 1;
    std::size_t calls = 0;
    for (TestCase& test_case : std::span(experiment.cases).first(experiment.cases.size() - 1)) {
      if (!test_case.is_timed || !state.best) continue;
      // Counted calls matter by their time, which the small ones have little of.
      if (test_case.timing.count == 0)
        test_case.cutoff = kHopeless * state.best->ratios(++calls).cost();
    }
  }

  /// Times the finalists afresh, since the best of many trials was partly lucky.
  void race(TaskState& state, Experiment experiment, double seconds) {
    const std::size_t finalists = seconds > 5 ? 8 : 3;
    std::vector<Knobs> candidates{state.winner ? state.winner->schedule
                                               : builder_.incumbent(*state.task.kernel)};
    std::vector<Knobs> others = state.search.leaders(finalists);
    others.push_back(experiment.preset.schedule);
    std::ranges::copy_if(others, std::back_inserter(candidates), [&](const Knobs& knobs) {
      return !std::ranges::contains(candidates, knobs);
    });

    experiment.header.stage = Trial::kRace;
    experiment.candidates = builder_.compile(*state.task.kernel, candidates);
    experiment.rounds = 151;
    experiment.seconds = 0.6 * seconds;
    record(state, evaluate(builder_.link(), experiment));
    state.is_raced = true;
    save(state);
  }

  void record(TaskState& state, const std::vector<Trial>& trials) {
    append_to_log(options_.log, trials);
    for (const Trial& trial : trials) {
      state.record(trial);
      if (trial.is_right()) continue;
      progress_.clear();
      fmt::print(stderr, "lull: skipping {} for {}: {}\n", generators::to_string(trial.schedule),
                 trial.kernel, trial.outcome);
    }
  }

  void save(const TaskState& state, bool replaces = true) const {
    if (state.winner && options_.part.count == 1)
      save_winner(options_.directory, *state.winner, replaces);
  }

  void summarize() {
    progress_.clear();
    int unfinished = 0;
    for (const TaskState& state : states_) {
      unfinished += static_cast<int>(!state.winner);
      if (state.winner)
        fmt::print("{}: {}, after {} trials\n", state.task.name, describe_gain(*state.winner),
                   state.trials);
    }
    if (unfinished > 0)
      fmt::print("The budget did not reach {} of {} schedules. Run this again to go on.\n",
                 unfinished, states_.size());
    if (options_.part.count == 1)
      fmt::print("The winners are in {}. ", options_.directory.string());
    fmt::print("The log is {}.\n", options_.log.string());
  }

  const TuneOptions& options_;
  const harness::Deadline end_;
  Builder builder_;
  std::vector<TaskState> states_;
  emit::Progress progress_{"tuning"};
};

}  // namespace

void tune(const TuneOptions& options) { Tuner(options).run(); }

}  // namespace lull::autotune
