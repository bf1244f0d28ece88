// What `lull generate` put into this library. The definitions are generated.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lull::detail {

struct Arguments;

/// The parameters of an activation.
struct Signature {
  std::uint8_t parameters = 0;
  std::uint8_t trainable = 0;  // a bit for each that has a gradient
  std::uint8_t drawn = 0;      // a bit for each that is random, element by element
};

/// The part of a product's schedule that the runtime carries out.
struct Route {
  bool prefers_cublas = false;  // then the kernel is only for operands that cuBLASLt refuses

  // On a CPU. The kernel takes whole tiles of rows, or in the few_rows class at most one.
  int tile_rows = 1, tile_columns = 64;
  int block_rows = 256, block_columns = 256;  // of the sums that stay in the cache
};

struct Kernel {
  std::uint64_t id;  // KernelKey::id
  int (*function)(Arguments*);
  std::uint8_t target;  // an index into kTargets
  Signature signature;
  std::uint32_t cpu_features;  // beyond its target's
  Route route;
  const char* name;
  const char* schedule;
  const char* origin;
};

struct BuiltTarget {
  const char* name;
  std::uint32_t cpu_features;
};

template <class Row>
struct Table {
  const Row* rows;
  std::size_t size;

  [[nodiscard]] const Row* begin() const { return rows; }
  [[nodiscard]] const Row* end() const { return rows + size; }
};

/// Best first.
extern const Table<BuiltTarget> kTargets;

/// Sorted by id, then by target. Each operation's table is an object file of its own, so that an
/// application links only the operations that it calls.
enum class Op : std::uint8_t;
template <Op op>
Table<Kernel> kernels_of();

}  // namespace lull::detail
