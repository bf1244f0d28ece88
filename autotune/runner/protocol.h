// What the tuner and its runner say to each other: one JSON line each way for each request.
#pragma once

#include "call_json.h"
#include "kernel_arguments.h"
#include "machine_limits.h"
#include "registry.h"

namespace lull::detail {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Signature, parameters, trainable, drawn)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Route, prefers_cublas, tile_rows, tile_columns, block_rows,
                                   block_columns)
}  // namespace lull::detail

namespace lull::harness {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Limits, flops, bytes)
}

namespace lull::autotune {

/// A kernel that the runner loads from a shared library.
struct Loadable {
  std::string name, file, symbol;
  detail::Signature signature;
  detail::Route route{};
};

enum class Task : std::uint8_t {
  identify,    // describe the machine
  store,       // keep `contents` as the file of the first variant, for a runner that cannot read it
  plan,        // name the kernels that the call uses
  check,       // the first variant must match the reference, and on a CPU the others its every bit
  time,        // time the variants within the call, interleaved
  time_whole,  // the same, counting the whole call
};

struct Request {
  Task task{};
  std::string target{};
  harness::Call call{};
  bool is_unfused = false;  // do the call's work as separate operations
  bool has_pairs = false;   // plan for a CPU that has the paired products
  int threads = 1;
  std::vector<Loadable> kernels{};   // all that the call needs
  std::vector<Loadable> variants{};  // each in turn stands in for the kernel of its name
  int rounds = 0;                    // at most
  double seconds = 0;                // after which, from the third on, no round starts
  double patience = 0;               // after which the runner counts as hung
  std::string contents{};            // in hexadecimal
};

/// What a kernel is called with.
struct Sizes {
  std::vector<std::array<int, detail::Buffer::kMaxRank>> extents;  // by slot
  std::vector<int> integers;
};

struct Machine {
  std::string model;
  std::uint32_t cpu_features = 0;
  bool is_emulated = false;
  harness::Limits limits{};
};

struct Answer {
  std::string error{};
  Machine machine{};
  std::map<std::string, Sizes> kernels{};      // each at its first use, if it ran
  std::vector<std::vector<double>> seconds{};  // by variant, then round
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Loadable, name, file, symbol, signature, route)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, task, target, call, is_unfused, has_pairs, threads,
                                   kernels, variants, rounds, seconds, patience, contents)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Sizes, extents, integers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Machine, model, cpu_features, is_emulated, limits)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Answer, error, machine, kernels, seconds)

}  // namespace lull::autotune
