// Turns schedules and calls into what a runner can load and run.
#pragma once

#include "emit/objects.h"
#include "referee.h"
#include "workloads.h"

namespace lull::autotune {

using generators::CatalogEntry;
using harness::Call;

/// What is timed, and where.
struct Venue {
  generators::Target target;
  int threads = 1;
  std::string run_with{};  // empty for this machine
  emit::Path runner{};     // empty for the one built with this program
  std::string compiler{};  // empty for the target's default
};

class Testbed {
 public:
  Testbed(const Venue& venue, emit::TunedSchedules schedules);

  [[nodiscard]] const generators::Target& target() const { return venue_.target; }
  [[nodiscard]] const emit::Path& runner() const { return venue_.runner; }
  [[nodiscard]] Knobs incumbent(const CatalogEntry& kernel) const {
    return schedules_.find(kernel.key, target()).knobs;
  }

  /// Learns of the machine that does the timing. Throws if it cannot run the target.
  const Machine& identify();

  /// By name, with what each is called with.
  const std::map<std::string, Sizes>& kernels_used_by(const Call& call, bool is_unfused = false);

  /// Compiles on all cores, and nothing is timed meanwhile. Throws OutOfTime.
  std::vector<Candidate> compile(const CatalogEntry& kernel, const std::vector<Knobs>& schedules);
  Candidate compile(const CatalogEntry& kernel, const generators::Autoschedule& autoschedule);

  /// The call, with the incumbent schedules of all its kernels.
  Course course(const CatalogEntry& kernel, const Call& call, bool is_unfused = false);

  /// What trials of the kernel on these calls have in common.
  [[nodiscard]] Trial header(const CatalogEntry& kernel,
                             const std::vector<harness::Workload>& calls) const;

  /// The calls, after two small ones with awkward sizes. It has no field yet.
  Experiment experiment(const CatalogEntry& kernel, const std::vector<harness::Workload>& calls);

  Link& link() { return link_; }

 private:
  std::vector<Candidate> make(
      const std::vector<std::pair<const CatalogEntry*, emit::Recipe>>& recipes);

  Venue venue_;
  emit::TunedSchedules schedules_;
  std::optional<emit::Toolchain> toolchain_;  // planning needs none
  Link link_, planner_;
  std::string runner_fingerprint_;
  Machine machine_;
  std::map<std::pair<Call, bool>, std::map<std::string, Sizes>> plans_;
};

}  // namespace lull::autotune
