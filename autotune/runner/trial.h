// Trials, and the logs that hold them. docs/formats.md describes the fields.
#pragma once

#include <filesystem>

#include "runner/protocol.h"
#include "runner/ratios.h"

namespace lull::autotune {

/// A candidate on one call, round by round beside the default schedule.
struct Timing {
  std::string shape{};
  double count = 0;             // how often the workload makes the call; 0 if it does not say
  double flops = 0, bytes = 0;  // that the kernel cannot do without
  std::vector<double> seconds{}, default_seconds{};
  std::string call{};  // with the shape, it tells which kernels were timed in the same call
  double share = 1;    // of default_seconds, that the kernel itself takes

  /// Where calls are counted, each matters as much as it takes time. Otherwise all are equal.
  [[nodiscard]] double weight() const {
    return count > 0 ? count * harness::median(default_seconds) : 1;
  }
};

struct Trial {
  static constexpr int kFormat = 2;

  // The stages.
  static constexpr const char* kSearch = "search";
  static constexpr const char* kRace = "race";
  static constexpr const char* kEstimate = "estimate";

  // The outcomes of a right candidate. Any other says why it was rejected.
  static constexpr const char* kOk = "ok";
  static constexpr const char* kDropped = "dropped as too slow";

  std::string machine{}, target{};
  int threads = 1;
  harness::Limits limits{};
  std::string kernel{};
  std::string fingerprint{};  // of the generators, the runner and the calls
  std::string stage{};

  Knobs schedule{};
  std::string code{};  // a hash of what the schedule compiled to
  std::string outcome{};
  bool chosen = false;  // it won its race
  double elapsed = 0;   // its share of the tuner's time
  std::vector<Timing> timings{};

  [[nodiscard]] bool is_right() const { return outcome == kOk || outcome == kDropped; }

  /// Its times over the default's, on the first `calls` calls.
  [[nodiscard]] Ratios ratios(std::size_t calls = SIZE_MAX) const;

  /// One line of a log, with its line end.
  [[nodiscard]] std::string line() const;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Timing, shape, count, flops, bytes, seconds,
                                                default_seconds, call, share)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trial, machine, target, threads, limits, kernel, fingerprint,
                                   stage, schedule, code, outcome, chosen, elapsed, timings)

/// The trials of the files in order. A line that a kill or a full disk cut short is named on stderr
/// and passed over. Throws std::runtime_error for what is no log, or a newer one.
std::vector<Trial> read_logs(const std::vector<std::filesystem::path>& files);

/// Adds the trials in one write, so that tuners may share a file.
void append_to_log(const std::filesystem::path& file, const std::vector<Trial>& trials);

}  // namespace lull::autotune
