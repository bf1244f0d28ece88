// The parts of Halide's IR that change from one release to the next. The passes build loads, stores
// and loops only through these.
#pragma once

#include <Halide.h>

static_assert(HALIDE_VERSION_MAJOR == 21, "check each function here against the new Halide first");

namespace lull::generators::lowering {

using namespace Halide;
using namespace Halide::Internal;

/// Halide 22 makes mutate() protected.
class Mutator : public IRMutator {
 public:
  template <class Node>
  Node apply(const Node& node) {
    return mutate(node);
  }
};

/// What a load or a store accesses. Halide 22 adds an argument to the making of either.
struct Memory {
  Memory(std::string buffer, Halide::Parameter source = {})
      : name(std::move(buffer)), parameter(std::move(source)) {}
  Memory(const Load& load) : Memory(load.name, load.param) {}
  Memory(const Store& store) : Memory(store.name, store.param) {}

  std::string name;
  Halide::Parameter parameter;
};

inline Expr make_load(const Memory& memory, Type type, const Expr& index, const Expr& predicate,
                      ModulusRemainder alignment = {}) {
  return Load::make(type, memory.name, index, {}, memory.parameter, predicate, alignment);
}

inline Stmt make_store(const Memory& memory, const Expr& value, const Expr& index,
                       const Expr& predicate, ModulusRemainder alignment = {}) {
  return Store::make(memory.name, value, index, memory.parameter, predicate, alignment);
}

/// From 0, in order. Halide 22 takes the last index in the count's place.
inline Stmt make_loop(const std::string& name, const Expr& count, const Stmt& body) {
  return For::make(name, 0, count, ForType::Serial, Partition::Never, DeviceAPI::None, body);
}

}  // namespace lull::generators::lowering
