#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "problem.h"
#include "timing.h"

namespace lull::bench {

using harness::Call;
using harness::Op;
using harness::Phase;
using harness::Problem;

/// One way to do a row's work.
struct Contender {
  std::string name;
  /// Seconds for that many calls.
  std::function<double(std::int64_t calls)> time;
};

/// Times `bodies` in rotation.
inline Contender rotating(std::string name, std::vector<std::function<void()>> bodies) {
  return {std::move(name), [bodies = std::move(bodies), next = std::size_t{0}](std::int64_t calls) mutable {
            const harness::Stopwatch watch;
            for (std::int64_t i = 0; i < calls; ++i) {
              bodies[next]();
              next = next + 1 == bodies.size() ? 0 : next + 1;
            }
            return watch.seconds();
          }};
}

/// What is measured together. Several copies of a problem keep its weights out of the cache.
struct Row {
  std::string name;
  int threads;
  std::vector<std::unique_ptr<Problem>> copies;

  [[nodiscard]] Problem& problem() const { return *copies.front(); }
};

/// A peer's output counts if it is this close to Lull's, relative to the norm. Lull's own output has
/// passed the much stricter check against the reference.
constexpr double kPeerTolerance = 1e-3;

}  // namespace lull::bench
