#include "core/scratch.h"

#include <algorithm>
#include <cstdlib>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace lull::detail {

constexpr std::size_t kHugePage = std::size_t{2} << 20U;

std::shared_ptr<void> allocate_on_host(std::size_t bytes) {
  constexpr std::size_t kVectorAlignment = 128;  // what Halide assumes of halide_malloc
  const std::size_t alignment = bytes >= kHugePage ? kHugePage : kVectorAlignment;
  void* data = nullptr;
  if (posix_memalign(&data, alignment, std::max(bytes, kVectorAlignment)) != 0)
    throw std::bad_alloc();
#ifdef __linux__
  // Streaming through weights in 4 KiB pages keeps missing the TLB.
  if (alignment == kHugePage) madvise(data, bytes, MADV_HUGEPAGE);
#endif
  return {data, std::free};
}

void Scratch::grow(Block& block, std::size_t bytes) {
  bytes_ -= block.bytes;
  block = {};  // first, so that a host never holds the old and the new together
  block = {.data = (on_device_ != nullptr ? on_device_ : allocate_on_host)(bytes), .bytes = bytes};
  bytes_ += bytes;
}

void* Scratch::take(std::size_t bytes) {
  const auto found = std::ranges::find(blocks_, false, &Block::is_taken);
  Block& block = found == blocks_.end() ? blocks_.emplace_back() : *found;
  if (block.bytes < bytes || !block.data) {
    if (on_device_ != nullptr) {
      outgrown_.push_back(block.data);
      bytes = std::max(bytes, 2 * block.bytes);
    } else if (const std::size_t spare = -bytes % kHugePage; spare < bytes / 3) {
      bytes += spare;  // only whole pages can be huge, so a little waste pays
    }
    grow(block, std::max<std::size_t>(bytes, 1));
  }
  block.is_taken = true;
  return block.data.get();
}

void Scratch::grow_like(const Scratch& other) {
  blocks_.resize(std::max(blocks_.size(), other.blocks_.size()));
  for (std::size_t i = 0; i < other.blocks_.size(); ++i) {
    if (blocks_[i].bytes < other.blocks_[i].bytes) grow(blocks_[i], other.blocks_[i].bytes);
  }
}

void Scratch::give_back(const void* data) {
  for (Block& block : blocks_) {
    if (block.data.get() == data) block.is_taken = false;
  }
}

void Scratch::give_back_all(std::size_t kept) {
  for (std::size_t i = kept; i < blocks_.size(); ++i) blocks_[i].is_taken = false;
}

// Between kernels, the blocks that are taken come first.
Scratch::Frame::Frame(Scratch& scratch)
    : scratch_(scratch), kept_(std::ranges::count(scratch.blocks_, true, &Block::is_taken)) {}

}  // namespace lull::detail
