#pragma once

#include <nlohmann/json.hpp>

#include "workloads/call.h"

namespace lull::harness {

// Enumerations travel as numbers: both ends of the pipe come from one build.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Call, op, phase, activation, dtype, shape, layout, weights,
                                   packed_from, weight_dtype, parameters, parameter_gradients, bias,
                                   weight, groups, dimensions, frozen, mean, inputs, omitted,
                                   row_padding, guard_pages, in_place, damaged_operand, damage,
                                   memory, seed)

}  // namespace lull::harness
