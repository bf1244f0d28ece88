// What users stored with a release opens, whole, in every later one.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <regex>

#include "emit/tuned.h"
#include "report/page.h"
#include "support/scratch_folder.h"
#include "tuner/winners.h"
#include "workloads/workloads.h"

namespace lull::test {
namespace {

using nlohmann::json;

/// With today's names for the knobs.
std::string renamed(std::string text) {
  for (const auto& [from, to] :
       {std::pair("ahead|along|lead", "prefetch"), {"strip", "columns"}, {"sweep", "terms"}})
    text = std::regex_replace(text, std::regex(fmt::format(R"re("({})":)re", from)),
                              fmt::format(R"("{}":)", to));
  return text;
}

/// Nothing may be passed over, which the readers would say on stderr.
class Released : public ScratchFolder {
 protected:
  void SetUp() override { testing::internal::CaptureStderr(); }
  void TearDown() override { EXPECT_EQ(testing::internal::GetCapturedStderr(), ""); }

  const emit::Path first = emit::Path(LULL_RELEASED) / "5952df5";
};

TEST_F(Released, EveryTunedScheduleReachesItsKernel) {
  std::map<std::string, generators::CatalogEntry> kernels;
  for (const generators::CatalogEntry& entry : generators::catalog())
    kernels.emplace(entry.schedule_name(), entry);

  int reached = 0;
  for (const emit::Path& file : std::filesystem::directory_iterator(first / "tuned")) {
    const json stored = json::parse(renamed(emit::read_file(file)));
    const emit::TunedSchedules schedules(file);
    for (const auto& [target, entries] : stored.at("targets").items()) {
      for (const auto& [name, knobs] : entries.items()) {
        const emit::Schedule found =
            schedules.find(kernels.at(name), generators::find_target(target));
        EXPECT_TRUE(found.is_preferred) << name;
        EXPECT_THAT(found.knobs, testing::IsSupersetOf(knobs.get<generators::Knobs>())) << name;
        ++reached;
      }
    }
    emit::TunedFile::read(file).write(folder / "again.json");
    EXPECT_EQ(json::parse(emit::read_file(folder / "again.json")), stored);
  }
  EXPECT_EQ(reached, 196);
}

TEST_F(Released, TheLogGivesEveryTrialAReportAndItsWinners) {
  const auto trials = autotune::read_logs({first / "tuning.log"});
  ASSERT_EQ(trials.size(), 22);
  std::string again;
  for (const autotune::Trial& trial : trials) again += trial.line();
  again =
      std::regex_replace(again, std::regex(R"("call":"",|,"share":1\.0)"), "");  // which it lacked
  std::istringstream written(again), stored(renamed(emit::read_file(first / "tuning.log")));
  for (std::string line, old; std::getline(written, line) && std::getline(stored, old);)
    EXPECT_EQ(json::parse(line), json::parse(old));
  EXPECT_THAT(autotune::report_on(trials), testing::HasSubstr("layer_norm.forward.swish.f32"));

  autotune::save_winners_of({first / "tuning.log"}, folder);
  EXPECT_EQ(emit::TunedFile::read(folder / "amd-epyc-25-1.json").targets,
            emit::TunedFile::read(first / "tuned/amd-epyc-25-1.json").targets);
}

TEST_F(Released, TheWorkloadGivesEveryCall) {
  const auto rows = harness::read_workloads(first / "workload.csv");
  ASSERT_EQ(rows.size(), 188);
  EXPECT_EQ(rows.front().name, "tiny");
  EXPECT_EQ(rows.back().call.shape_text(), "64x1000");
  EXPECT_EQ(
      std::ranges::count(rows, "f32/bf16", [](const auto& row) { return row.call.type_text(); }),
      3);
}

}  // namespace
}  // namespace lull::test
