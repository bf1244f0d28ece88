#include "tune.h"

#include <cmath>

#include "emit/progress.h"
#include "search.h"
#include "winners.h"

namespace lull::autotune {
namespace {

/// Less would go to compiling the call and racing, and leave nothing for the search.
constexpr double kShortestTurn = 5;
constexpr double kSearchShare = 0.8;  // of a turn; the rest is for the race

/// A subject, with all that is known of its schedules.
struct Study {
  Study(Subject tuned, Trial common)
      : subject(std::move(tuned)), header(std::move(common)), search(subject.space) {}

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

  /// Returns diminish, so the time that a subject deserves grows only with the root of its own.
  [[nodiscard]] double weight() const {
    return std::sqrt(subject.seconds) * static_cast<double>(subject.space.knobs.size());
  }

  Subject subject;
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
        testbed_(options.venue, emit::TunedSchedules::with_folder(options.directory)) {}

  void run() {
    append_to_log(options_.log, {});  // a bad path should fail before the long part
    check_winners_file(options_.directory, testbed_.identify().model);
    for (Subject& subject :
         find_subjects(testbed_, options_.workloads, options_.kernels, options_.part)) {
      const Trial header = testbed_.header(*subject.kernel, subject.calls);
      studies_.emplace_back(std::move(subject), header);
    }
    resume();

    testbed_.link().deadline = end_;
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
      const auto study = std::ranges::find_if(studies_, [&](const Study& candidate) {
        const Trial& own = candidate.header;
        return std::tie(own.machine, own.target, own.threads, own.kernel) ==
               std::tie(trial.machine, trial.target, trial.threads, trial.kernel);
      });
      if (study == studies_.end()) continue;
      const bool is_fresh = trial.fingerprint == study->header.fingerprint;
      if (is_fresh) study->record(trial);
      ++(is_fresh ? resumed : stale);
    }
    if (resumed + stale > 0) {
      fmt::print("{}: going on from {} trials, and leaving {} that ran on other sources or calls\n",
                 options_.log.string(), resumed, stale);
    }
    // A kill may have come between logging and saving. A winner that is there may be newer.
    for (const Study& study : studies_) save(study, /*replaces=*/false);
  }

  /// Gives time to the study that has had the least for its weight, but no second turn before all
  /// have had one. Returns false if all are done.
  bool take_turn() {
    std::vector<Study*> open;
    double weight = 0, seconds = end_.left();
    for (Study& study : studies_) {
      if (study.is_done()) continue;
      open.push_back(&study);
      weight += study.weight();
      seconds += study.spent;
    }
    if (open.empty()) return false;
    const auto due = [&](const Study* study) {
      return seconds * study->weight() / weight - study->spent;
    };
    Study& study = *std::ranges::max(
        open, {}, [&](const Study* one) { return std::pair(one->spent == 0, due(one)); });
    const auto waiting = std::ranges::count_if(
        open, [&](const Study* other) { return other != &study && other->spent == 0; });
    const double spare = end_.left() - kShortestTurn * static_cast<double>(waiting);
    const double turn = end_.within(std::max(std::min(due(&study), spare), kShortestTurn));

    const harness::Stopwatch watch;
    const double before = study.spent;
    Experiment experiment = testbed_.experiment(*study.subject.kernel, study.subject.calls);
    search(study, experiment, harness::Deadline(kSearchShare * turn - watch.seconds()));
    if (!study.is_raced) race(study, experiment, std::min((1 - kSearchShare) * turn, end_.left()));
    study.spent = before + watch.seconds();
    return true;
  }

  void search(Study& study, Experiment experiment, const harness::Deadline& end) {
    experiment.header.stage = Trial::kSearch;
    experiment.rounds = 7;
    experiment.seconds = 0.025 * static_cast<double>(study.subject.calls.size());
    study.search.start_from(testbed_.incumbent(*study.subject.kernel));
    for (double pace = 0; end.left() > pace / 2 && !study.search.is_exhausted();) {
      const harness::Stopwatch batch;
      const std::vector<Candidate> candidates =
          testbed_.compile(*study.subject.kernel, study.search.propose(harness::core_count()));
      experiment.header.elapsed = batch.seconds() / static_cast<double>(candidates.size());
      for (const Candidate& candidate : candidates) {
        if (&candidate != candidates.data() && end.has_passed()) break;
        progress_.show(1 - end_.left() / options_.seconds, study.subject.name);
        set_cutoffs(experiment, study);
        experiment.field = {candidate};
        record(study, judge(testbed_.link(), experiment));
      }
      pace = batch.seconds();
    }
  }

  /// A candidate well behind the best on the small calls is spared the large ones.
  static void set_cutoffs(Experiment& experiment, const Study& study) {
    constexpr double kHopeless = 1.25;
    experiment.promising = study.best ? std::min(study.best->ratios().cost(), 1.0) : 1;
    std::size_t calls = 0;
    for (Course& course : std::span(experiment.courses).first(experiment.courses.size() - 1)) {
      if (!course.is_timed || !study.best) continue;
      // Counted calls matter by their time, which the small ones have little of.
      if (course.timing.count == 0) course.cutoff = kHopeless * study.best->ratios(++calls).cost();
    }
  }

  /// Times the finalists afresh, since the best of many trials was partly lucky.
  void race(Study& study, Experiment experiment, double seconds) {
    const std::size_t finalists = seconds > 5 ? 8 : 3;
    std::vector<Knobs> field{study.winner ? study.winner->schedule
                                          : testbed_.incumbent(*study.subject.kernel)};
    std::vector<Knobs> others = study.search.leaders(finalists);
    others.push_back(experiment.preset.schedule);
    std::ranges::copy_if(others, std::back_inserter(field),
                         [&](const Knobs& knobs) { return std::ranges::count(field, knobs) == 0; });

    experiment.header.stage = Trial::kRace;
    experiment.field = testbed_.compile(*study.subject.kernel, field);
    experiment.rounds = 151;
    experiment.seconds = 0.6 * seconds;
    record(study, judge(testbed_.link(), experiment));
    study.is_raced = true;
    save(study);
  }

  void record(Study& study, const std::vector<Trial>& trials) {
    append_to_log(options_.log, trials);
    for (const Trial& trial : trials) {
      study.record(trial);
      if (trial.is_right()) continue;
      progress_.clear();
      fmt::print(stderr, "lull: skipping {} for {}: {}\n", generators::to_string(trial.schedule),
                 trial.kernel, trial.outcome);
    }
  }

  void save(const Study& study, bool replaces = true) const {
    if (study.winner && options_.part.count == 1)
      save_winner(options_.directory, *study.winner, replaces);
  }

  void summarize() {
    progress_.clear();
    int unfinished = 0;
    for (const Study& study : studies_) {
      unfinished += static_cast<int>(!study.winner);
      if (study.winner)
        fmt::print("{}: {}, after {} trials\n", study.subject.name, describe_gain(*study.winner),
                   study.trials);
    }
    if (unfinished > 0)
      fmt::print("The budget did not reach {} of {} schedules. Run this again to go on.\n",
                 unfinished, studies_.size());
    if (options_.part.count == 1)
      fmt::print("The winners are in {}. ", options_.directory.string());
    fmt::print("The log is {}.\n", options_.log.string());
  }

  const TuneOptions& options_;
  const harness::Deadline end_;
  Testbed testbed_;
  std::vector<Study> studies_;
  emit::Progress progress_{"tuning"};
};

}  // namespace

void tune(const TuneOptions& options) { Tuner(options).run(); }

}  // namespace lull::autotune
