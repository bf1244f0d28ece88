#include "workloads/call.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "reference/reference.h"

namespace lull::harness {

std::string Call::shape_text() const { return fmt::format("{}", fmt::join(shape, "x")); }

std::string Call::type_text() const {
  return type_of_weights() == dtype ? std::string(name_of(dtype))
                                    : fmt::format("{}/{}", name_of(dtype), name_of(weight_dtype));
}

std::string Call::summary() const {
  return fmt::format("{} {} {} {}", name_of(op), name_of(phase), activation, type_text());
}

std::string Call::describe() const {
  const std::string norm =
      !is_norm(op) ? ""
                   : fmt::format(", groups {}, dimensions {}, mean {}{}{}", groups, dimensions,
                                 mean, weight ? ", weight" : "", frozen ? ", frozen" : "");
  return fmt::format("{} {} ({}, {} parameters{}{}{}, omitted {:#b}, padding {}, seed {}){}",
                     summary(), shape_text(),
                     is_product()                       ? name_of(weights)
                     : layout == Layout::channels_first ? "channels_first"
                                                        : "channels_last",
                     name_of(parameters), parameter_gradients ? " with gradients" : "",
                     bias ? ", bias" : "", norm, omitted, row_padding, seed,
                     in_place ? " in place" : "");
}

bool usually_learns(std::string_view activation) {
  return reference_for(activation).signature().trainable != 0 && activation != "swish" &&
         activation != "random_sleep";
}

}  // namespace lull::harness
