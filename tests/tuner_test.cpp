// The tuner's parts. Nothing here depends on a measured time.
#include <gmock/gmock.h>

#include <csignal>

#include "ratios.h"
#include "scratch_folder.h"
#include "search.h"
#include "subjects.h"

namespace lull::test {
namespace {

using generators::Knobs;
using testing::HasSubstr;
using testing::ThrowsMessage;

const char* const kKernel = "product.forward.identity.f32.packed.general";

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

TEST(Ratios, OnlyAGainAboveTheNoiseWins) {
  const auto wins = [](const std::vector<std::vector<double>>& calls) {
    autotune::Ratios ratios;
    for (const auto& times : calls) ratios.add(times, std::vector(times.size(), 1.0));
    return ratios.is_a_win();
  };
  EXPECT_TRUE(wins({{0.9, 0.91, 0.89, 0.9, 3}}));
  EXPECT_FALSE(wins({{0.7, 1.2, 0.95, 1.1, 0.8}}));
  EXPECT_FALSE(wins({{0.999, 0.999, 0.999}}));
  EXPECT_FALSE(wins({{0.6, 0.6}, {1.5, 1.5}})) << "one shape may not pay for another";
}

TEST(Process, ReportsCrashesAndDeadlines) {
  EXPECT_THAT([] { harness::Process([] { std::raise(SIGKILL); }, false).ask("", 60); },
              ThrowsMessage<harness::ProcessError>(HasSubstr("crashed")));
  EXPECT_THAT([] { harness::Process([] { pause(); }, false).ask("", 0.05); },
              ThrowsMessage<harness::ProcessError>(HasSubstr("ran out of time")));
  EXPECT_EQ(harness::run_command({"cat"}), "");
  EXPECT_EQ(harness::run_command({"echo", "$HOME; `id`"}), "$HOME; `id`");
}

class TunedFiles : public ScratchFolder {
 protected:
  [[nodiscard]] emit::Schedule find() const {
    return emit::TunedSchedules(folder).find(generators::find_kernel(kKernel).key,
                                             generators::find_target("avx2"));
  }

  void store(const std::string& file, const std::string& machine, const Knobs& knobs) {
    emit::TunedFile{machine, {{"avx2", {{kKernel, knobs}}}}}.write(folder / file);
  }
};

TEST_F(TunedFiles, ThisMachineComesBeforeOthersOfItsTarget) {
  store("a.json", "another", {{"rows", 3}, {"panels", 1}});
  EXPECT_EQ(find().knobs.at("rows"), 3);
  store("b.json", emit::machine_name(), {{"rows", 2}, {"panels", 1}});
  EXPECT_EQ(find().knobs.at("rows"), 2);
  EXPECT_EQ(find().origin, emit::machine_name());
}

TEST_F(TunedFiles, AScheduleThatBreaksAConstraintIsPassedOver) {
  store("a.json", "another", {{"rows", 12}, {"panels", 8}});
  testing::internal::CaptureStderr();
  EXPECT_NE(find().origin, "another");
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("registers"));
}

TEST_F(TunedFiles, DamagedAndNewerFilesAreNamed) {
  write("a.json", R"({"format": 1, "machine": "cut sho)");
  EXPECT_THAT([&] { return find(); }, ThrowsMessage<std::runtime_error>(
                                          HasSubstr("a.json: not a file of tuned schedules")));
  write("a.json", R"({"format": 2})");
  EXPECT_THAT([&] { return find(); },
              ThrowsMessage<std::runtime_error>(HasSubstr("it has format 2")));
  const std::string deep = std::string(400'000, '[') + std::string(400'000, ']');
  for (const std::string& value :
       {std::string("2.9"), std::string("4294967298"), std::string("true"), deep}) {
    write("a.json",
          R"({"format": 1, "machine": "m", "targets": {"avx2": {"k": {"rows": )" + value + "}}}}");
    EXPECT_THAT([&] { return find(); }, ThrowsMessage<std::runtime_error>(
                                            HasSubstr("a.json: rows: expected a whole number")));
  }
  write("a.json", R"({"format": 1, "machine": "m", "targets": {}, "code": )" + deep + "}");
  EXPECT_THAT([&] { return find(); },
              ThrowsMessage<std::runtime_error>(HasSubstr("a.json: not a file")));
}

TEST_F(TunedFiles, TheShippedOnesNameRealSchedules) {
  for (const auto& file : std::filesystem::directory_iterator(emit::data_path("tuned"))) {
    for (const auto& [target, schedules] : emit::TunedFile::read(file).targets) {
      for (auto [name, knobs] : schedules) {
        const auto kernel = std::ranges::find(generators::catalog(), name, [](const auto& entry) {
          return generators::schedule_name(entry.key);
        });
        ASSERT_NE(kernel, generators::catalog().end()) << name;
        const generators::Space space = space_of(*kernel, generators::find_target(target));
        knobs.merge(space.defaults());
        EXPECT_EQ(space.objection(knobs), std::nullopt) << name;
      }
    }
  }
}

}  // namespace
}  // namespace lull::test
