// From what a user typed after `lull compare` to one call, and the kernel to race in it.
#pragma once

#include "tuner/builder.h"

namespace lull::autotune {

struct CallQuery {
  std::string pattern;
  std::string activation, dtype, pass;  // each may be empty
  int groups = 32;                      // for group norm
};

struct ChosenCall {
  Call call;
  const CatalogEntry* kernel;
};

/// The most usual call on that shape that fits the query, and the heaviest of its kernels that the
/// pattern leaves open. One that has `knobs` comes first. Throws std::invalid_argument.
ChosenCall choose_call(Builder& builder, const CallQuery& query, const std::string& shape,
                       const Knobs& knobs);

}  // namespace lull::autotune
