#include "report.h"

#include <fmt/format.h>

#include "abi/product.h"

namespace lull::bench {
namespace {

using detail::name_of;

constexpr double kNearLimit = 0.9;
constexpr double kShortest = 10e-6;  // below it, the peers' time is mostly Python's

constexpr std::string_view kRandomSleep = Hesitation::kRandomName.text;

struct Family {
  std::string name;
  double target;
  auto operator<=>(const Family&) const = default;
};

bool on_gpu(const Call& call) { return call.memory == harness::Memory::cuda; }

Family family_of(const Call& call) {
  if (on_gpu(call) && !call.is_product()) return {"activations and norms", 1.5};
  if (on_gpu(call))
    return call.shape[0] <= detail::kFewRows ? Family{"products, up to 8 rows", 1.3}
                                             : Family{"products, more rows", 1};
  if (call.is_product()) return {"Products", 1.25};
  if (call.activation == kRandomSleep) return {"Random sleep to dropout", 3};
  if (is_norm(call.op)) {
    if (call.activation != "swish") return {"Norms with Hesitation", 4};
    return call.op == Op::softmax ? Family{"Softmax with Swish", 1} : Family{"Norms with Swish", 2};
  }
  if (call.op == Op::gate || call.activation == "swish") return {"Swish alone, and gate", 1.7};
  return call.activation == "snake" ? Family{"Snake alone", 3} : Family{"Hesitation alone", 4};
}

bool counts(const Result& result) {
  return !result.peers.empty() && (result.lull >= kShortest || on_gpu(result.call));
}

bool is_a_loss(const Result& result) { return result.ratio() < 1 - std::max(result.noise, 0.02); }

/// Dropout draws forward and stores a mask, where random sleep draws twice. So a forward and a
/// backward row of it count as one training step.
std::vector<Result> with_whole_sleep_steps(const std::vector<Result>& results) {
  std::vector<Result> merged;
  for (const Result& result : results) {
    const auto forward = std::ranges::find_if(merged, [&](const Result& other) {
      return other.call.activation == kRandomSleep && other.call.phase == Phase::forward &&
             std::tie(other.name, other.call.shape, other.threads) ==
                 std::tie(result.name, result.call.shape, result.threads);
    });
    if (result.call.activation != kRandomSleep || result.call.phase != Phase::backward ||
        forward == merged.end()) {
      merged.push_back(result);
      continue;
    }
    forward->call.phase = Phase::training;
    forward->lull += result.lull;
    forward->limit += result.limit;
    for (auto& [peer, seconds] : forward->peers) seconds += result.peers.at(peer);
  }
  return merged;
}

}  // namespace

std::optional<std::pair<std::string, double>> Result::fastest_peer() const {
  if (peers.empty()) return std::nullopt;
  return *std::ranges::min_element(peers, {}, [](const auto& peer) { return peer.second; });
}

void print_header() {
  fmt::print("{:<27}{:<13}{:<11}{:<9}{:<9}{:<16}{:>3}{:>11}  {:<15}{:>11}{:>7}{:>7}\n", "row", "op",
             "activation", "pass", "type", "shape", "thr", "Lull µs", "fastest peer", "µs", "ratio",
             "limit");
}

void print_row(const Result& result) {
  const Call& call = result.call;
  fmt::print("{:<26} {:<13}{:<10} {:<9}{:<9}{:<16}{:>3}{:>11.2f}  ", result.name, name_of(call.op),
             call.activation, name_of(call.phase), call.type_text(), call.shape_text(),
             result.threads, result.lull * 1e6);
  if (const auto peer = result.fastest_peer()) {
    fmt::print("{:<15}{:>11.2f}{:>6.2f}x", peer->first, peer->second * 1e6, result.ratio());
  } else {
    fmt::print("{:<33}", "none");
  }
  fmt::print("{:>6.0f}%{}\n", 100 * result.share(), is_a_loss(result) ? "  slower" : "");
  std::fflush(stdout);
}

void print_summary(const std::vector<Result>& results) {
  struct Tally {
    int rows = 0, at_limit = 0, counted = 0, losses = 0;
    double logs_all = 0, logs_counted = 0;
  };
  std::map<std::tuple<Family, Phase, DType, int>, Tally> tallies;
  for (const Result& result : with_whole_sleep_steps(results)) {
    if (!counts(result)) continue;
    Tally& tally =
        tallies[{family_of(result.call), result.call.phase, result.call.dtype, result.threads}];
    ++tally.rows;
    tally.losses += static_cast<int>(is_a_loss(result));
    tally.logs_all += std::log(result.ratio());
    if (result.share() >= kNearLimit) {
      ++tally.at_limit;
    } else {
      ++tally.counted;
      tally.logs_counted += std::log(result.ratio());
    }
  }

  fmt::print(
      "\nGeometric means (on a CPU, of rows of 10 µs or more). A row at 90% of its limit has met "
      "its target.\n");
  fmt::print("{:<25}{:<9}{:<5}{:>3}{:>6}{:>10}{:>10}{:>10}{:>8}{:>8}\n", "family", "pass", "type",
             "thr", "rows", "all rows", "at limit", "the rest", "target", "slower");
  for (const auto& [key, tally] : tallies) {
    const auto& [family, phase, dtype, threads] = key;
    const double rest =
        tally.counted == 0 ? INFINITY : std::exp(tally.logs_counted / tally.counted);
    fmt::print("{:<25}{:<9}{:<5}{:>3}{:>6}{:>9.2f}x{:>10}{:>10}{:>7}x{:>8}  {}\n", family.name,
               name_of(phase), name_of(dtype), threads, tally.rows,
               std::exp(tally.logs_all / tally.rows), tally.at_limit,
               tally.counted == 0 ? "-" : fmt::format("{:.2f}x", rest), family.target, tally.losses,
               rest >= family.target && tally.losses == 0 ? "met" : "missed");
  }
}

void print_binding_summary(const std::vector<Result>& results) {
  constexpr double kLong = 100e-6;
  std::map<std::pair<Phase, int>, std::vector<double>> shares;
  for (const Result& result : results) {
    if (result.lull > kLong)
      shares[{result.call.phase, result.threads}].push_back(1 / result.ratio());
  }
  fmt::print("\nThe share of their C++ speed that rows over 100 µs keep through Python.\n");
  fmt::print("{:<9}{:>3}{:>6}{:>8}{:>8}{:>14}\n", "pass", "thr", "rows", "median", "least",
             "90% or more");
  for (const auto& [key, kept] : shares) {
    fmt::print("{:<9}{:>3}{:>6}{:>7.0f}%{:>7.0f}%{:>14}\n", name_of(key.first), key.second,
               kept.size(), 100 * harness::median(kept), 100 * std::ranges::min(kept),
               std::ranges::count_if(kept, [](double share) { return share >= kNearLimit; }));
  }
}

nlohmann::json to_json(const std::vector<Result>& results) {
  nlohmann::json rows = nlohmann::json::array();
  for (const Result& result : with_whole_sleep_steps(results)) {
    const Call& call = result.call;
    rows.push_back(
        {{"name", result.name},
         {"op", name_of(call.op)},
         {"activation", call.activation},
         {"dtype", call.type_text()},
         {"pass", name_of(call.phase)},
         {"shape", call.shape},
         {"layout", call.layout == Layout::channels_first ? "channels_first" : "channels_last"},
         {"weights", call.is_product() ? name_of(call.weights) : ""},
         {"threads", result.threads},
         {"seconds", result.lull},
         {"noise", result.noise},
         {"peers", result.peers},
         {"ratio", result.ratio()},
         {"limit", result.limit},
         {"probes", result.probes},
         {"family", family_of(call).name},
         {"target", family_of(call).target},
         {"counts", counts(result)},
         {"is_at_limit", result.share() >= kNearLimit},
         {"is_slower", is_a_loss(result)}});
  }
  return rows;
}

}  // namespace lull::bench
