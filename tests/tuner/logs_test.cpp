// Tuning logs, and what is made of them.
#include <gmock/gmock.h>

#include "emit/tuned.h"
#include "report/page.h"
#include "support/scratch_folder.h"
#include "tuner/winners.h"

namespace lull::test {
namespace {

using autotune::Trial;
using testing::HasSubstr;

constexpr const char* kKernel = "activate.forward.swish.f32.rows.general";

Trial won(int vectors, double seconds, const std::string& fingerprint = "new") {
  return {.machine = "cpu",
          .target = "avx2",
          .limits = {1e11, 2e10},
          .kernel = kKernel,
          .fingerprint = fingerprint,
          .stage = Trial::kRace,
          .schedule = {{"vectors", vectors}},
          .outcome = Trial::kOk,
          .chosen = true,
          .timings = {{"64", 0, 1e9, 1e9, {seconds, seconds}, {1, 1}}}};
}

class Logs : public ScratchFolder {
 protected:
  std::vector<Trial> read(const std::string& text) {
    return autotune::read_logs({write("log", text)});
  }
  void refused(const std::string& text, const std::string& message) {
    EXPECT_THAT([&] { read(text); },
                testing::ThrowsMessage<std::runtime_error>(HasSubstr(message)));
  }
};

TEST_F(Logs, ACutAnywhereLosesOnlyThatTrial) {
  const std::string line = won(4, 0.5).line();
  testing::internal::CaptureStderr();
  for (std::size_t kept = 1; kept < line.size() - 1; ++kept) {
    EXPECT_EQ(read(line + line.substr(0, kept)).size(), 1) << kept;
    write("log", line + line.substr(0, kept));
    autotune::append_to_log(folder / "log", {won(8, 0.25)});
    EXPECT_EQ(autotune::read_logs({folder / "log"}).at(1).line(), won(8, 0.25).line()) << kept;
  }
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("log:2: passing over a trial that was cut short"));
}

TEST_F(Logs, ZerosFromACrashLoseNoWholeTrial) {
  const std::string line = won(4, 0.5).line(), zeros(100, '\0');
  testing::internal::CaptureStderr();
  EXPECT_EQ(read(line + zeros + line + zeros).size(), 2);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("log:3: passing over"));
}

TEST_F(Logs, WhatIsNoLogIsNamed) {
  refused("op,shape\n", "log:1: not a tuning log");
  refused("\n{\"format\":3}\n", "log:2: it has format 3");
  refused("{\"format\":1}\n", "log:1: it has format 1");
  refused("{\"format\":2}\n", "log:1: not a trial");
  std::string without_shape = won(4, 0.5).line();
  without_shape.replace(without_shape.find("\"shape\""), 2, "\"_");
  refused(without_shape, "key 'shape' not found");
  refused(won(4, 0).line(), "log:1: expected a time above 0");
  refused(std::string(2 << 20, 'x'), "longer than 1 MiB");
  refused("{\"format\":" + std::string(400'000, '[') + std::string(400'000, ']') + "}",
          "log:1: format: expected a whole number");
  refused(won(4, 1e300).line(), "log:1: expected a time above 0");
  Trial trial = won(4, 0.5);
  trial.timings[0].count = -1;
  refused(trial.line(), "log:1: expected counts and amounts from 0");
  trial.threads = 0;
  refused(trial.line(), "log:1: threads: expected a whole number from 1");
}

TEST_F(Logs, MergingTakesTheFastestUnbeatenWinnerOnTheLatestSources) {
  Trial loser = won(2, 0.1);
  loser.chosen = false;
  const auto log = write("log", won(1, 0.1, "old").line() + won(2, 0.2).line() +
                                    won(4, 0.5).line() + loser.line() + won(8, 0.7).line());
  autotune::save_winners_of({log}, folder);
  EXPECT_EQ(emit::TunedFile::read(folder / "cpu.json").targets.at("avx2").at(kKernel).at("vectors"),
            4);
}

TEST_F(Logs, TheirTextStaysText) {
  Trial winner = won(4, 0.5), failure = winner;
  winner.machine = failure.machine = "../<script>";
  winner.timings[0].shape = failure.outcome = "\"><script>";
  failure.chosen = false;
  failure.schedule = {{"<script>", 1}};
  const std::string page = autotune::report_on({winner, failure});
  EXPECT_THAT(page, testing::AllOf(HasSubstr("2.00×"), HasSubstr("Roofline"),
                                   HasSubstr("&#60;script"), Not(HasSubstr("<script"))));

  autotune::save_winner(folder, winner);
  EXPECT_TRUE(exists(folder / "script.json"));
}

}  // namespace
}  // namespace lull::test
