// What the tuner and its runner say to each other: one JSON line each way for each request.
#pragma once

#include "call_json.h"
#include "registry.h"

namespace lull::detail {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Signature, parameters, trainable, drawn)
}

namespace lull::autotune {

/// A kernel that the runner loads from a shared library.
struct Loadable {
  std::string name, schedule, file, symbol;
  detail::Signature signature;
  bool prefers_cublas = false;
};

enum class Task : std::uint8_t {
  identify,  // only name the machine
  plan,      // name the kernels that the call uses
  check,     // the first variant must match the reference, and on a CPU the others its every bit
  time,      // time the variants within the call, interleaved
};

struct Request {
  Task task{};
  std::string target;
  harness::Call call;
  int threads = 1;
  std::vector<Loadable> kernels{};   // all that the call needs
  std::vector<Loadable> variants{};  // each in turn stands in for the kernel of its name
  int rounds = 0;                    // at most; at least two are run
  double seconds = 0;                // after which no further round starts
};

struct Answer {
  Request request{};  // so that a file of answers stands alone
  std::string machine{};
  std::string error{};
  std::vector<std::string> kernels{};
  std::vector<std::vector<double>> seconds{};  // by variant, then round
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Loadable, name, schedule, file, symbol, signature,
                                   prefers_cublas)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, task, target, call, threads, kernels, variants, rounds,
                                   seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Answer, request, machine, error, kernels, seconds)

}  // namespace lull::autotune
