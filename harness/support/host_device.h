#pragma once

#include "core/device.h"

namespace lull::harness {

/// A stand-in for a GPU, whose memory is the host's.
class HostDevice : public detail::Device {
  std::shared_ptr<void> allocate(std::size_t bytes) override {
    return detail::allocate_on_host(bytes);
  }
  detail::Scratch& scratch() override { return scratch_; }
  void leave() noexcept override { scratch_.give_back_all(); }

  detail::Scratch scratch_;
};

}  // namespace lull::harness
