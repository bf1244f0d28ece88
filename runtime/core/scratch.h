#pragma once

#include <cstddef>
#include <cstdint>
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
  void give_back_all(std::size_t kept = 0);

  /// Makes each block at least as large as the other's. None may be taken.
  void grow_like(const Scratch& other);
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  void release() { *this = Scratch(on_device_); }

  /// Gives back whatever is taken during its life.
  class Frame {
   public:
    explicit Frame(Scratch& scratch);
    Frame(const Frame&) = delete;
    Frame& operator=(const Frame&) = delete;
    ~Frame() { scratch_.give_back_all(kept_); }

    float* take(std::int64_t count) {
      return static_cast<float*>(scratch_.take(count * sizeof(float)));
    }

   private:
    Scratch& scratch_;
    std::size_t kept_;
  };

 private:
  struct Block {
    std::shared_ptr<void> data;
    std::size_t bytes = 0;
    bool is_taken = false;
  };
  void grow(Block& block, std::size_t bytes);

  std::size_t bytes_ = 0;  // in all blocks
  Allocator on_device_;
  std::vector<Block> blocks_;
  std::vector<std::shared_ptr<void>> outgrown_;
};

}  // namespace lull::detail
