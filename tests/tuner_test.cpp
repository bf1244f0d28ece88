// The tuner's parts. Nothing here depends on a measured time.
#include <gmock/gmock.h>

#include <csignal>

#include "emit/source_hashes.h"
#include "scratch_folder.h"
#include "search.h"
#include "subjects.h"

namespace lull::test {
namespace {

using generators::Knobs;
using testing::HasSubstr;
using testing::ThrowsMessage;

generators::Space space_of(const generators::CatalogEntry& kernel,
                           const generators::Target& target) {
  return generators::schedule_space(kernel.key, target.halide);
}

TEST(Schedules, EveryDefaultKeepsItsConstraints) {
  for (const generators::Target& target : generators::known_targets()) {
    for (const generators::CatalogEntry& kernel : generators::catalog()) {
      if (!kernel.exists_on(target)) continue;
      const generators::Space space = space_of(kernel, target);
      EXPECT_EQ(space.objection(space.defaults()), std::nullopt)
          << kernel.name << " on " << target.name;
    }
  }
}

TEST(Schedules, RandomOnesAreRightAndChangeNoBit) {
  const generators::Target host = generators::find_target("host");
  autotune::Testbed testbed({.target = host, .threads = 2}, emit::TunedSchedules());
  testbed.identify();
  std::mt19937_64 random(1);
  int checked = 0;
  for (const generators::CatalogEntry& kernel : generators::select_kernels(
           {"linear.hesitation.bf16", "gate.swish.f32", "layer_norm.swish.f16",
            "group_norm.random_sleep.f32", "softmax.snake.f32",
            "rms_norm.phased_hesitation_then_random_sleep.f32",
            "gated_linear.snake_then_sigmoid.f32.columns"})) {
    // The streaming class differs only in its defaults, and its calls are large.
    if (!kernel.exists_on(host) || kernel.key.shape_class == detail::ShapeClass::streaming)
      continue;
    const generators::Space space = space_of(kernel, host);
    if (space.knobs.empty()) continue;
    Knobs knobs;
    do {
      for (const auto& knob : space.knobs)
        knobs[knob.name] = knob.values[random() % knob.values.size()];
    } while (space.objection(knobs));
    autotune::Experiment experiment = testbed.experiment(kernel, {});
    experiment.field = testbed.compile(kernel, std::vector{knobs});
    checked += static_cast<int>(experiment.courses.size());
    EXPECT_EQ(autotune::judge(testbed.link(), experiment).at(0).outcome, "ok")
        << kernel.name << " with " << generators::to_string(knobs);
  }
  EXPECT_GT(checked, 90);
}

TEST(Search, ProposesEachAllowedScheduleOnceAndClimbs) {
  const std::vector<int> values{0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
  const generators::Space space{
      {{"a", values, 1}, {"b", values, 1}, {"c", values, 1}}, [](const Knobs& knobs) {
        return knobs.at("a") == 9 ? std::optional<std::string>("too large") : std::nullopt;
      }};
  const Knobs best{{"a", 7}, {"b", 5}, {"c", 8}};
  autotune::Search search(space);
  std::set<Knobs> proposed;
  while (!search.is_exhausted()) {
    for (const Knobs& knobs : search.propose(2)) {
      EXPECT_TRUE(proposed.insert(knobs).second);
      double cost = 0.1;
      for (const auto& [name, value] : knobs) cost += 0.9 * std::abs(value - best.at(name)) / 17;
      search.record(knobs, cost);
    }
    if (proposed.size() == 200) {
      EXPECT_EQ(search.best(), best);
    }
  }
  EXPECT_EQ(proposed.size(), 899);
}

class Subjects : public ScratchFolder {
 protected:
  std::vector<autotune::Subject> find(const std::string& rows, autotune::Part part = {}) {
    const emit::Path file = write("w.csv", "op,shape,activation,pass,count\n" + rows);
    return autotune::find_subjects(testbed_, harness::read_workloads(file), generators::catalog(),
                                   part);
  }

 private:
  autotune::Testbed testbed_{{generators::find_target("avx2")}, emit::TunedSchedules()};
};

TEST_F(Subjects, ComeInTheOrderOfTheWorkloadsTime) {
  const auto first = [&](const std::string& count) {
    return find("linear,64x512x512,swish,forward,1\nactivate,64x512,swish,forward," + count)
        .at(0)
        .name;
  };
  EXPECT_THAT(first("1"), HasSubstr("product"));
  EXPECT_THAT(first("1E+04"), HasSubstr("activate"));
}

TEST_F(Subjects, JobsCoverEverySchedulesSpaceOnce) {
  const auto candidates = [&](int jobs) {
    std::multiset<std::pair<std::string, Knobs>> all;
    for (int job = 0; job < jobs; ++job) {
      for (const auto& subject :
           find("activate,64x512,hesitation,,\ngate,8x8,swish,forward,", {job, jobs})) {
        for (const Knobs& knobs : autotune::Search(subject.space).propose(INT_MAX))
          all.emplace(subject.name, knobs);
      }
    }
    return all;
  };
  EXPECT_GT(candidates(1).size(), 300);
  for (const int jobs : {2, 3, 8}) EXPECT_EQ(candidates(jobs), candidates(1)) << jobs;
}

/// For each call, the rounds of one schedule in units of the default's time.
using Times = std::vector<std::vector<double>>;

/// The winner's place in the field. The incumbent is first, and the default is added last.
std::ptrdiff_t winner_of(std::vector<Times> field, const char* incumbents_outcome = "ok") {
  field.emplace_back(field[0].size(), std::vector(field[0][0].size(), 1.0));
  std::vector<autotune::Trial> trials;
  for (const Times& times : field) {
    autotune::Trial trial{.schedule = {{"place", static_cast<int>(trials.size())}},
                          .outcome = trials.empty() ? incumbents_outcome : "ok"};
    for (const auto& rounds : times)
      trial.timings.push_back({.seconds = rounds, .default_seconds = field.back()[0]});
    trials.push_back(trial);
  }
  autotune::choose_winner(trials, trials.back().schedule);
  EXPECT_EQ(std::ranges::count(trials, true, &autotune::Trial::chosen), 1);
  return std::ranges::find(trials, true, &autotune::Trial::chosen) - trials.begin();
}

TEST(Race, OnlyAGainAboveTheNoiseWins) {
  const Times even{{1, 1, 1, 1, 1}};
  EXPECT_EQ(winner_of({even, {{0.9, 0.91, 0.89, 0.9, 3}}}), 1);
  EXPECT_EQ(winner_of({even, {{0.7, 1.2, 0.95, 1.1, 0.8}}}), 0);
  EXPECT_EQ(winner_of({even, {{0.999, 0.999, 0.999, 0.999, 0.999}}}), 0);
}

TEST(Race, OneShapeMayNotPayForAnother) {
  const Times incumbent{{0.5}, {0.5}}, lopsided{{0.3}, {0.75}};
  EXPECT_EQ(winner_of({incumbent, lopsided}), 0);
  EXPECT_EQ(winner_of({incumbent, lopsided, {{0.48}, {0.48}}}), 2);
}

TEST(Race, TheDefaultTakesThePlaceOfAnIncumbentThatFellBehindOrFailed) {
  EXPECT_EQ(winner_of({{{1.2}}, {{0.999}}}), 2);
  EXPECT_EQ(winner_of({{{1.2}}, {{0.9}}}), 1);
  EXPECT_EQ(winner_of({{{0.5}}, {{0.999}}}, "crashed"), 2);
}

TEST_F(Subjects, TrialsOfAnotherRunnerAreNotTakenUp) {
  const auto fingerprint = [](const emit::Path& runner) {
    const autotune::Testbed testbed({.target = generators::find_target("avx2"), .runner = runner},
                                    emit::TunedSchedules());
    return testbed.header(generators::catalog().front(), {}).fingerprint;
  };
  const std::string before = fingerprint(write("runner", "blocks of 256"));
  EXPECT_EQ(fingerprint(write("moved", "blocks of 256")), before);
  EXPECT_NE(fingerprint(write("runner", "blocks of 512")), before);
}

TEST(Cache, AKernelDependsOnTheRuntimesHeadersThatTheGeneratorsInclude) {
  std::vector<std::string_view> files;
  for (const auto& [file, hash] : emit::kSourceHashes) {
    if (is_made_from(generators::catalog().front().key, generators::find_target("avx2"), file))
      files.push_back(file);
  }
  EXPECT_THAT(files, testing::IsSupersetOf({"Halide", "activations.h", "dtype.h", "registry.h",
                                            "kernel_arguments.h", "catalog.h", "lower.h"}));
  EXPECT_THAT(files, testing::Not(testing::Contains("context_state.h")));
}

TEST(Process, ReportsCrashesAndDeadlines) {
  EXPECT_THAT([] { harness::Process([] { std::raise(SIGKILL); }, false).ask("", 60); },
              ThrowsMessage<harness::ProcessError>(HasSubstr("crashed")));
  EXPECT_THAT([] { harness::Process([] { pause(); }, false).ask("", 0.05); },
              ThrowsMessage<harness::ProcessError>(HasSubstr("ran out of time")));
  EXPECT_EQ(harness::run_command({"cat"}), "");
  EXPECT_EQ(harness::run_command({"echo", "$HOME; `id`"}), "$HOME; `id`");
}

}  // namespace
}  // namespace lull::test
