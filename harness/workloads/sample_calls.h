// Calls to try when all that is known is a kernel's name. A dry run tells which of them use it.
#pragma once

#include <random>

#include "workloads/call.h"

namespace lull::harness {

/// Each form of call that agrees with the words of the name, most usual first and without a shape.
/// A helper kernel serves `activation`.
std::vector<Call> calls_around(const KernelName& kernel, std::string_view activation = "swish");

/// The call with a small random shape, in that class if it is one, and random optional operands.
Call with_random_operands(Call call, std::string_view shape_class, std::mt19937_64& random);

/// The call on shapes that between them reach every shape class.
std::vector<Call> in_every_shape_class(const Call& call);

/// The call with and without the operands and options that a row of a workload says nothing about.
std::vector<Call> with_every_option(const Call& call);

}  // namespace lull::harness
