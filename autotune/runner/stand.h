#pragma once

#include <list>

#include "problem.h"
#include "protocol.h"

namespace lull::autotune {

/// The test stand inside the runner: loads kernels, and runs calls on them.
class Stand {
 public:
  /// Throws, or answers with an error.
  Answer answer(const Request& request);

 private:
  /// A call's problems: one, or one for each operation if it is unfused.
  struct Work {
    harness::Call call;
    bool is_unfused;
    std::vector<std::unique_ptr<harness::Problem>> steps;
    std::map<std::string, std::size_t>
        bits{};  // of the outputs, for each file that was found right
  };

  Work& work_for(const Request& request);
  void store(const Request& request);
  detail::KernelFunction load(const Loadable& kernel);
  void install(const Loadable& kernel, detail::KernelFunction function);
  void run(Work& work);
  void check(Work& work, const Request& request);
  std::function<double()> sampler(Work& work, const Loadable& variant, bool is_whole);
  Answer time(Work& work, const Request& request);

  Context context_;
  std::map<std::uint64_t, detail::Kernel> kernels_;
  std::map<std::string, std::string> stored_;  // where the tuner's files are here
  std::list<Work> works_;
};

/// The kernels that the request's call uses, found without running any.
Answer plan(const Request& request);

}  // namespace lull::autotune
