// Checks and times compiled candidates. The tuner and a bundle on another machine both use this.
#pragma once

#include "runner/link.h"
#include "runner/trial.h"

namespace lull::autotune {

/// A call to try candidates on.
struct TestCase {
  harness::Call call;
  std::vector<Loadable> kernels;
  double patience = 0;
  bool is_timed = false;  // the others are only checked
  Timing timing{};        // without times
  double cutoff = 0;      // if above 0, a candidate whose cost so far is higher is dropped
};

struct Candidate {
  Knobs schedule;
  Loadable loadable;
  std::string code;
  std::string fault{};  // why it did not compile
};

struct Experiment {
  Trial header;  // what its trials have in common
  std::uint32_t cpu_features = 0;
  std::vector<TestCase> cases;
  Candidate preset;  // the default schedule
  std::vector<Candidate>
      candidates;  // in a race the incumbent comes first, and the default takes part
  int rounds = 0;
  double seconds = 0;    // for timing, on all cases together
  double promising = 0;  // a lone candidate with a lower cost is timed afresh, and for longer
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TestCase, call, kernels, patience, is_timed, timing, cutoff)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Candidate, schedule, loadable, code, fault)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Experiment, header, cpu_features, cases, preset, candidates,
                                   rounds, seconds, promising)

/// A request on the test case, for the caller to add variants to.
Request request_for(Action action, const Trial& header, const TestCase& test_case);

/// Marks the winner of a race. That is the incumbent, which comes first, unless another beats it by
/// more than the noise. `preset` is the default schedule.
void choose_winner(std::vector<Trial>& trials, const Knobs& preset);

/// A trial for each of the candidates. In a race one is chosen. Throws OutOfTime.
std::vector<Trial> evaluate(Link& link, const Experiment& experiment);

}  // namespace lull::autotune
