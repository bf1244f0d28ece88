#include "report/page.h"

#include <fmt/format.h>

#include <numeric>

#include "catalog/knobs.h"
#include "report/charts.h"
#include "report/workload_times.h"

namespace lull::autotune {
namespace {

constexpr const char* kHead = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">
<title>Lull tuning report</title>
<style>
:root { color-scheme: light dark; --ink: #1b2430; --faint: #5b6675; --rule: #dde2e8; --accent: #1769c2; --paper: #fff }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e8ee; --faint: #9aa5b3; --rule: #333c48; --accent: #6cb2ff; --paper: #14181e } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 1120px; margin: 2em auto; padding: 0 1em }
h2 { border-top: 2px solid var(--rule); padding-top: .8em } p { color: var(--faint); max-width: 52em }
table { border-collapse: collapse; width: 100% } th { text-align: left; color: var(--faint); font-weight: 500 }
td, th { padding: .3em .8em .3em 0; border-bottom: 1px solid var(--rule); vertical-align: top }
code, h4 { font: 13px ui-monospace, monospace; overflow-wrap: anywhere } h4 { margin: 0 0 .4em; font-weight: 600 }
a { color: var(--accent) } .number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.bar { display: inline-block; width: 90px; height: .7em; background: var(--rule) } .bar span { display: block; height: 100%; background: var(--accent) }
.cards { display: grid; grid-template-columns: repeat(auto-fill, minmax(340px, 1fr)); gap: 2em } .cards table { font-size: 13px }
svg { max-width: 100% } svg text { font-size: 12px; fill: var(--faint) } polyline { fill: none }
.grid { stroke: var(--rule) } .best { stroke: var(--accent); stroke-width: 2 } .roof { stroke: var(--ink); stroke-width: 1.5 }
.trial { fill: var(--faint); opacity: .45 } .winner { fill: var(--accent) }
</style>
<h1>Lull tuning report</h1>
)";

bool has_ratio(const Trial& trial) { return trial.is_right() && !trial.timings.empty(); }
double speed_up(const Trial& trial) { return 1 / trial.ratios().mean(); }
std::string knobs_of(const Trial& trial) { return generators::to_string(trial.schedule); }

/// Lets a long name break between its parts.
std::string name_in_html(const std::string& name) {
  std::string html;
  for (const char letter : escaped(name))
    html += letter + std::string(letter == '.' || letter == ',' ? "<wbr>" : "");
  return html;
}

std::string duration(double seconds) {
  return seconds >= 1      ? fmt::format("{:.2f} s", seconds)
         : seconds >= 1e-3 ? fmt::format("{:.2f} ms", 1e3 * seconds)
                           : fmt::format("{:.2f} µs", 1e6 * seconds);
}

std::string whole_workload(const WorkloadTimes& times) {
  if (times.whole.before == 0) return "";
  return fmt::format(
      "<h3>The whole workload</h3><p>The timed calls take <b>{}</b> with the default schedules and "
      "<b>{}</b> with the winners: "
      "a speed-up of <b>{:.2f}×</b>. Each call counts as often as the workload makes it. Kernels "
      "are raced one at a time, and this combines their savings.</p>",
      duration(times.whole.before), duration(times.whole.after),
      times.whole.before / times.whole.after);
}

std::string speed_ups(const TaskLogs& logs, const WorkloadTimes& times) {
  std::string rows;
  for (const auto& [key, task] : logs) {
    const Trial* winner = task.winner();
    rows += fmt::format(R"(<tr><td><a href="#task{}"><code>{}</code></a><td class="number">{})",
                        task.number, name_in_html(key.first), task.trials.size());
    if (winner == nullptr) {
      rows += R"(<td colspan="5">no race was finished)";
      continue;
    }
    if (const auto own = times.of_winner.find(winner); own != times.of_winner.end()) {
      const auto [before, after] = own->second;
      rows +=
          fmt::format(R"(<td class="number">{}<td class="number">{}<td class="number">{} {:.0f}%)",
                      duration(before), duration(after), bar(before / times.whole.before),
                      100 * before / times.whole.before);
    } else {
      rows += R"(<td colspan="3">)";
    }
    const std::string doubt = winner->stage == Trial::kEstimate
                                  ? "estimated"
                                  : fmt::format("± {:.0f}%", 100 * winner->ratios().noise());
    rows += fmt::format(R"(<td class="number">{:.2f}× {}<td><code>{}</code>)", speed_up(*winner),
                        doubt, name_in_html(knobs_of(*winner)));
  }
  return "<h3>Kernels</h3><p>A kernel's time is summed over its timed calls, and its share is of "
         "the whole workload with the default schedules. "
         "On a GPU both include the call's other kernels. The speed-up is the geometric mean over "
         "those calls.</p>"
         R"(<table><tr><th>Kernel<th class="number">Trials<th class="number">Default<th class="number">Winner<th class="number">Share<th class="number">Speed-up<th>Schedule)" +
         rows + "</table>";
}

std::string convergence(const TaskLog& task) {
  std::vector<Mark> tried, best{{0, 1}};
  double count = 0;
  for (const Trial* trial : task.trials) {
    ++count;
    if (!has_ratio(*trial)) continue;
    tried.push_back({count, speed_up(*trial), knobs_of(*trial)});
    best.push_back({count, best.back().y});
    if (trial->outcome == Trial::kOk)
      best.push_back({count, std::max(best.back().y, speed_up(*trial))});
  }
  if (tried.empty()) return "";
  const double slowest = std::ranges::min(tried, {}, &Mark::y).y;
  Plot plot(350, 190, {"trial", 0, std::max(count, 5.0)},
            {"speed-up", std::min(slowest, 1.0) - 0.02, best.back().y + 0.04});
  plot.dots(tried, "trial", 2.5);
  plot.line(best, "best");
  return plot.svg("The speed-up of each trial, and the best so far");
}

/// For each knob, the share of the variance in log time that lies between its values.
std::string knob_effects(const TaskLog& task) {
  using Samples = std::vector<double>;
  std::map<std::string, std::map<int, Samples>> knobs;
  Samples all;
  for (const Trial* trial : task.trials) {
    if (!has_ratio(*trial)) continue;
    all.push_back(std::log(trial->ratios().mean()));
    for (const auto& [name, value] : trial->schedule) knobs[name][value].push_back(all.back());
  }
  if (all.empty()) return "";
  const auto mean_of = [](const Samples& logs) {
    return std::reduce(logs.begin(), logs.end()) / static_cast<double>(logs.size());
  };
  const double mean = mean_of(all);
  double variance = 0;
  for (const double log : all) variance += std::pow(log - mean, 2);

  std::multimap<double, std::string, std::greater<>> rows;
  for (const auto& [name, values] : knobs) {
    if (values.size() < 2 || variance == 0) continue;
    double between = 0;
    for (const auto& [value, logs] : values)
      between += static_cast<double>(logs.size()) * std::pow(mean_of(logs) - mean, 2);
    const auto best = std::ranges::min_element(
        values, {}, [&](const auto& entry) { return mean_of(entry.second); });
    rows.emplace(
        between,
        fmt::format(
            R"(<tr><td><code>{}</code><td>{}<td class="number">{:.0f}%<td class="number">{})",
            escaped(name), bar(between / variance), 100 * between / variance, best->first));
  }
  std::string table =
      R"(<table><tr><th>Knob<th colspan="2">Explains<th class="number">Best on average)";
  for (const auto& [share, row] : rows) table += row;
  return table + "</table>";
}

std::string searches(const TaskLogs& logs) {
  std::string cards;
  for (const auto& [key, task] : logs) {
    cards += fmt::format(R"(<section id="task{}"><h4>{}</h4>{}{}</section>)", task.number,
                         name_in_html(key.first), convergence(task), knob_effects(task));
  }
  return "<h3>Convergence, and which knobs matter</h3><p>A dot is a trial, and the line is the "
         "best so far. A knob explains the share of "
         "the variance in time that lies between its values. The search favours good schedules, so "
         "these are no controlled effects.</p>"
         R"(<div class="cards">)" +
         cards + "</div>";
}

std::string roofline(const TaskLogs& logs) {
  std::vector<Mark> defaults, winners;
  harness::Limits limits;
  for (const auto& [key, task] : logs) {
    const Trial* winner = task.winner();
    if (winner == nullptr) continue;
    limits = {std::max(limits.flops, winner->limits.flops),
              std::max(limits.bytes, winner->limits.bytes)};
    for (const Timing& timing : winner->timings) {
      if (timing.flops <= 0 || timing.bytes <= 0) continue;
      const auto mark = [&](const std::vector<double>& seconds) {
        const double rate = timing.flops / harness::median(seconds) / 1e9;
        return Mark{timing.flops / timing.bytes, rate,
                    fmt::format("{} on {}: {:.3g} GFLOP/s", key.first, timing.shape, rate)};
      };
      defaults.push_back(mark(timing.default_seconds));
      winners.push_back(mark(timing.seconds));
    }
  }
  if (winners.empty()) return "";

  const double peak = limits.flops / 1e9, bandwidth = limits.bytes / 1e9;
  const bool has_roof = peak > 0 && bandwidth > 0;  // a GPU's is not measured
  const Axis x{
      "FLOP per byte", std::ranges::min(winners, {}, &Mark::x).x / 2,
      2 * std::max(std::ranges::max(winners, {}, &Mark::x).x, has_roof ? 2 * peak / bandwidth : 0),
      true};
  const double lowest =
      std::min(std::ranges::min(defaults, {}, &Mark::y).y, has_roof ? x.low * bandwidth : INFINITY);
  Plot plot(760, 380, x,
            {"GFLOP/s", lowest / 1.2,
             1.6 * std::max(std::ranges::max(winners, {}, &Mark::y).y, peak), true});
  if (has_roof) {
    plot.line(
        {{x.low, std::min(x.low * bandwidth, peak)}, {peak / bandwidth, peak}, {x.high, peak}},
        "roof");
    plot.label({x.high, peak, fmt::format("{:.0f} GFLOP/s, {:.0f} GB/s", peak, bandwidth)});
  }
  plot.dots(defaults, "trial", 3);
  plot.dots(winners, "winner", 4);
  return "<h3>Roofline</h3><p>Each call with its winner (blue) and with the default (grey). Work "
         "is counted from the formulas. The roof is the "
         "measured FMA peak and the bandwidth of main memory, so a call that fits a cache can lie "
         "above its slope.</p>" +
         plot.svg("Speed against arithmetic intensity");
}

std::string failures(const TaskLogs& logs) {
  std::string rows;
  for (const auto& [key, task] : logs) {
    for (const Trial* trial : task.trials) {
      if (trial->is_right()) continue;
      rows +=
          fmt::format("<tr><td><code>{}</code><td><code>{}</code><td>{}", name_in_html(key.first),
                      name_in_html(knobs_of(*trial)), escaped(trial->outcome));
    }
  }
  return "<h3>Failures</h3>" +
         (rows.empty() ? "<p>No candidate failed to compile, crashed, hung or was wrong.</p>"
                       : "<table><tr><th>Kernel<th>Schedule<th>Cause" + rows + "</table>");
}

}  // namespace

bool is_report(const std::string& text) {
  const std::string_view head = kHead;
  return text.starts_with(head.substr(0, head.find("<style>")));
}

std::string report_on(const std::vector<Trial>& trials) {
  if (trials.empty()) throw std::runtime_error("the logs hold no trial");
  std::map<std::tuple<std::string, std::string, int>, TaskLogs> setups;
  int count = 0;
  for (const Trial& trial : trials) {
    TaskLog& task =
        setups[{trial.machine, trial.target, trial.threads}][{trial.kernel, trial.fingerprint}];
    if (task.trials.empty()) task.number = ++count;
    task.trials.push_back(&trial);
  }
  std::string page = kHead;
  for (const auto& [setup, logs] : setups) {
    const auto& [machine, target, threads] = setup;
    const WorkloadTimes times(logs);
    page += fmt::format("<h2>{} on {}, {} thread{}</h2>\n{}\n{}\n{}\n{}\n{}\n", escaped(target),
                        escaped(machine), threads, threads == 1 ? "" : "s", whole_workload(times),
                        speed_ups(logs, times), roofline(logs), searches(logs), failures(logs));
  }
  return page + "</html>\n";
}

}  // namespace lull::autotune
