// Runs the stages of a norm on one chunk, with small tables of sums and statistics between them.
#pragma once

#include "context_state.h"
#include "norm_shape.h"

namespace lull::detail {

/// Floats by [image][block][member], from the origin of `chunk` on. Without data it is left out.
struct Cells {
  float* data = nullptr;
  Chunk chunk{};
  std::int64_t blocks = 1;

  [[nodiscard]] float* at(std::int64_t member, std::int64_t block, std::int64_t image) const {
    if (data == nullptr) return nullptr;
    return data + ((image - chunk.image) * blocks + block) * chunk.members + member - chunk.member;
  }
};

/// A kernel with the grouping of its sums.
struct NormStage {
  const Kernel* kernel = nullptr;
  Form form{};
  Summation summation{};

  [[nodiscard]] int span() const { return summation.span(form); }
};

class NormChunk {
 public:
  template <class Operand>
  using Bindings = std::initializer_list<std::pair<Slot, const Operand&>>;

  /// Like x, but it may cover just this chunk.
  struct Elements {
    Elements(const Matrix& values, bool is_own = false) : matrix(values), is_local(is_own) {}
    Matrix matrix;
    bool is_local;
  };

  /// What a sweep reads and writes.
  struct Sweep {
    std::initializer_list<std::pair<Slot, Elements>> tensors;
    Bindings<Cells> per_member{};
    std::span<const Cells> sums{};
    const Parameters* parameters = nullptr;  // and with them, these two
    const float* weight = nullptr;
    const float* bias = nullptr;
  };

  NormChunk(ContextState& context, Worker& worker, const NormShape& shape, const Chunk& chunk,
            const Kernel* spreader);

  /// Room for a partial sum of each block that `stage` makes.
  Cells take_sums(const NormStage& stage);

  /// Room for an f32 for each of the chunk's elements.
  Elements take_elements();

  /// Lets softmax's sweeps share their exponentials, if the chunk is small and rows are not wider.
  void keep_exponentials(std::int64_t widest = INT64_MAX);

  /// A value for each statistic, in the caller's memory or, if that is null, in scratch.
  Cells statistics(float* saved = nullptr);

  /// The same values for each member.
  Cells spread(const Cells& per_group);

  void sweep(const NormStage& stage, const Sweep& operands);

  /// Reduces `sums` to `per_group` values. `source` made the sums; without it, each is one term.
  void finish(const NormStage& stage, const NormStage* source, std::span<const Cells> sums,
              Bindings<Cells> per_group, const float* weight = nullptr);

  Arguments arguments;

 private:
  [[nodiscard]] int lead(const Tile& tile) const;
  void describe_elements(Slot slot, const Elements& elements, Tile tile);
  void describe_channels(Slot slot, const float* values, std::int64_t first, std::int64_t count);
  void describe_statistics(Slot slot, const Cells& cells);

  ContextState& context_;
  Worker& worker_;
  const NormShape& shape_;
  const Kernel* spreader_;
  Chunk chunk_;
  Chunk groups_;  // the same in statistics: its images are sets, and its members groups
  Scratch::Frame scratch_;
};

/// With the output and the gradients beside it, this much stays in the second-level cache.
constexpr std::int64_t kChunkElements = 1 << 15;

/// Elements that make a thread worth waking.
constexpr double kNormGrain = 1 << 14;

}  // namespace lull::detail
