#include "result_pool.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>

#include <deque>
#include <mutex>

namespace lull::pytorch {
namespace {

constexpr std::size_t kSmallest = 128 << 10;  // from here on glibc may map a block by itself
constexpr std::size_t kMostKept = 256 << 20;
constexpr std::size_t kHeader = 64;  // holds the block's size, and keeps the data aligned

/// Nobody waits for its lock, which a forked child may have inherited locked.
class Pool final : public c10::Allocator {
 public:
  static Pool& get() {
    static Pool& pool = *new Pool;  // tensors may outlive any static
    return pool;
  }

  c10::DataPtr allocate(std::size_t bytes) override {
    std::size_t* block = reuse(bytes);
    if (block == nullptr) block = new (c10::alloc_cpu(kHeader + bytes)) std::size_t(bytes);
    void* data = reinterpret_cast<std::byte*>(block) + kHeader;
    c10::profiledCPUMemoryReporter().New(data, bytes);
    return {data, data, give_back, c10::kCPU};
  }

  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  void set_limit(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    shrink_to(limit_ = bytes);
  }

 private:
  static void give_back(void* data) {
    c10::profiledCPUMemoryReporter().Delete(data);
    auto* block = reinterpret_cast<std::size_t*>(static_cast<std::byte*>(data) - kHeader);
    Pool& pool = get();
    const std::unique_lock lock(pool.mutex_, std::try_to_lock);
    if (!lock || *block > pool.limit_) return c10::free_cpu(block);
    pool.blocks_.push_front(block);
    pool.kept_ += *block;
    pool.shrink_to(pool.limit_);
  }

  std::size_t* reuse(std::size_t bytes) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return nullptr;
    const auto found =
        std::ranges::find(blocks_, bytes, [](const std::size_t* block) { return *block; });
    if (found == blocks_.end()) {
      shrink_to(kept_ - std::min(kept_, bytes));  // so that changing shapes pile nothing up
      return nullptr;
    }
    std::size_t* block = *found;
    blocks_.erase(found);
    kept_ -= bytes;
    return block;
  }

  void shrink_to(std::size_t bytes) {
    for (; kept_ > bytes; blocks_.pop_back()) {
      kept_ -= *blocks_.back();
      c10::free_cpu(blocks_.back());
    }
  }

  std::mutex mutex_;
  std::deque<std::size_t*> blocks_;  // the last one freed first, since it may still be in the cache
  std::size_t kept_ = 0, limit_ = kMostKept;
};

}  // namespace

c10::Allocator* allocator_for(std::size_t bytes) {
  return bytes < kSmallest ? c10::GetCPUAllocator() : &Pool::get();
}

void set_pooling(bool is_on) { Pool::get().set_limit(is_on ? kMostKept : 0); }

}  // namespace lull::pytorch
