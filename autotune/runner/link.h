#pragma once

#include <filesystem>
#include <set>

#include "runner/protocol.h"
#include "support/process.h"
#include "support/timing.h"

namespace lull::autotune {

/// A candidate that did not compile, crashed, hung or gave a wrong result.
struct Rejected : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The budget ended before the work did. That says nothing about the candidate.
struct OutOfTime : std::exception {};

/// The way to a lull-runner, here or on another machine. It starts one when needed.
class Link {
 public:
  /// `run_with` is a shell command that runs its last argument as a shell command elsewhere.
  explicit Link(std::filesystem::path runner, std::string run_with = "")
      : runner_(std::move(runner)), run_with_(std::move(run_with)) {}

  /// Throws Rejected for what the request caused, and other errors for a runner out of reach.
  Answer ask(Request request);

  /// Throws unless the runner's machine can time code that needs `cpu_features`.
  MachineInfo identify(const std::string& target, std::uint32_t cpu_features, int threads);

  harness::Deadline deadline;

 private:
  void start();
  Answer exchange(const Request& request);

  std::filesystem::path runner_;
  std::string run_with_;
  std::optional<harness::Process> process_;
  std::set<std::string> stored_;
};

}  // namespace lull::autotune
