#include "tuner/work.h"

#include <numeric>

#include "activations/inspect.h"

namespace lull::autotune {

using detail::Form;
using detail::Pass;

Work work_of(const generators::CatalogEntry& kernel, const harness::Call& call) {
  const double sides = sides_of(call.op);
  const auto element = static_cast<double>(size_of(call.dtype));
  double elements = std::reduce(call.shape.begin(), call.shape.end(), 1.0, std::multiplies());
  if (call.is_product()) {
    const auto rows = static_cast<double>(call.shape[0]), in = static_cast<double>(call.shape[1]),
               out = static_cast<double>(call.shape[2]);
    const auto weight = static_cast<double>(size_of(call.type_of_weights()));
    if (kernel.key.form != Form::columns) {
      // A CPU's kernel serves both products of a backward pass, and is timed with the whole call.
      const double products = kernel.on_cpu && call.phase == harness::Phase::backward ? 2 : 1;
      return {2 * products * sides * elements,
              products * (element * rows * (in + out) + weight * sides * in * out)};
    }
    elements = rows * out;
  }

  const bool is_backward = call.phase == harness::Phase::backward;
  const Pass pass = !is_backward               ? Pass::forward
                    : call.parameter_gradients ? Pass::backward_parameters
                                               : Pass::backward;
  double flops = generators::flops_of(call.activation, pass);
  if (is_norm(call.op)) flops += is_backward ? 14 : 8;  // layer norm's; the others differ little
  const double tensors = is_backward ? 2 * sides + 1 : sides + 1;
  return {flops * elements, tensors * element * elements};
}

double rough_seconds_in(const generators::CatalogEntry& kernel, const harness::Call& call) {
  constexpr double kHelperShare = 0.15;
  const bool is_minor =
      call.is_product() ? kernel.key.owner == detail::Helper::pack : !kernel.has_activation;
  return work_of(kernel, call).rough_seconds() * (is_minor ? kHelperShare : 1);
}

}  // namespace lull::autotune
