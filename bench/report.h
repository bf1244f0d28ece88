#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "contender.h"

namespace lull::bench {

/// Times are medians, in seconds per call.
struct Result {
  std::string name;
  Call call;
  int threads;
  double lull;
  double noise;  // the relative half-range of the middle repetitions, Lull's and the fastest peer's
  double limit;
  std::map<std::string, double> peers, probes;

  [[nodiscard]] std::optional<std::pair<std::string, double>> fastest_peer() const;
  [[nodiscard]] double ratio() const {
    return fastest_peer().value_or(std::pair("", NAN)).second / lull;
  }
  [[nodiscard]] double share() const { return limit / lull; }
};

void print_header();
void print_row(const Result& result);

/// The geometric mean of each family beside its target.
void print_summary(const std::vector<Result>& results);
/// For results whose only peer is lull.torch.
void print_binding_summary(const std::vector<Result>& results);

nlohmann::json to_json(const std::vector<Result>& results);

}  // namespace lull::bench
