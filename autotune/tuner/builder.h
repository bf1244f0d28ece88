// Turns schedules into candidates and calls into test cases, which a runner can load and run.
#pragma once

#include "emit/objects.h"
#include "runner/evaluator.h"
#include "tuner/needs.h"
#include "workloads/workloads.h"

namespace lull::autotune {

/// What is timed, and where.
struct Setup {
  generators::Target target;
  int threads = 1;
  std::string run_with{};  // empty for this machine
  emit::Path runner{};     // empty for the one built with this program
  std::string compiler{};  // empty for the target's default
};

class Builder {
 public:
  Builder(const Setup& setup, emit::TunedSchedules schedules);

  [[nodiscard]] const generators::Target& target() const { return setup_.target; }
  [[nodiscard]] const emit::Path& runner() const { return setup_.runner; }
  [[nodiscard]] Knobs incumbent(const CatalogEntry& kernel) const {
    return schedules_.find(kernel, target()).knobs;
  }

  /// Learns of the machine that does the timing. Throws if it cannot run the target.
  const MachineInfo& identify();

  /// On the machine, once it is identified.
  const harness::UsedKernels& kernels_used_by(const Call& call, bool is_unfused = false);

  /// Compiles on all cores, and nothing is timed meanwhile. Throws OutOfTime.
  std::vector<Candidate> compile(const CatalogEntry& kernel, const std::vector<Knobs>& schedules);
  /// As an autoscheduler schedules it for that call.
  Candidate compile(const CatalogEntry& kernel, const Call& call, const std::string& autoscheduler);

  /// The call, with the incumbent schedules of all its kernels.
  TestCase test_case(const CatalogEntry& kernel, const Call& call, bool is_unfused = false);

  /// What trials of the kernel on these calls have in common.
  [[nodiscard]] Trial header(const CatalogEntry& kernel,
                             const std::vector<harness::Workload>& calls) const;

  /// The calls, after two small ones with awkward sizes. It has no candidates yet.
  Experiment experiment(const CatalogEntry& kernel, const std::vector<harness::Workload>& calls);

  Link& link() { return link_; }

 private:
  [[nodiscard]] harness::Platform platform() const {
    return platform_of(target(), machine_.cpu_features);
  }
  std::vector<Candidate> make(
      const std::vector<std::pair<const CatalogEntry*, emit::Recipe>>& recipes);

  Setup setup_;
  emit::TunedSchedules schedules_;
  std::optional<emit::Toolchain> toolchain_;  // planning needs none
  Link link_;
  mutable std::string runner_fingerprint_;  // from its first use on, as the file has megabytes
  MachineInfo machine_;
  std::map<std::pair<Call, bool>, harness::UsedKernels> plans_;
};

}  // namespace lull::autotune
