// lull-runner: checks and times kernels through the public API. It holds the runtime but no kernel
// and no Halide, and it is a process of its own so that a candidate can crash or hang.
#include <dlfcn.h>

#include <iostream>
#include <list>

#include "context_state.h"
#include "gpu.h"
#include "lull/openmp.h"
#include "problem.h"
#include "process.h"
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
[[gnu::used]] constexpr auto kTables =
    all_tables(std::make_index_sequence<names_of(Op{}).size()>{});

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
  static inline std::atomic<double> seconds = 0;  // a norm runs its kernels on many threads at once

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

Kernel entry(detail::KernelFunction function, detail::Signature signature, bool prefers_cublas) {
  return {0, function, 0, signature, prefers_cublas, "", "", ""};
}

/// Takes the decisions that a GPU would and runs nothing, so that calls can be planned without one.
class PlanningDevice : public detail::Device {
  [[nodiscard]] std::string_view target() const override { return "cuda"; }
  std::shared_ptr<void> allocate(std::size_t bytes) override {
    return detail::allocate_on_host(bytes);
  }
  detail::Scratch& scratch() override { return scratch_; }
  void leave() noexcept override { scratch_.release(); }
  void copy(const detail::Matrix& /*from*/, const detail::Matrix& /*to*/) override {}
  void* load(std::string_view /*source*/) override { return nullptr; }
  void launch(const detail::Launch& /*launch*/) override {}
  bool can_multiply(const detail::Multiplication& /*product*/) override { return true; }

  detail::Scratch scratch_;
};

void succeed(const Status& status) {
  if (!status) throw std::runtime_error(status.message());
}

class Runner {
 public:
  Answer answer(const Request& request) {
    if (request.task == Task::plan) return plan(request);
    const bool on_gpu = request.target == "cuda";
    if (on_gpu != (context_.state()->device != nullptr) ||
        (!on_gpu && context_.state()->threads.count != request.threads)) {
      context_ = on_gpu ? harness::gpu::context() : Context(openmp(request.threads));
    }
    const std::string machine = on_gpu ? harness::gpu::name() : harness::cpu_model();
    if (request.task == Task::identify) return {.machine = machine};

    Problem& problem = problem_for(request.call);
    kernels_.clear();
    for (const Loadable& kernel : request.kernels) install(kernel, load(kernel));
    context_.state()->substitute = [this](const KernelKey& key) {
      const auto found = kernels_.find(key.id());
      return found == kernels_.end() ? nullptr : &found->second;
    };
    Answer answer = request.task == Task::check ? check(problem, request) : time(problem, request);
    answer.machine = machine;
    return answer;
  }

 private:
  /// Keeps recent problems, since making one can take longer than timing it.
  Problem& problem_for(const harness::Call& call) {
    constexpr std::size_t kKept = 12;
    const auto found =
        std::ranges::find_if(problems_, [&](const auto& kept) { return kept->call == call; });
    if (found != problems_.end()) return **found;
    if (problems_.size() == kKept) problems_.pop_front();
    return *problems_.emplace_back(Problem::make(call));
  }

  void install(const Loadable& kernel, detail::KernelFunction function) {
    kernels_[harness::parse_key(kernel.name).value().id()] =
        entry(function, kernel.signature, kernel.prefers_cublas);
  }

  void probe(const Loadable& variant) {
    Probe::function = load(variant);
    install(variant, Probe::timed);
  }

  static Answer plan(const Request& request) {
    const bool on_gpu = request.target == "cuda";
    Context context =
        on_gpu ? detail::device_context(std::make_unique<PlanningDevice>()) : Context();
    const auto problem = Problem::make(request.call);
    const Kernel idle =
        entry([](detail::Arguments*) { return 0; }, problem->reference.signature(), on_gpu);
    Answer answer;
    context.state()->substitute = [&](const KernelKey& key) {
      answer.kernels.push_back(key.name());
      return &idle;
    };
    succeed(problem->prepare(context));
    succeed(problem->run(context));
    return answer;
  }

  Answer check(Problem& problem, const Request& request) {
    constexpr double kEffort = 3e6;
    std::optional<std::size_t> bits;
    for (const Loadable& variant : request.variants) {
      probe(variant);
      auto fault = problem.verify(context_, bits ? 0 : kEffort);
      const std::size_t digest = harness::digest(problem.outputs);
      if (!fault && bits.value_or(digest) != digest)
        fault = "the schedule changes the result's bits";
      if (fault) return {.error = *fault + " in " + problem.call.describe()};
      bits = digest;
    }
    return {};
  }

  /// Returns a function that measures the variant's seconds per call for a moment. On a GPU that is
  /// the whole call's, since cuBLASLt and an epilogue may stand in for the kernel.
  std::function<double()> sampler(Problem& problem, const Loadable& variant) {
    constexpr double kSampleSeconds = 1e-3;
    const auto run = [this, &problem] { succeed(problem.run(context_)); };
    if (context_.state()->device) {
      probe(variant);
      return [timer = harness::gpu::timer({run})] { return timer(1); };
    }
    // A norm's stages warm the cache for each other, so there too the whole call counts.
    return [this, run, &variant, is_whole = is_norm(problem.call.op)] {
      probe(variant);
      if (is_whole) install(variant, Probe::function);
      Probe::seconds = 0;
      int calls = 0;
      const Stopwatch sample;
      for (; sample.seconds() < kSampleSeconds; ++calls) run();
      return (is_whole ? sample.seconds() : Probe::seconds.load()) / calls;
    };
  }

  Answer time(Problem& problem, const Request& request) {
    succeed(problem.prepare(context_));
    succeed(problem.run(context_));
    std::vector<std::function<double()>> samplers;
    samplers.reserve(request.variants.size());
    for (const Loadable& variant : request.variants) samplers.push_back(sampler(problem, variant));

    Answer answer{.seconds = std::vector<std::vector<double>>(samplers.size())};
    const Stopwatch total;
    for (int round = 0; round < 2 || (round < request.rounds && total.seconds() < request.seconds);
         ++round) {
      for (std::size_t turn = 0; turn < samplers.size(); ++turn) {
        const std::size_t variant = (turn + round) % samplers.size();
        answer.seconds[variant].push_back(samplers[variant]());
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
    Request request;
    Answer answer;
    try {
      request = nlohmann::json::parse(line);
      answer = runner.answer(request);
    } catch (const std::exception& error) {
      answer.error = error.what();
    }
    answer.request = request;
    std::cout << nlohmann::json(answer) << '\n' << std::flush;
  }
}
