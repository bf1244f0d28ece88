// What the tuner and its runner say to each other: one JSON line each way for each request.
#pragma once

#include "workloads/call_json.h"

#include "support/machine_limits.h"

namespace lull::harness {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Limits, flops, bytes)
}

namespace lull::autotune {

using Knobs = std::map<std::string, int>;

/// A kernel that the runner loads from a shared library.
struct Loadable {
  std::string name, file, symbol;
  Knobs knobs{};  // schedules that differ only in knobs of the plan share a file
};

enum class Action : std::uint8_t {
  identify,  // describe the machine
  store,     // keep `contents` as the file of the first variant, for a runner that cannot read it

  check,       // the first variant must match the reference, and on a CPU the others its every bit
  time,        // time the variants within the call, interleaved
  time_whole,  // the same, counting the whole call
};

struct Request {
  Action action{};
  std::string target{};
  harness::Call call{};
  bool is_unfused = false;  // do the call's work as separate operations

  bool wants_share = false;
  int threads = 1;
  std::vector<Loadable> kernels{};   // all that the call needs
  std::vector<Loadable> variants{};  // each in turn stands in for the kernel of its name
  int rounds = 0;                    // at most
  double seconds = 0;                // after which, from the third on, no round starts
  double patience = 0;               // after which the runner counts as hung
  std::string contents{};            // in hexadecimal
};

struct MachineInfo {
  std::string model;
  std::uint32_t cpu_features = 0;
  bool is_emulated = false;
  harness::Limits limits{};
};

struct Answer {
  std::string error{};
  MachineInfo machine{};

  std::vector<std::vector<double>> seconds{};  // by variant, then round
  double share = 1;  // of the first variant's seconds, that it spends in its own code
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Loadable, name, file, symbol, knobs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, action, target, call, is_unfused, wants_share, threads,
                                   kernels, variants, rounds, seconds, patience, contents)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MachineInfo, model, cpu_features, is_emulated, limits)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Answer, error, machine, seconds, share)

}  // namespace lull::autotune
