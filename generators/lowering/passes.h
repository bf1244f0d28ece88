// Lull's own passes over Halide's IR. Each has a file of its own, and lower.cpp puts them in order.
// A pass that finds nothing to do returns the very statement that it was given.
#pragma once

#include "lowering/internals.h"
#include "pipeline/operands.h"

namespace lull::generators::lowering {

/// Gives Halide's output buffers the names of the fields that they stand for.
Stmt rename_buffers(const Stmt& body, const std::map<std::string, std::string>& names);

/// Halide computes each value of a Tuple from scratch. This lets a run of stores to different
/// buffers share what they have in common, such as an activation.
Stmt share_terms(const Stmt& body);

/// Moves each also_store out of its expression, to a store just before the enclosing statement.
Stmt hoist_side_stores(const Stmt& body);

/// AVX-512 zeroes lanes for free, but LLVM sees it only where zero is a select's second choice.
Stmt put_zeros_second(const Stmt& body);

/// Transposes a square in log₂(n) rounds of two-input shuffles. Left to itself, LLVM takes 169
/// shuffles for 16×16, where this takes 64.
Stmt transpose_in_rounds(const Stmt& body);

/// How exact a GPU kernel's arithmetic has to be.
enum class Precision : std::uint8_t {
  full,
  rough_division,  // for 16-bit results beside f32 sums
  rough,           // for 16-bit results alone
};

/// Turns the calls of math/primitives.h, and a GPU's divisions, into the target's instructions.
Stmt pick_instructions(const Stmt& body, const Target& target, Precision precision);

/// For a CPU with no instruction for f16. Halide's own conversion turns NaN into infinity.
Stmt convert_halves_in_arithmetic(const Stmt& body);

/// Makes an if_else on a vector a select of masked loads. Halide would branch on each lane.
Stmt mask_loads(const Stmt& body);

/// A loop takes several vectors at a time to hide their latency, and Halide masks its tail at that
/// whole width, so a row of 10 would cost as much as one of 64. This makes the tail a loop of
/// single vectors, of `lanes` each.
Stmt narrow_tails(const Stmt& body, int lanes);

/// Where each vector is all in range or all out, its first lane can decide for the rest.
Stmt mask_whole_vectors(const Stmt& body);

/// Operands are on the device already, and stay there.
Stmt drop_transfers(const Stmt& body);

/// Keeps arrays that a schedule has put in registers there.
Stmt keep_in_registers(const Stmt& body);

/// Makes each vector access to an operand 128 bits wide. Halide does so only for 32-bit types, and
/// only where it can prove the alignment that the runtime has checked.
Stmt use_wide_accesses(const Stmt& body, const std::vector<Field>& fields);

/// Carries out a Prefetch.
Stmt add_prefetches(const Stmt& body, const std::string& buffer, int dimension, const Expr& steps);

/// Turns selects and negations of vectors into bit operations. Halide 21 and LLVM 21 cannot compile
/// them for RISC-V.
Stmt rewrite_riscv_masks(const Stmt& body);

/// The name of a kernel's one argument. Halide hands it on to the runtime's hooks.
constexpr const char* kArguments = "__user_context";

/// Reads every scalar, address, extent and stride from the kernel's struct. Strides have 64 bits
/// there, so that rows may lie more than 2³¹ elements apart.
Stmt read_arguments(const Stmt& body, const std::vector<Field>& fields, const Target& target);

}  // namespace lull::generators::lowering
