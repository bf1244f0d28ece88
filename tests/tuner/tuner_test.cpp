// The tuner's parts. Nothing here depends on a measured time.
#include <gmock/gmock.h>

#include <csignal>

#include "abi/sweep.h"
#include "cli/selection.h"
#include "support/scratch_folder.h"
#include "tuner/search.h"
#include "tuner/tasks.h"

namespace lull::test {
namespace {

using generators::Knobs;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Schedules, EveryDefaultKeepsItsConstraints) {
  for (const generators::Target& target : generators::known_targets()) {
    for (const generators::CatalogEntry& kernel : generators::catalog()) {
      if (!kernel.exists_on(target)) continue;
      const generators::Space space = kernel.space(target);
      EXPECT_EQ(space.objection(space.defaults()), std::nullopt)
          << kernel.name << " on " << target.name;
    }
  }
}

TEST(Schedules, RandomOnesAreRightAndChangeNoBit) {
  const generators::Target host = generators::find_target("host");
  autotune::Builder builder({.target = host, .threads = 2}, emit::TunedSchedules());
  builder.identify();
  std::mt19937_64 random(1);
  int checked = 0;
  for (const generators::CatalogEntry& kernel :
       autotune::select_kernels({"linear.hesitation.bf16", "gate.swish.f32", "layer_norm.swish.f16",
                                 "group_norm.random_sleep.f32", "softmax.snake.f32",
                                 "rms_norm.phased_hesitation_then_random_sleep.f32",
                                 "gated_linear.snake_then_sigmoid.f32.columns"})) {
    // The streaming class differs only in its defaults, and its calls are large.
    if (!kernel.exists_on(host) || kernel.key.shape_class == detail::SweepClass::streaming)
      continue;
    const generators::Space space = kernel.space(host);
    if (space.knobs.empty()) continue;
    Knobs knobs;
    do {
      for (const auto& knob : space.knobs)
        knobs[knob.name] = knob.values[random() % knob.values.size()];
    } while (space.objection(knobs));
    autotune::Experiment experiment = builder.experiment(kernel, {});
    experiment.candidates = builder.compile(kernel, std::vector{knobs});
    checked += static_cast<int>(experiment.cases.size());
    EXPECT_EQ(autotune::evaluate(builder.link(), experiment).at(0).outcome, "ok")
        << kernel.name << " with " << generators::to_string(knobs);
  }
  EXPECT_GT(checked, 90);
}

TEST(Schedules, PlanKnobsCompileNothingAndStillReachTheRuntime) {
  const generators::Target host = generators::find_target("host");
  const generators::CatalogEntry& kernel =
      generators::find_kernel("product.forward.identity.f32.packed.general");
  std::vector<Knobs> schedules(3, kernel.space(host).defaults());
  schedules[1]["by_columns"] = 1;
  schedules[1]["l2_divisor"] *= 2;
  schedules[2]["rows"] = 2;
  const auto candidates =
      autotune::Builder({host}, emit::TunedSchedules()).compile(kernel, schedules);
  EXPECT_EQ(candidates[1].loadable.file, candidates[0].loadable.file);
  EXPECT_NE(candidates[2].loadable.file, candidates[0].loadable.file);
  EXPECT_EQ(detail::PlanKnobs::among(candidates[1].loadable.knobs).by_columns, 1);
}

TEST(Schedules, ThePlannersReadEveryPlanKnob) {
  std::set<std::string, std::less<>> unread;
  for (const generators::Target& target : generators::known_targets()) {
    for (const generators::CatalogEntry& kernel : generators::catalog()) {
      if (!kernel.is_default || !kernel.exists_on(target)) continue;
      for (const generators::Knob& knob : kernel.space(target).knobs) {
        if (knob.is_for_plan) unread.insert(knob.name);
      }
    }
  }
  EXPECT_GE(unread.size(), 5);
  detail::PlanKnobs knobs;
  for_each_field(knobs,
                 [&](std::string_view name, int /*value*/) { unread.erase(std::string(name)); });
  EXPECT_THAT(unread, testing::IsEmpty());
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

class Tasks : public ScratchFolder {
 protected:
  std::vector<autotune::Task> find(const std::string& rows, autotune::Part part = {}) {
    const emit::Path file = write("w.csv", "op,shape,activation,pass,count\n" + rows);
    return autotune::find_tasks(builder_, harness::read_workloads(file), generators::catalog(),
                                part);
  }

 private:
  autotune::Builder builder_{{generators::find_target("avx2")}, emit::TunedSchedules()};
};

TEST_F(Tasks, ComeInTheOrderOfTheWorkloadsTime) {
  const auto first = [&](const std::string& count) {
    return find("linear,64x512x512,swish,forward,1\nactivate,64x512,swish,forward," + count)
        .at(0)
        .name;
  };
  EXPECT_THAT(first("1"), HasSubstr("product"));
  EXPECT_THAT(first("1E+04"), HasSubstr("activate"));
}

TEST_F(Tasks, JobsCoverEverySchedulesSpaceOnce) {
  const auto candidates = [&](int jobs) {
    std::multiset<std::pair<std::string, Knobs>> all;
    for (int job = 0; job < jobs; ++job) {
      for (const auto& task :
           find("activate,64x512,hesitation,,\ngate,8x8,swish,forward,", {job, jobs})) {
        for (const Knobs& knobs : autotune::Search(task.space).propose(INT_MAX))
          all.emplace(task.name, knobs);
      }
    }
    return all;
  };
  EXPECT_GT(candidates(1).size(), 300);
  for (const int jobs : {2, 3, 8}) EXPECT_EQ(candidates(jobs), candidates(1)) << jobs;
}

/// For each call, the rounds of one schedule in units of the default's time.
using Times = std::vector<std::vector<double>>;

/// The winner's place among the candidates. The incumbent is first, and the default is added last.
std::ptrdiff_t winner_of(std::vector<Times> candidates, const char* incumbents_outcome = "ok") {
  candidates.emplace_back(candidates[0].size(), std::vector(candidates[0][0].size(), 1.0));
  std::vector<autotune::Trial> trials;
  for (const Times& times : candidates) {
    autotune::Trial trial{.schedule = {{"place", static_cast<int>(trials.size())}},
                          .outcome = trials.empty() ? incumbents_outcome : "ok"};
    for (const auto& rounds : times)
      trial.timings.push_back({.seconds = rounds, .default_seconds = candidates.back()[0]});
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

TEST_F(Tasks, TrialsOfAnotherRunnerAreNotTakenUp) {
  const auto fingerprint = [](const emit::Path& runner) {
    const autotune::Builder builder({.target = generators::find_target("avx2"), .runner = runner},
                                    emit::TunedSchedules());
    return builder.header(generators::catalog().front(), {}).fingerprint;
  };
  const std::string before = fingerprint(write("runner", "blocks of 256"));
  EXPECT_EQ(fingerprint(write("moved", "blocks of 256")), before);
  EXPECT_NE(fingerprint(write("runner", "blocks of 512")), before);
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
