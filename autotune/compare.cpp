#include "compare.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>
#include <regex>

#include "interleave.h"

namespace lull::autotune {
namespace {

constexpr int kMostRounds = 31;
constexpr double kSecondsEach = 0.5;

bool is_named(const std::string& given, std::string_view name) {
  return given.size() == name.size() && strncasecmp(given.data(), name.data(), name.size()) == 0;
}

/// In any letter case, and with spaces around the signs.
Knobs typed_knobs(const std::string& text) {
  std::string plain = std::regex_replace(text, std::regex(" ?([=,]) ?"), "$1");
  for (char& letter : plain)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  Knobs knobs = generators::parse_knobs(plain);
  if (std::ssize(knobs) < std::ranges::count(plain, '='))
    throw std::invalid_argument(text + ": a knob is given twice");
  return knobs;
}

/// One way to do the call.
struct Entrant {
  std::string label;
  Request request{};
  std::string fault{};
  std::vector<double> seconds{};
};

class Comparison {
 public:
  explicit Comparison(const CompareOptions& options)
      : options_(options),
        kernel_(options.kernel),
        testbed_(options.venue, emit::TunedSchedules()) {
    for (const std::string& schedule : options.schedules) {
      if (is_named(schedule, "all")) {
        field_.insert(field_.end(), {"tuned", "default", "unfused"});
        field_.insert(field_.end(), generators::kAutoschedulers.begin(),
                      generators::kAutoschedulers.end());
      } else {
        field_.push_back(schedule);
      }
    }
    for (const std::string& schedule : field_)
      (void)knobs_of(schedule);  // a typo should show at once
  }

  void run() {
    fmt::print("{} on {}\n", testbed_.target().name, testbed_.identify().model);
    for (const std::string& shape : options_.shapes) {
      const Call call = call_on(shape);
      std::vector<Entrant> entrants;
      entrants.reserve(field_.size());
      for (const std::string& schedule : field_) entrants.push_back(enter(schedule, call));
      race(entrants);
      fmt::print("{} on {}\n", kernel_.name, shape);
      print(entrants);
    }
  }

 private:
  /// Nothing for the ways that are no point of the kernel's space.
  [[nodiscard]] std::optional<Knobs> knobs_of(const std::string& schedule) const {
    const generators::Space space =
        generators::schedule_space(kernel_.key, testbed_.target().halide);
    if (is_named(schedule, "unfused") || autoscheduler_of(schedule)) return std::nullopt;
    if (is_named(schedule, "default")) return space.defaults();
    if (is_named(schedule, "tuned")) return testbed_.incumbent(kernel_);
    if (std::error_code too_long; std::filesystem::exists(schedule, too_long)) {
      const emit::Schedule found =
          emit::TunedSchedules(schedule).find(kernel_.key, testbed_.target());
      if (found.is_preferred) return found.knobs;
      throw std::invalid_argument(fmt::format("{} holds no schedule for {} on {}", schedule,
                                              kernel_.name, testbed_.target().name));
    }
    if (schedule.find('=') == std::string::npos) {
      throw std::invalid_argument(fmt::format(
          "schedule '{}': expected default, tuned, unfused, {}, all, a file, or knobs as {}",
          schedule, fmt::join(generators::kAutoschedulers, ", "),
          generators::to_string(space.defaults())));
    }
    Knobs knobs = typed_knobs(schedule);
    knobs.merge(testbed_.incumbent(kernel_));
    if (const auto objection = space.objection(knobs))
      throw std::invalid_argument(fmt::format("{}: {}", schedule, *objection));
    return knobs;
  }

  static std::optional<std::string> autoscheduler_of(const std::string& schedule) {
    for (const char* name : generators::kAutoschedulers) {
      if (is_named(schedule, name)) return name;
    }
    return std::nullopt;
  }

  Call call_on(const std::string& shape) {
    Call call = harness::call_for(kernel_.key, {});
    call.shape = harness::parse_shape(shape, call.is_product());
    if (has_images(call.op)) harness::lay_out_images(call, call.layout, options_.groups);
    // The rows form also serves a single value for all channels, which any shape has.
    if (call.op <= detail::Op::gate && kernel_.key.form == detail::Form::rows &&
        call.shape.size() < 3)
      call.parameters = harness::ParameterKind::constant;
    const auto& used = testbed_.kernels_used_by(call);
    if (!used.contains(kernel_.name)) {
      throw std::invalid_argument(fmt::format("a call on {} does not use that kernel, but {}",
                                              shape, fmt::join(used | std::views::keys, ", ")));
    }
    return call;
  }

  Entrant enter(const std::string& schedule, const Call& call) {
    Entrant entrant{schedule};
    const bool is_unfused = is_named(schedule, "unfused");
    if (is_unfused && harness::unfused(call).size() == 1)
      return {.label = schedule, .fault = "the call has only one step"};
    const Course course = testbed_.course(kernel_, call, is_unfused);
    Request& request = entrant.request =
        request_for(Task::check, testbed_.header(kernel_, {}), course);
    request.is_unfused = is_unfused;
    request.variants = {course.kernels.front()};  // which stands in for itself

    if (!is_unfused) {
      const std::optional<Knobs> knobs = knobs_of(schedule);
      const Sizes& sizes = testbed_.kernels_used_by(call).at(kernel_.name);
      const Candidate candidate =
          knobs ? testbed_.compile(kernel_, std::vector{*knobs}).front()
                : testbed_.compile(kernel_, generators::Autoschedule{
                                                *autoscheduler_of(schedule), options_.venue.threads,
                                                sizes.extents, sizes.integers});
      if (knobs)
        entrant.label = (schedule.find('=') == std::string::npos ? schedule + ": " : "") +
                        generators::to_string(*knobs);
      entrant.fault = candidate.fault;
      request.variants = {candidate.loadable};
    }
    if (entrant.fault.empty()) ask(entrant);
    request.task = Task::time_whole;
    request.rounds = 1;
    return entrant;
  }

  double ask(Entrant& entrant) {
    try {
      const Answer answer = testbed_.link().ask(entrant.request);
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
      std::vector<harness::Heat> heats;
      heats.reserve(entrants.size());
      for (Entrant& entrant : entrants) {
        heats.push_back(
            {1, [&](std::int64_t /*calls*/) { return entrant.fault.empty() ? ask(entrant) : 0; }});
      }
      const auto seconds = harness::interleave(heats, /*repetitions=*/1);
      for (std::size_t i = 0; i < entrants.size(); ++i)
        entrants[i].seconds.push_back(seconds[i].at(0));
    }
  }

  static void print(const std::vector<Entrant>& entrants) {
    const auto first = std::ranges::find(entrants, "", &Entrant::fault);
    for (const Entrant& entrant : entrants) {
      if (!entrant.fault.empty()) {
        fmt::print("{:>15}  {:<22}{}: {}\n", "failed", "", entrant.label,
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
                 entrant.label);
    }
  }

  const CompareOptions& options_;
  const CatalogEntry& kernel_;
  Testbed testbed_;
  std::vector<std::string> field_;
};

}  // namespace

void compare(const CompareOptions& options) { Comparison(options).run(); }

}  // namespace lull::autotune
