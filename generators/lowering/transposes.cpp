#include <bit>
#include <ranges>

#include "lowering/passes.h"

namespace lull::generators::lowering {
namespace {

class Transpose : public Mutator {
  using IRMutator::visit;

  Expr visit(const Shuffle* original) override {
    Expr mutated = IRMutator::visit(original);
    const Shuffle* shuffle = mutated.as<Shuffle>();
    std::vector<Expr> rows = shuffle->vectors;
    const int size = rows[0].type().lanes();
    if (!shuffle->is_interleave() || std::ssize(rows) != size || !std::has_single_bit(rows.size()))
      return mutated;

    std::vector<std::pair<std::string, Expr>> lets;
    for (int block = 1; block < size; block *= 2) {
      for (Expr& row : rows) {
        lets.emplace_back(unique_name('t'), row);
        row = Variable::make(row.type(), lets.back().first);
      }
      const std::vector<Expr> before = rows;
      for (int i = 0; i < size; ++i) {
        std::vector<int> picks(size);
        for (int j = 0; j < size; ++j)
          picks[j] = ((j & block) != 0 ? size : 0) + (j & ~block) + (i & block);
        rows[i] = Shuffle::make({before[i & ~block], before[i | block]}, picks);
      }
    }
    Expr result = Shuffle::make_concat(rows);
    for (const auto& [name, value] : lets | std::views::reverse)
      result = Let::make(name, value, result);
    return result;
  }
};

}  // namespace

Stmt transpose_in_rounds(const Stmt& body) { return Transpose().apply(body); }

}  // namespace lull::generators::lowering
