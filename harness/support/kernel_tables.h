#pragma once

#include "abi/names.h"
#include "abi/registry.h"

namespace lull::harness {

/// kernels_of for each Op and each Helper. Whoever uses this links them all.
template <class Op = detail::Op, class Helper = detail::Helper>
constexpr auto all_kernel_tables() {
  return []<std::size_t... op, std::size_t... helper>(std::index_sequence<op...>,
                                                      std::index_sequence<helper...>) {
    return std::array{&detail::kernels_of<Op(op)>..., &detail::kernels_of<Helper(helper)>...};
  }(std::make_index_sequence<detail::values_of<Op>().size()>{},
         std::make_index_sequence<detail::values_of<Helper>().size()>{});
}

}  // namespace lull::harness
