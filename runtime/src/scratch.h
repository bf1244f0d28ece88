#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace lull::detail {

/// Memory aligned for any vector, and on huge pages when it is large. Throws std::bad_alloc.
std::shared_ptr<void> allocate_on_host(std::size_t bytes);

/// Temporary memory that is kept between calls. A request takes the first free block and grows it
/// if need be. Which block that is does not depend on sizes, so a repeated call never allocates.
class Scratch {
 public:
  using Allocator = std::shared_ptr<void> (*)(std::size_t bytes);

  /// Queued kernels and captured graphs may still use a device's block when it is outgrown, so
  /// those are kept. They grow by doubling, which bounds the waste.
  explicit Scratch(Allocator on_device = nullptr) : on_device_(on_device) {}

  void* take(std::size_t bytes);
  void give_back(const void* data);
  void give_back_all();
  void release() { *this = Scratch(on_device_); }

 private:
  struct Block {
    std::shared_ptr<void> data;
    std::size_t bytes = 0;
    bool is_taken = false;
  };
  Allocator on_device_;
  std::vector<Block> blocks_;
  std::vector<std::shared_ptr<void>> outgrown_;
};

}  // namespace lull::detail
