#pragma once

#include <list>

#include "abi/registry.h"
#include "reference/problem.h"
#include "runner/protocol.h"

namespace lull::autotune {

/// Loads kernels, and runs calls on them.
class Runner {
 public:
  /// Throws, or answers with an error.
  Answer answer(const Request& request);

 private:
  /// A call's problems: one, or one for each operation if it is unfused.
  struct Work {
    harness::Call call;
    bool is_unfused;
    std::vector<std::unique_ptr<harness::Problem>> steps;
    /// A digest of the outputs, for each file and knobs that were found right.
    std::map<std::pair<std::string, Knobs>, std::size_t> bits{};
  };

  Work& work_for(const Request& request);
  void store(const Request& request);
  detail::KernelFunction load(const Loadable& kernel);
  void install(const Loadable& kernel, detail::KernelFunction function);
  void run(Work& work);
  void check(Work& work, const Request& request);
  std::function<double()> sampler(Work& work, const Loadable& variant, bool is_whole);
  double share_of(Work& work, const Loadable& variant);
  Answer time(Work& work, const Request& request);

  Context context_;
  std::map<std::uint64_t, detail::Kernel> kernels_;
  std::map<std::string, std::string> stored_;  // where the tuner's files are here
  std::list<Work> works_;
};

}  // namespace lull::autotune
