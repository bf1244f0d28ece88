// Candidates that misbehave.
#include <gmock/gmock.h>

#include "support/scratch_folder.h"
#include "tuner/builder.h"

namespace lull::test {
namespace {

using autotune::Candidate;
using autotune::Trial;
using testing::HasSubstr;

class Evaluator : public ScratchFolder {
 protected:
  Evaluator() {
    experiment.header.stage = Trial::kRace;
    experiment.rounds = 3;
  }

  /// A kernel with this body in C++.
  Candidate impostor(const std::string& body) {
    const std::string name = std::to_string(experiment.candidates.size() + ++impostors_);
    Candidate candidate = experiment.preset;
    candidate.schedule = {{"impostor", impostors_}};
    candidate.loadable.file = folder / (name + ".so");
    const emit::Path source =
        write(name + ".cpp", "#include <unistd.h>\nextern \"C\" int " + candidate.loadable.symbol +
                                 "() {" + body + "}");
    harness::run_command(
        {host.default_compiler(), "-shared", "-fPIC", source, "-o", candidate.loadable.file});
    return candidate;
  }

  const generators::Target host = generators::find_target("host");
  autotune::Builder builder{{host}, emit::TunedSchedules()};
  const generators::CatalogEntry& kernel =
      generators::find_kernel("activate.forward.swish.f32.rows.general");
  autotune::Experiment experiment = builder.experiment(kernel, {{"", {.shape = {1000}}}});

 private:
  int impostors_ = 0;
};

TEST_F(Evaluator, RejectsEachAndGoesOn) {
  for (autotune::TestCase& test_case : experiment.cases) test_case.patience = 3;
  experiment.candidates = {impostor("__builtin_trap();"),
                           impostor("for (;;) pause();"),
                           impostor("return 0;"),
                           impostor("return write(1, \"noise\\n\", 6) * 0;"),
                           builder.compile(kernel, std::vector<autotune::Knobs>{{}}).front(),
                           experiment.preset};
  const std::vector<Trial> trials = evaluate(builder.link(), experiment);
  EXPECT_THAT(trials.at(0).outcome, HasSubstr("crashed"));
  EXPECT_THAT(trials.at(1).outcome, HasSubstr("ran out of time"));
  EXPECT_THAT(trials.at(2).outcome, HasSubstr("nan, not"));
  EXPECT_THAT(trials.at(3).outcome, HasSubstr("garbled"));
  EXPECT_THAT(trials.at(4).outcome, HasSubstr("did not compile"));
  for (const Trial& trial : trials) {
    EXPECT_EQ(trial.chosen, &trial == &trials.back());
    EXPECT_EQ(trial.timings.empty(), !trial.chosen);
  }
}

TEST_F(Evaluator, TheBudgetsEndIsNoVerdict) {
  experiment.candidates = {impostor("for (;;) pause();")};
  builder.link().deadline = harness::Deadline(0.2);
  EXPECT_THROW(evaluate(builder.link(), experiment), autotune::OutOfTime);
}

}  // namespace
}  // namespace lull::test
