#include <algorithm>

#include "context_state.h"
#include "cpu_features.h"

namespace lull {
namespace detail {

std::size_t targets_hash() {
  static const std::size_t hash = [] {
    std::size_t all = 0;
    for (const BuiltTarget& target : kTargets)
      all = all * 31 + std::hash<std::string_view>()(target.name);
    return all;
  }();
  return hash;
}

ContextState::ContextState(Threads application_threads) : threads(std::move(application_threads)) {
  if (!threads.parallel_for || threads.count < 1) threads.count = 1;
  workers.resize(threads.count);
  for (Worker& worker : workers) worker.context = this;
  for (std::size_t i = 0; i < kTargets.size; ++i) {
    if (cpu_has(kTargets.rows[i].cpu_features)) usable_targets |= 1U << i;
  }
}

const Kernel* ContextState::search(Table<Kernel> table, const KernelKey& key) const {
  if (substitute) return substitute(key);
  const std::uint64_t id = key.id();
  for (const Kernel* kernel = std::ranges::lower_bound(table, id, {}, &Kernel::id);
       kernel != table.end() && kernel->id == id; ++kernel) {
    if ((usable_targets >> kernel->target & 1U) != 0 &&
        (kernel->cpu_features == 0 || cpu_has(kernel->cpu_features)))
      return kernel;
  }
  return nullptr;
}

const Kernel& ContextState::find(Table<Kernel> table, KernelKey key) const {
  const Kernel* kernel =
      find_or_general(key, [&](const KernelKey& tried) { return search(table, tried); });
  if (kernel == nullptr) {
    if (usable_targets == 0 && device) {
      fail(Code::not_built, "the library has no GPU kernels; generate it with --target ",
           device->target());
    }
    if (usable_targets == 0) {
      fail(Code::not_built, "this CPU runs none of the library's targets; generate it with ",
           "--target host on this machine");
    }
    fail(Code::not_built, "the library has no kernel ", key.name(),
         " for this machine; add it with ", "lull generate --kernels");
  }
  return *observed(kernel);
}

const Kernel* ContextState::observed(const Kernel* kernel) const {
  if (observer && kernel != nullptr)
    observer({kernel->name, kTargets.rows[kernel->target].name, kernel->schedule, kernel->origin});
  return kernel;
}

void ContextState::run(Worker& worker, const Kernel& kernel, Arguments& arguments, double work,
                       double grain) {
  arguments.worker = &worker;
  arguments[Integer::threads] = is_sharing_ ? 1 : threads_for(work, grain);
  if (intercept) return intercept(kernel, arguments);
  const int result = kernel.function(&arguments);
  if (result == kThrew) std::rethrow_exception(worker.failure);
  check(result);
}

Summation ContextState::summation(const Matrix& x, int least_terms) const {
  Summation chosen = summation_for(x.dtype, device != nullptr);
  if (!device) return chosen;
  constexpr std::int64_t kThreadsToFill = 1 << 16;
  while (chosen.terms > least_terms &&
         x.size() / wide_lanes(x.dtype) / chosen.terms < kThreadsToFill)
    chosen.terms /= 2;
  return chosen;
}

void ContextState::check(int result) const {
  if (result == 0) return;
  if (result == kThreadsFailed)
    fail(Code::failed, "the context's parallel_for threw, or skipped a job");
  if (result == kThrew) {
    std::rethrow_exception(std::ranges::find(workers, kThrew, &Worker::result)->failure);
  }
  throw std::bad_alloc();
}

Context device_context(std::unique_ptr<Device> device) noexcept {
  Context context;
  if (device == nullptr) context.give_up();
  if (context.lacked_memory()) return context;
  ContextState& state = *context.state();
  state.usable_targets = 0;
  for (std::size_t i = 0; i < kTargets.size; ++i) {
    if (kTargets.rows[i].name == device->target()) state.usable_targets = 1U << i;
  }
  state.device = std::move(device);
  return context;
}

Status current_failure(const char* function) noexcept {
  try {
    try {
      throw;
    } catch (const Failure& failure) {
      return {failure.code, std::string(function) + ": " + failure.what()};
    } catch (const std::bad_alloc&) {
      throw;
    } catch (...) {
      return {Code::failed, std::string(function) + ": the context's observer threw"};
    }
  } catch (...) {
    return {Code::out_of_memory, "out of memory"};  // short enough to need none
  }
}

}  // namespace detail

using detail::kTargets;

namespace {

/// For the methods that have no Status to return.
template <class Body>
void if_idle(detail::ContextState* state, const Body& body) noexcept {
  if (state == nullptr || state->is_busy.test_and_set(std::memory_order_acquire)) return;
  try {
    body(*state);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the context is as it was
  }
  state->is_busy.clear(std::memory_order_release);
}

}  // namespace

Context::Context() noexcept : Context(Threads{}) {}

Context::Context(Threads threads) noexcept {
  try {
    state_ = std::make_unique<detail::ContextState>(std::move(threads));
  } catch (const std::exception&) {
    give_up();
  }
}

Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

void Context::give_up() noexcept {
  state_.reset();
  lacked_memory_ = true;
}

std::vector<std::string_view> Context::targets() const noexcept try {
  std::vector<std::string_view> names;
  if (state_ == nullptr || state_->library != detail::targets_hash()) return names;
  for (std::size_t i = 0; i < kTargets.size; ++i) {
    if ((state_->usable_targets >> i & 1U) != 0) names.emplace_back(kTargets.rows[i].name);
  }
  return names;
} catch (const std::bad_alloc&) {
  return {};
}

Status Context::limit_target(std::string_view target) noexcept {
  return detail::guarded("limit_target", *this, [&](detail::ContextState& state) {
    std::string built;
    for (std::size_t i = 0; i < kTargets.size; ++i) {
      if (kTargets.rows[i].name == target) {
        state.usable_targets &= ~0U << i;
        return;
      }
      built.append(i == 0 ? "" : ", ").append(kTargets.rows[i].name);
    }
    detail::fail(Code::not_built, "target: expected one of ", built, ", got ", target);
  });
}

void Context::observe(std::function<void(const KernelChoice&)> observer) noexcept {
  if_idle(state(), [&](detail::ContextState& state) { state.observer = std::move(observer); });
}

void Context::start_recording() noexcept {
  if_idle(state(), [](detail::ContextState& state) { state.recorder.emplace(); });
}

std::string Context::stop_recording() noexcept {
  std::string text;
  if_idle(state(), [&](detail::ContextState& state) {
    text = state.recorder ? state.recorder->workload() : detail::Recorder().workload();
    state.recorder.reset();
  });
  return text;
}

void Context::release_scratch() noexcept {
  if_idle(state(), [](detail::ContextState& state) {
    if (state.device) state.device->release_scratch();
    for (detail::Worker& worker : state.workers) worker.scratch.release();
  });
}

}  // namespace lull
