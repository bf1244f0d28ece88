#include "runner/runner.h"

#include <dlfcn.h>

#include <atomic>

#include "abi/cpu_features.h"
#include "core/context_state.h"
#include "lull/openmp.h"
#include "support/files.h"
#include "support/gpu.h"
#include "support/process.h"
#include "support/timing.h"

namespace lull::autotune {
namespace {

using harness::Stopwatch;
using harness::succeed;

constexpr double kSampleSeconds = 1e-3;

/// The kernel under test. It is called through `timed`, so the rest of a call adds no noise.
struct Probe {
  static inline detail::KernelFunction function = nullptr;
  static inline double seconds = 0;

  static int timed(detail::Caller* arguments) {
    const Stopwatch watch;
    const int result = function(arguments);
    seconds += watch.seconds();
    return result;
  }
};

MachineInfo identify(const Request& request) {
  if (request.target == "cuda") return {harness::gpu::name()};
  MachineInfo machine{harness::cpu_model(), detail::detect_cpu_features(), harness::is_emulated()};
  if (!machine.is_emulated)
    machine.limits = harness::measure_limits(request.target, request.threads);
  return machine;
}

}  // namespace

Answer Runner::answer(const Request& request) {
  if (request.action == Action::identify) return {.machine = identify(request)};
  if (request.action == Action::store) {
    store(request);
    return {};
  }

  const bool on_gpu = request.target == "cuda";
  if (on_gpu != (context_.state()->device != nullptr) ||
      (!on_gpu && context_.state()->machine.threads != request.threads)) {
    context_ = on_gpu ? harness::gpu::context() : Context(openmp(request.threads));
  }
  Work& work = work_for(request);
  kernels_.clear();
  for (const Loadable& kernel : request.kernels) install(kernel, load(kernel));
  context_.state()->substitute = [this](const detail::KernelName& key) {
    const auto found = kernels_.find(key.id());
    return found == kernels_.end() ? nullptr : &found->second;
  };
  if (request.action != Action::check) return time(work, request);
  check(work, request);
  return {};
}

/// Keeps recent problems, since making one can take longer than timing it.
Runner::Work& Runner::work_for(const Request& request) {
  constexpr std::size_t kKept = 12;
  const auto found = std::ranges::find_if(works_, [&](const Work& kept) {
    return kept.call == request.call && kept.is_unfused == request.is_unfused;
  });
  if (found != works_.end()) return *found;
  if (works_.size() == kKept) works_.pop_front();
  return works_.emplace_back(Work{request.call, request.is_unfused,
                                  harness::make_steps(request.call, request.is_unfused)});
}

void Runner::store(const Request& request) {
  std::string bytes;
  for (std::size_t at = 0; at < request.contents.size(); at += 2)
    bytes += static_cast<char>(std::stoi(request.contents.substr(at, 2), nullptr, 16));

  // dlopen tells libraries apart by name, so each gets its own, beside the runner.
  const std::string file =
      std::filesystem::read_symlink("/proc/self/exe").string() + std::to_string(stored_.size());
  harness::replace_file(file, bytes);
  stored_[request.variants.at(0).file] = file;
}

detail::KernelFunction Runner::load(const Loadable& kernel) {
  const std::string& file = stored_.contains(kernel.file) ? stored_.at(kernel.file) : kernel.file;
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* function = library == nullptr ? nullptr : dlsym(library, kernel.symbol.c_str());
  if (function == nullptr) throw std::runtime_error(dlerror());
  return reinterpret_cast<detail::KernelFunction>(function);
}

void Runner::install(const Loadable& kernel, detail::KernelFunction function) {
  const std::uint64_t id = detail::KernelName::parse(kernel.name).value().id();
  kernels_[id] = {id, function, 0, 0, detail::PlanKnobs::among(kernel.knobs), "", "", ""};
}

void Runner::run(Work& work) {
  for (const auto& problem : work.steps) succeed(problem->run(context_));
}

void Runner::check(Work& work, const Request& request) {
  constexpr double kEffort = 3e6;
  const auto verify = [&](double effort) {
    for (const auto& problem : work.steps) {
      if (const auto fault = problem->verify(context_, effort))
        throw std::runtime_error(*fault + " in " + problem->call.describe());
    }
    return harness::digest(work.steps.back()->outputs);
  };
  if (request.variants.empty()) verify(kEffort);

  const bool on_gpu = context_.state()->device != nullptr;
  for (const Loadable& variant : request.variants) {
    if (work.bits.contains({variant.file, variant.knobs})) continue;
    install(variant, load(variant));
    const Loadable& first = request.variants.front();
    if (on_gpu || &variant == &first) {
      work.bits[{variant.file, variant.knobs}] = verify(kEffort);
      continue;
    }
    harness::Problem& problem = *work.steps.back();
    for (auto& [name, array] : problem.outputs) array.poison();
    succeed(problem.run_once(context_));
    if (harness::digest(problem.outputs) != work.bits.at({first.file, first.knobs})) {
      throw std::runtime_error(
          problem.check(kEffort).value_or("the schedule changes the result's bits") + " in " +
          work.call.describe());
    }
    work.bits[{variant.file, variant.knobs}] = work.bits.at({first.file, first.knobs});
  }
}

/// Returns a function that measures the variant's seconds per call for a moment.
std::function<double()> Runner::sampler(Work& work, const Loadable& variant, bool is_whole) {
  const detail::KernelFunction function = load(variant);
  if (context_.state()->device) {
    install(variant, function);
    return [timer = harness::gpu::timer({[&] { run(work); }})] { return timer(1); };
  }
  return [=, this, &work, &variant] {
    Probe::function = function;
    Probe::seconds = 0;
    install(variant, is_whole ? function : Probe::timed);
    int calls = 0;
    const Stopwatch sample;
    for (; sample.seconds() < kSampleSeconds; ++calls) run(work);
    return (is_whole ? sample.seconds() : Probe::seconds) / calls;
  };
}

/// Of the time that all of the call's kernels take, on all threads.
double Runner::share_of(Work& work, const Loadable& variant) {
  install(variant, load(variant));
  const std::uint64_t id = detail::KernelName::parse(variant.name).value().id();
  std::atomic<double> own = 0, all = 0;
  context_.state()->intercept = [&](const detail::Kernel& kernel,
                                    std::span<const std::byte> arguments) {
    const Stopwatch watch;
    kernel.function(reinterpret_cast<detail::Caller*>(const_cast<std::byte*>(arguments.data())));
    const double seconds = watch.seconds();
    all += seconds;
    if (kernel.id == id) own += seconds;
  };
  for (const Stopwatch sample; sample.seconds() < kSampleSeconds;) run(work);
  context_.state()->intercept = nullptr;
  return all > 0 ? own / all : 1;
}

Answer Runner::time(Work& work, const Request& request) {
  // The stages of a norm or a product warm the cache for each other, and run on several threads.
  const bool is_epilogue =
      detail::KernelName::parse(request.variants.at(0).name).value().owner == work.call.op;
  const bool is_whole = request.action == Action::time_whole || is_norm(work.call.op) ||
                        (work.call.is_product() && (!is_epilogue || request.threads > 1));
  for (const auto& problem : work.steps) succeed(problem->prepare(context_));
  std::vector<std::function<double()>> samplers;
  samplers.reserve(request.variants.size());
  for (const Loadable& variant : request.variants)
    samplers.push_back(sampler(work, variant, is_whole));
  samplers.at(0)();  // warms the caches

  Answer answer{.seconds = std::vector<std::vector<double>>(samplers.size())};
  const Stopwatch total;
  for (int round = 0; round < request.rounds && (round < 2 || total.seconds() < request.seconds);
       ++round) {
    for (std::size_t turn = 0; turn < samplers.size(); ++turn) {
      const std::size_t variant = (turn + round) % samplers.size();
      answer.seconds[variant].push_back(samplers[variant]());
    }
  }
  if (request.wants_share && is_whole && !context_.state()->device)
    answer.share = share_of(work, request.variants.at(0));
  return answer;
}

}  // namespace lull::autotune
