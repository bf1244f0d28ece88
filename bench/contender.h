#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "reference/problem.h"
#include "support/timing.h"

namespace lull::bench {

using harness::Call;
using harness::Op;
using harness::Phase;
using harness::Problem;
using harness::succeed;

/// One way to do a row's work.
struct Contender {
  std::string name;
  /// Seconds for that many calls.
  std::function<double(std::int64_t calls)> time;
};

/// `probe` on a part of the work, with its time scaled to the whole.
inline Contender scaled(const Contender& probe, double factor) {
  return {probe.name,
          [factor, time = probe.time](std::int64_t calls) { return factor * time(calls); }};
}

/// What is measured together. Several copies of a problem keep its weights out of the cache.
struct Row {
  std::string name;
  int threads;
  std::vector<std::unique_ptr<Problem>> copies;

  [[nodiscard]] Problem& problem() const { return *copies.front(); }

  /// Every operand of every copy, once.
  [[nodiscard]] std::size_t bytes() const {
    std::size_t total = 0;
    for (const auto* arrays : {&problem().inputs, &problem().outputs}) {
      for (const auto& [operand, array] : *arrays) total += array.bytes().size();
    }
    return total * copies.size();
  }
};

/// A peer's output counts if it is this close to Lull's, relative to the norm. Lull's own output
/// has passed the much stricter check against the reference.
inline double peer_tolerance(const Call& call) {
  if (call.inputs != harness::Inputs::usual)
    return 1e30;  // peers flush these, and lose their tails
  return call.type_of_weights() == DType::f32 ? 1e-3 : 5e-2;
}

}  // namespace lull::bench
