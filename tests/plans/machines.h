#pragma once

#include <vector>

#include "core/machine.h"

namespace lull::test {

/// From a phone's little core to a large server, each with 1 to 128 threads.
inline std::vector<detail::Machine> all_machines() {
  std::vector<detail::Machine> machines;
  for (int threads = 1; threads <= 128; ++threads) {
    machines.push_back({threads, 128 << 10, 1 << 20});
    machines.push_back({threads, 512 << 10, 32 << 20});
    machines.push_back({threads, 2 << 20, 300 << 20});
  }
  return machines;
}

}  // namespace lull::test
