#pragma once

#include "core/context_state.h"
#include "core/device.h"
#include "core/failure.h"

namespace lull::detail {

/// The Status for the exception being handled.
Status current_failure(const char* function) noexcept;

/// The frame of every entry point: one call at a time, and no exception gets out.
template <class Body>
Status guarded(const char* function, Context& context, const Body& body) noexcept {
  try {
    ContextState* state = context.state();
    if (context.lacked_memory()) throw std::bad_alloc();
    require(state != nullptr, "context: it was moved from");
    require(state->library == targets_hash(),
            "context: it belongs to another copy of the library, which has other targets");
    require(!state->is_busy.test_and_set(std::memory_order_acquire),
            "context: another call is using it; give each thread its own");
    const auto finish = [](ContextState* done) {
      if (done->device) done->device->leave();
      done->caller.scratch.give_back_all();
      done->is_busy.clear(std::memory_order_release);
    };
    const std::unique_ptr<ContextState, decltype(finish)> frame(state);
    if (state->device) state->device->enter();
    body(*state);
    return {};
  } catch (...) {
    return current_failure(function);
  }
}

}  // namespace lull::detail
