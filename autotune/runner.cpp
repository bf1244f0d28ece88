// lull-runner: checks and times kernels through the public API. It holds the runtime but no kernel
// and no Halide, and it is a process of its own so that a candidate can crash or hang.
#include <dlfcn.h>

#include <iostream>
#include <list>

#include "context_state.h"
#include "lull/openmp.h"
#include "problem.h"
#include "protocol.h"
#include "timing.h"

namespace lull::detail {

constexpr BuiltTarget kLoaded{"loaded", 0};
const Table<BuiltTarget> kTargets{&kLoaded, 1};

template <Op op>
Table<Kernel> kernels_of() {
  return {};
}

// Instantiates an empty table for each operation.
template <std::size_t... op>
constexpr auto all_tables(std::index_sequence<op...> /*ops*/) {
  return std::array{&kernels_of<Op(op)>...};
}
[[gnu::used]] constexpr auto kTables = all_tables(std::make_index_sequence<names_of(Op{}).size()>{});

}  // namespace lull::detail

namespace lull::autotune {
namespace {

using detail::Kernel;
using detail::KernelKey;
using harness::Problem;
using harness::Stopwatch;

/// The kernel under test. It is called through `timed`, so the rest of a call adds no noise.
struct Probe {
  static inline detail::KernelFunction function = nullptr;
  static inline double seconds = 0;

  static int timed(detail::Arguments* arguments) {
    const Stopwatch watch;
    const int result = function(arguments);
    seconds += watch.seconds();
    return result;
  }
};

detail::KernelFunction load(const Loadable& kernel) {
  void* library = dlopen(kernel.file.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* function = library == nullptr ? nullptr : dlsym(library, kernel.symbol.c_str());
  if (function == nullptr) throw std::runtime_error(dlerror());
  return reinterpret_cast<detail::KernelFunction>(function);
}

Kernel entry(detail::KernelFunction function, std::size_t parameters, int trainable) {
  return {0, function, 0, static_cast<std::uint8_t>(parameters), static_cast<std::uint8_t>(trainable), "", "", ""};
}

void succeed(const Status& status) {
  if (!status) throw std::runtime_error(status.message());
}

class Runner {
 public:
  Answer answer(const Request& request) {
    if (context_.state()->threads.count != request.threads) context_ = Context(openmp(request.threads));
    Problem& problem = problem_for(request.call);
    if (request.task == Task::plan) return plan(problem);

    kernels_.clear();
    for (const Loadable& kernel : request.kernels) install(kernel, load(kernel));
    context_.state()->substitute = [this](const KernelKey& key) {
      const auto found = kernels_.find(key.id());
      return found == kernels_.end() ? nullptr : &found->second;
    };
    return request.task == Task::check ? check(problem, request) : time(problem, request);
  }

 private:
  /// Keeps recent problems, since making one can take longer than timing it.
  Problem& problem_for(const harness::Call& call) {
    constexpr std::size_t kKept = 24;
    const auto found = std::ranges::find_if(problems_, [&](const auto& kept) { return kept->call == call; });
    if (found != problems_.end()) return **found;
    if (problems_.size() == kKept) problems_.pop_front();
    return *problems_.emplace_back(Problem::make(call));
  }

  void install(const Loadable& kernel, detail::KernelFunction function) {
    kernels_[harness::parse_key(kernel.name).value().id()] = entry(function, kernel.parameters, kernel.trainable);
  }

  void probe(const Loadable& variant) {
    Probe::function = load(variant);
    install(variant, Probe::timed);
  }

  Answer plan(Problem& problem) {
    Answer answer;
    const Kernel idle = entry([](detail::Arguments*) { return 0; }, problem.reference.parameters.size(), problem.reference.trainable);
    context_.state()->substitute = [&](const KernelKey& key) {
      answer.kernels.push_back(key.name());
      return &idle;
    };
    succeed(problem.prepare(context_));
    succeed(problem.run(context_));
    return answer;
  }

  Answer check(Problem& problem, const Request& request) {
    constexpr double kEffort = 3e6;
    std::optional<std::size_t> bits;
    for (const Loadable& variant : request.variants) {
      probe(variant);
      auto fault = problem.verify(context_, bits ? 0 : kEffort);
      const std::size_t digest = harness::digest(problem.outputs);
      if (!fault && bits.value_or(digest) != digest) fault = "the schedule changes the result's bits";
      if (fault) return {.error = *fault + " in " + problem.call.describe()};
      bits = digest;
    }
    return {};
  }

  Answer time(Problem& problem, const Request& request) {
    constexpr double kSampleSeconds = 1e-3;
    Answer answer{.seconds = std::vector<std::vector<double>>(request.variants.size())};
    succeed(problem.prepare(context_));
    succeed(problem.run(context_));
    const Stopwatch total;
    for (int round = 0; round < 2 || (round < request.rounds && total.seconds() < request.seconds); ++round) {
      for (std::size_t turn = 0; turn < request.variants.size(); ++turn) {
        const std::size_t variant = (turn + round) % request.variants.size();
        probe(request.variants[variant]);
        Probe::seconds = 0;
        int calls = 0;
        for (const Stopwatch sample; sample.seconds() < kSampleSeconds; ++calls) succeed(problem.run(context_));
        answer.seconds[variant].push_back(Probe::seconds / calls);
      }
    }
    return answer;
  }

  Context context_;
  std::map<std::uint64_t, Kernel> kernels_;
  std::list<std::unique_ptr<Problem>> problems_;
};

}  // namespace
}  // namespace lull::autotune

int main() {
  using namespace lull::autotune;
  Runner runner;
  for (std::string line; std::getline(std::cin, line);) {
    Answer answer;
    try {
      answer = runner.answer(nlohmann::json::parse(line));
    } catch (const std::exception& error) {
      answer.error = error.what();
    }
    std::cout << nlohmann::json(answer) << '\n' << std::flush;
  }
}
