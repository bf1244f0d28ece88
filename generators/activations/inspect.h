// What can be read off an activation's definition. This header needs no Halide.
#pragma once

#include <string>
#include <vector>

#include "abi/names.h"
#include "abi/registry.h"

namespace lull::generators {

struct Activation;

struct ActivationInterface {
  detail::Signature signature;
  std::vector<std::string> parameter_names;
};
ActivationInterface interface_of(std::string_view activation);

/// The additions, multiplications and divisions that it takes for each element.
int flops_of(std::string_view activation, detail::Pass pass);

/// All that a kernel gets from an activation, as text. The cache is keyed by this and not by source
/// files, so an edit recompiles just the kernels whose maths it changes.
std::string formulas_of(const Activation& activation);
std::string formulas_of(std::string_view activation);

}  // namespace lull::generators
