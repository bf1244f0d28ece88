// The tuner's hands: compiles candidates, and has the runner check and time them.
#pragma once

#include <memory>

#include "emit/objects.h"
#include "process.h"
#include "protocol.h"

namespace lull::autotune {

using generators::CatalogEntry;
using generators::Knobs;
using harness::Call;

/// A candidate that did not compile, crashed, hung or gave a wrong result.
struct Rejected : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Testbed {
 public:
  Testbed(generators::Target target, emit::TunedSchedules schedules, int threads);

  [[nodiscard]] const generators::Target& target() const { return target_; }
  [[nodiscard]] Knobs incumbent(const CatalogEntry& kernel) const {
    return schedules_.find(kernel.key, target_).knobs;
  }

  /// The model of the CPU or GPU that runs the target, as a file name. Throws if nothing here does.
  std::string machine();

  const std::vector<std::string>& kernels_used_by(const Call& call);

  /// Compiles on all cores. Nothing is timed meanwhile. A failure shows when the candidate is used.
  void compile(const CatalogEntry& kernel, const std::vector<Knobs>& candidates);

  // These throw Rejected.
  Request check_request(const CatalogEntry& kernel, const Knobs& candidate, const Call& call);
  Request time_request(const CatalogEntry& kernel, const std::vector<Knobs>& candidates,
                       const Call& call, int rounds, double seconds);
  void check(const CatalogEntry& kernel, const Knobs& candidate, const Call& call);
  std::vector<std::vector<double>> time(const CatalogEntry& kernel,
                                        const std::vector<Knobs>& candidates, const Call& call,
                                        int rounds, double seconds);

 private:
  Loadable loadable(const CatalogEntry& kernel, const Knobs& knobs);
  Request request(Task task, const CatalogEntry& kernel, const std::vector<Knobs>& candidates,
                  const Call& call);
  Answer ask(const Request& request);

  generators::Target target_;
  emit::TunedSchedules schedules_;
  int threads_;
  emit::Toolchain toolchain_;
  std::unique_ptr<harness::Process> runner_;
  std::map<Call, std::vector<std::string>> plans_;
  std::map<emit::Path, std::string> failures_;
};

}  // namespace lull::autotune
