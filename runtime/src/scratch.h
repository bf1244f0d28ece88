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
  void* take(std::size_t bytes);
  void give_back(const void* data);
  void give_back_all();
  void release() { blocks_.clear(); }

 private:
  struct Block {
    std::shared_ptr<void> data;
    std::size_t bytes = 0;
    bool is_taken = false;
  };
  std::vector<Block> blocks_;
};

}  // namespace lull::detail
