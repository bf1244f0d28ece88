// Lull: Swish and Hesitation, fused with the operation before them.
//
//   lull::Context cpu;
//   lull::Status s = lull::linear(cpu, {.x = x, .weight = w}, lull::Swish{}, {.y = y});
//   if (!s) std::puts(s.message());
#pragma once

#include "lull/elementwise.h"
#include "lull/linear.h"
#include "lull/norms.h"
