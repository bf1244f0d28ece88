#include "runner/evaluator.h"

namespace lull::autotune {
namespace {

bool beats(const Trial& challenger, const Trial& holder) {
  Ratios gain;
  for (std::size_t i = 0; i < challenger.timings.size(); ++i) {
    const Timing& timing = challenger.timings[i];
    gain.add(timing.seconds, holder.timings[i].seconds, timing.weight());
  }
  return gain.is_a_win();
}

class Evaluator {
 public:
  Evaluator(Link& link, const Experiment& experiment) : link_(link), experiment_(experiment) {
    for (const Candidate& candidate : experiment.candidates) {
      Trial& trial = trials_.emplace_back(experiment.header);
      trial.schedule = candidate.schedule;
      trial.code = candidate.code;
      trial.outcome = candidate.fault.empty() ? Trial::kOk : candidate.fault;
    }
  }

  std::vector<Trial> run() {
    const harness::Stopwatch watch;
    for (const TestCase& test_case : experiment_.cases) {
      check(test_case);
      if (test_case.is_timed) time(test_case, 1);
    }
    confirm();
    for (Trial& trial : trials_)
      trial.elapsed += watch.seconds() / static_cast<double>(trials_.size());
    if (experiment_.header.stage == Trial::kRace)
      choose_winner(trials_, experiment_.preset.schedule);
    return trials_;
  }

 private:
  [[nodiscard]] std::vector<std::size_t> running() const {
    std::vector<std::size_t> indices;
    for (std::size_t i = 0; i < trials_.size(); ++i) {
      if (trials_[i].outcome == Trial::kOk) indices.push_back(i);
    }
    return indices;
  }

  /// One at a time, so that a crash has one suspect.
  void check(const TestCase& test_case) {
    for (const std::size_t i : running()) {
      Request request = request_for(Action::check, experiment_.header, test_case);
      request.variants = {experiment_.preset.loadable, experiment_.candidates[i].loadable};
      try {
        link_.ask(request);
      } catch (const Rejected& rejection) {
        trials_[i].outcome = rejection.what();
      }
    }
  }

  /// Among many short trials the best is the luckiest, and would lead the search astray.
  void confirm() {
    constexpr int kEffort = 5;
    Trial& trial = trials_.front();
    if (trials_.size() > 1 || trial.outcome != Trial::kOk ||
        trial.ratios().cost() >= experiment_.promising)
      return;
    trial.timings.clear();
    for (const TestCase& test_case : experiment_.cases) {
      if (test_case.is_timed) time(test_case, kEffort);
    }
  }

  void time(const TestCase& test_case, int effort) {
    const std::vector<std::size_t> candidates = running();
    if (candidates.empty()) return;
    Request request = request_for(Action::time, experiment_.header, test_case);
    request.rounds = effort * experiment_.rounds;
    request.seconds =
        effort * experiment_.seconds /
        static_cast<double>(std::ranges::count(experiment_.cases, true, &TestCase::is_timed));
    request.patience = request.patience * static_cast<double>(candidates.size()) + request.seconds;
    request.wants_share = experiment_.header.stage == Trial::kRace;
    request.variants = {experiment_.preset.loadable};
    const auto is_default = [&](std::size_t i) {
      return trials_[i].schedule == experiment_.preset.schedule;
    };
    for (const std::size_t i : candidates) {
      if (!is_default(i)) request.variants.push_back(experiment_.candidates[i].loadable);
    }
    try {
      const Answer answer = link_.ask(request);
      const auto& seconds = answer.seconds;
      for (std::size_t variant = 0; const std::size_t i : candidates) {
        Timing& timing = trials_[i].timings.emplace_back(test_case.timing);
        timing.share = answer.share;
        timing.default_seconds = seconds.at(0);
        timing.seconds = seconds.at(is_default(i) ? 0 : ++variant);
        if (test_case.cutoff > 0 && trials_[i].ratios().cost() > test_case.cutoff)
          trials_[i].outcome = Trial::kDropped;
      }
    } catch (const Rejected& rejection) {
      for (const std::size_t i : candidates) trials_[i].outcome = rejection.what();
    }
  }

  Link& link_;
  const Experiment& experiment_;
  std::vector<Trial> trials_;
};

}  // namespace

void choose_winner(std::vector<Trial>& trials, const Knobs& preset) {
  std::vector<Trial*> finishers;
  for (Trial& trial : trials) {
    if (trial.outcome == Trial::kOk) finishers.push_back(&trial);
  }
  if (finishers.empty()) return;
  const auto cost = [](const Trial* trial) { return trial->ratios().cost(); };

  // An incumbent that has failed, or fallen behind the default, leaves its place to the default.
  Trial* holder = finishers.front();
  const auto fallback = std::ranges::find(finishers, preset, &Trial::schedule);
  if (fallback != finishers.end() && (holder != trials.data() || cost(holder) > 1))
    holder = *fallback;

  std::erase_if(finishers, [&](const Trial* trial) { return !beats(*trial, *holder); });
  (finishers.empty() ? holder : std::ranges::min(finishers, {}, cost))->chosen = true;
}

Request request_for(Action action, const Trial& header, const TestCase& test_case) {
  return {.action = action,
          .target = header.target,
          .call = test_case.call,
          .threads = header.threads,
          .kernels = test_case.kernels,
          .patience = test_case.patience};
}

std::vector<Trial> evaluate(Link& link, const Experiment& experiment) {
  return Evaluator(link, experiment).run();
}

}  // namespace lull::autotune
