#include "race.h"

#include "support/interleave.h"

namespace lull::bench {
namespace {

constexpr double kRepetitionSeconds = 0.012;

/// The last contender's idle threads spin for a while, and would slow this one down.
constexpr double kSettleSeconds = 0.02;

/// How many calls fill a repetition. It goes by the clock, since probes scale the time they report.
std::int64_t calibrate(const Contender& contender) {
  contender.time(1);
  for (std::int64_t calls = 1;; calls *= 4) {
    const harness::Stopwatch watch;
    contender.time(calls);
    const double share = watch.seconds() / kRepetitionSeconds;
    if (share > 0.2)
      return std::max<std::int64_t>(std::llround(static_cast<double>(calls) / share), 1);
  }
}

}  // namespace

void drop_laggards(std::vector<Contender>& peers) {
  constexpr double kHopeless = 3;
  std::map<std::string, double> seconds;
  double best = INFINITY;
  for (const Contender& peer : peers) {
    double& own = seconds[peer.name] = INFINITY;
    for (const harness::Stopwatch watch; watch.seconds() < 2 * kSettleSeconds;)
      own = std::min(own, peer.time(1));
    best = std::min(best, own);
  }
  // One call of a few microseconds says little.
  std::erase_if(peers, [&](const Contender& peer) {
    return seconds.at(peer.name) > kHopeless * best + 50e-6;
  });
}

std::map<std::string, std::vector<double>> race(const std::vector<Contender>& contenders,
                                                int threads, int repetitions) {
  std::vector<harness::Timed> timed;
  timed.reserve(contenders.size());
  for (const Contender& contender : contenders) {
    timed.push_back({calibrate(contender), [&contender, threads](std::int64_t calls) {
                       const harness::Stopwatch warming;
                       do {
                         contender.time(calls / 4 + 1);
                       } while (threads > 1 && warming.seconds() < kSettleSeconds);
                       return contender.time(calls);
                     }});
  }
  std::map<std::string, std::vector<double>> by_name;
  for (auto contender = contenders.begin();
       const auto& seconds : harness::interleave(timed, repetitions))
    by_name[contender++->name] = seconds;
  return by_name;
}

}  // namespace lull::bench
