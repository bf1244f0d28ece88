#include "api/guarded.h"
#include "api/recorder.h"

namespace lull {
namespace detail {

Context device_context(std::unique_ptr<Device> device) noexcept {
  Context context;
  if (device == nullptr) context.give_up();
  if (context.lacked_memory()) return context;
  ContextState& state = *context.state();
  state.usable_targets = 0;
  for (unsigned i = 0; const BuiltTarget& target : built_targets())
    state.usable_targets |= static_cast<std::uint32_t>(target.name == device->target()) << i++;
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

using detail::built_targets;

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
  for (std::size_t i = 0; i < built_targets().size(); ++i) {
    if ((state_->usable_targets >> i & 1U) != 0) names.emplace_back(built_targets()[i].name);
  }
  return names;
} catch (const std::bad_alloc&) {
  return {};
}

Status Context::limit_target(std::string_view target) noexcept {
  return detail::guarded("limit_target", *this, [&](detail::ContextState& state) {
    std::string built;
    for (std::size_t i = 0; i < built_targets().size(); ++i) {
      if (built_targets()[i].name == target) {
        state.usable_targets &= ~0U << i;
        return;
      }
      built.append(i == 0 ? "" : ", ").append(built_targets()[i].name);
    }
    detail::fail(Code::not_built, "target: expected one of ", built, ", got ", target);
  });
}

void Context::observe(std::function<void(const KernelChoice&)> observer) noexcept {
  if_idle(state(), [&](detail::ContextState& state) { state.observer = std::move(observer); });
}

void Context::start_recording() noexcept {
  if_idle(state(), [](detail::ContextState& state) {
    state.recorder = std::make_shared<detail::Recorder>();
  });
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
    state.caller.scratch.release();
    for (detail::Worker& worker : state.workers) worker.scratch.release();
  });
}

}  // namespace lull
