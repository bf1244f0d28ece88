#pragma once

#include <map>
#include <string>

#include "checks/checker.h"
#include "core/context_state.h"
#include "core/parameters.h"

namespace lull::detail {

/// What decides a call's kernels and its time. docs/formats.md describes the columns.
struct CallRecord {
  Op op;
  std::string_view pass;
  DType dtype;
  Shape shape;
  Layout layout = Layout::channels_last;
  std::int64_t groups = 0;
  std::string_view weights{}, weight_dtype{};

  /// For activate and gate, whose shape matters only as far as the parameters divide it.
  static CallRecord elementwise(Op op, Pass pass, const Tensor& x, const Parameters& parameters);
};

/// Counts calls, as the rows of a workload file.
class Recorder {
 public:
  /// `checker` has seen the call's operands.
  void add(const ContextState& context, const Checker& checker, const CallRecord& call,
           const Parameters& parameters);

  [[nodiscard]] std::string workload() const;

 private:
  std::map<std::string, std::int64_t> counts_;
};

}  // namespace lull::detail
