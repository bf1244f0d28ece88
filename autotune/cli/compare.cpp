#include "cli/compare.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/named_schedules.h"
#include "support/interleave.h"

namespace lull::autotune {
namespace {

constexpr int kMostRounds = 31;
constexpr double kSecondsEach = 0.5;

std::optional<std::string> autoscheduler_of(const std::string& schedule) {
  for (const char* name : generators::kAutoschedulers) {
    if (is_named(schedule, name)) return name;
  }
  return std::nullopt;
}

/// One way to do the call: a schedule, an autoscheduler, or with neither its unfused steps.
struct Entrant {
  std::vector<std::string> names;  // that it was given by, other than knobs
  std::optional<Knobs> knobs;
  std::optional<std::string> autoscheduler;

  Request request{};
  std::string fault{};
  std::vector<double> seconds{};

  [[nodiscard]] std::string label() const {
    return fmt::format("{}{}{}", fmt::join(names, " = "), knobs && !names.empty() ? ": " : "",
                       generators::to_string(knobs.value_or(Knobs())));
  }
};

class Comparison {
 public:
  explicit Comparison(const CompareOptions& options)
      : options_(options), builder_(options.setup, emit::TunedSchedules()) {
    for (const std::string& schedule : options.schedules) {
      if (is_named(schedule, "all")) {
        schedules_.insert(schedules_.end(), {"tuned", "default", "unfused"});
        schedules_.insert(schedules_.end(), generators::kAutoschedulers.begin(),
                          generators::kAutoschedulers.end());
      } else {
        schedules_.push_back(schedule);
      }
    }
  }

  void run() {
    const std::string machine = builder_.identify().model;
    Knobs typed;
    for (const std::string& schedule : schedules_) typed.merge(typed_knobs(schedule));
    // A typo should show before anything is timed.
    std::vector<std::pair<ChosenCall, std::vector<Entrant>>> races;
    for (const std::string& shape : options_.shapes) {
      const ChosenCall chosen = choose_call(builder_, options_.query, shape, typed);
      races.emplace_back(chosen, entrants_for(*chosen.kernel));
    }

    fmt::print("{} on {}. Times are for the whole call.\n", builder_.target().name, machine);
    for (auto shape = options_.shapes.begin(); auto& [chosen, entrants] : races) {
      for (Entrant& entrant : entrants) prepare(entrant, *chosen.kernel, chosen.call);
      race(entrants);
      fmt::print("{} on {}, in {}\n", chosen.kernel->name, *shape++, chosen.call.summary());
      print(entrants);
      if (entrants.size() == 1 && schedules_.size() > 1)
        fmt::print(
            "Those are one schedule, so there is no race. Try lull tune, --schedule all, or knobs "
            "from lull show.\n");
    }
  }

 private:
  /// Schedules that come to the same make one entrant.
  [[nodiscard]] std::vector<Entrant> entrants_for(const CatalogEntry& kernel) const {
    std::vector<Entrant> entrants;
    for (const std::string& schedule : schedules_) {
      const std::optional<std::string> autoscheduler = autoscheduler_of(schedule);
      std::optional<Knobs> knobs;
      if (!autoscheduler && !is_named(schedule, "unfused")) {
        knobs = knobs_named(schedule, kernel, builder_.target(), builder_.incumbent(kernel));
        if (!knobs) {
          throw std::invalid_argument(fmt::format(
              "schedule '{}': expected default, tuned, unfused, {}, all, a file, or knobs as {}",
              schedule, fmt::join(generators::kAutoschedulers, ", "),
              generators::to_string(kernel.space(builder_.target()).defaults())));
        }
      }
      const auto same = std::ranges::find_if(entrants, [&](const Entrant& other) {
        return other.knobs == knobs && other.autoscheduler == autoscheduler;
      });
      auto& names =
          (same == entrants.end() ? entrants.emplace_back(Entrant{{}, knobs, autoscheduler})
                                  : *same)
              .names;
      if (typed_knobs(schedule).empty() && !std::ranges::contains(names, schedule))
        names.push_back(schedule);
    }
    return entrants;
  }

  /// Compiles it and checks its results.
  void prepare(Entrant& entrant, const CatalogEntry& kernel, const Call& call) {
    const bool is_unfused = !entrant.knobs && !entrant.autoscheduler;
    if (is_unfused && harness::unfused(call).size() == 1) {
      entrant.fault = "the call has only one step";
      return;
    }
    const TestCase test_case = builder_.test_case(kernel, call, is_unfused);
    Request& request = entrant.request =
        request_for(Action::check, builder_.header(kernel, {}), test_case);
    request.is_unfused = is_unfused;
    request.variants = {test_case.kernels.front()};  // which stands in for itself

    if (!is_unfused) {
      const Candidate candidate =
          entrant.knobs ? builder_.compile(kernel, std::vector{*entrant.knobs}).front()
                        : builder_.compile(kernel, call, entrant.autoscheduler.value_or(""));
      entrant.fault = candidate.fault;
      request.variants = {candidate.loadable};
    }
    if (entrant.fault.empty()) ask(entrant);
    request.action = Action::time_whole;
    request.rounds = 1;
  }

  double ask(Entrant& entrant) {
    try {
      const Answer answer = builder_.link().ask(entrant.request);
      return answer.seconds.empty() ? 0 : answer.seconds.at(0).at(0);
    } catch (const Rejected& rejection) {
      entrant.fault = rejection.what();
      return 0;
    }
  }

  /// Each round times everyone once, so that ratios are taken between neighbours in time.
  void race(std::vector<Entrant>& entrants) {
    const harness::Deadline end(kSecondsEach * static_cast<double>(entrants.size()));
    for (int round = 0; round < kMostRounds && (round < 5 || !end.has_passed()); ++round) {
      std::vector<harness::Timed> timed;
      timed.reserve(entrants.size());
      for (Entrant& entrant : entrants) {
        timed.push_back(
            {1, [&](std::int64_t /*calls*/) { return entrant.fault.empty() ? ask(entrant) : 0; }});
      }
      const auto seconds = harness::interleave(timed, /*repetitions=*/1);
      for (std::size_t i = 0; i < entrants.size(); ++i)
        entrants[i].seconds.push_back(seconds[i].at(0));
    }
  }

  static void print(const std::vector<Entrant>& entrants) {
    const auto first = std::ranges::find(entrants, "", &Entrant::fault);
    for (const Entrant& entrant : entrants) {
      if (!entrant.fault.empty()) {
        fmt::print("{:>15}  {:<22}{}: {}\n", "failed", "", entrant.label(),
                   entrant.fault.substr(0, entrant.fault.find('\n')));
        continue;
      }
      Ratios ratios;
      ratios.add(entrant.seconds, first->seconds);
      const bool is_noise = std::abs(std::log(ratios.mean())) < ratios.noise();
      const std::string verdict =
          &entrant == &*first ? ""
                              : fmt::format("{:#.3g}x ± {:.0f}%{}", 1 / ratios.mean(),
                                            100 * ratios.noise(), is_noise ? ", noise" : "");
      fmt::print("{:>12.2f} µs  {:<22}{}\n", 1e6 * harness::median(entrant.seconds), verdict,
                 entrant.label());
    }
  }

  const CompareOptions& options_;

  Builder builder_;
  std::vector<std::string> schedules_;
};

}  // namespace

void compare(const CompareOptions& options) { Comparison(options).run(); }

}  // namespace lull::autotune
