#include "report/charts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace lull::autotune {
namespace {

constexpr int kLeft = 52, kRight = 14, kTop = 10, kBottom = 38;

double fraction_along(const Axis& axis, double value) {
  const auto scaled = [&](double v) { return axis.is_logarithmic ? std::log(v) : v; };
  return std::clamp((scaled(value) - scaled(axis.low)) / (scaled(axis.high) - scaled(axis.low)),
                    0.0, 1.0);
}

/// A handful of round numbers.
std::vector<double> ticks_of(const Axis& axis) {
  std::vector<double> ticks;
  const double rough = axis.is_logarithmic ? axis.low : (axis.high - axis.low) / 5;
  double step = std::pow(10, std::floor(std::log10(rough)));
  if (!axis.is_logarithmic)
    step *= rough / step > 5 ? 10 : rough / step > 2 ? 5 : rough / step > 1 ? 2 : 1;
  for (int i = 0; i < 40; ++i) {
    const double tick = axis.is_logarithmic ? step * std::pow(10, i / 2) * (i % 2 == 0 ? 1 : 3)
                                            : (std::ceil(axis.low / step) + i) *
                                                  step;  // NOLINT(bugprone-integer-division)
    if (tick >= axis.low && tick <= axis.high) ticks.push_back(tick);
  }
  return ticks;
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const bool is_markup = std::string_view("&<>\"'").contains(letter);
    safe += is_markup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return safe;
}

Plot::Plot(int width, int height, Axis x, Axis y)
    : width_(width), height_(height), x_(std::move(x)), y_(std::move(y)) {
  for (const double tick : ticks_of(x_)) {
    line({{tick, y_.low}, {tick, y_.high}}, "grid");
    body_ += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{:g}</text>)",
                         across(tick), height - kBottom + 15, tick);
  }
  for (const double tick : ticks_of(y_)) {
    line({{x_.low, tick}, {x_.high, tick}}, "grid");
    body_ += fmt::format(R"(<text x="{}" y="{:.1f}" text-anchor="end">{:g}</text>)", kLeft - 6,
                         down(tick) + 4, tick);
  }
  body_ += fmt::format(R"(<text x="{}" y="{}" text-anchor="middle">{}</text>)",
                       (kLeft + width - kRight) / 2, height - 5, x_.label);
  body_ += fmt::format(
      R"svg(<text transform="translate(12 {}) rotate(-90)" text-anchor="middle">{}</text>)svg",
      (kTop + height - kBottom) / 2, y_.label);
}

double Plot::across(double x) const {
  return kLeft + fraction_along(x_, x) * (width_ - kLeft - kRight);
}
double Plot::down(double y) const {
  return height_ - kBottom - fraction_along(y_, y) * (height_ - kTop - kBottom);
}

void Plot::line(const std::vector<Mark>& marks, std::string_view style) {
  body_ += fmt::format(R"(<polyline class="{}" points=")", style);
  for (const Mark& mark : marks)
    body_ += fmt::format("{:.1f},{:.1f} ", across(mark.x), down(mark.y));
  body_ += R"("/>)";
}

void Plot::dots(const std::vector<Mark>& marks, std::string_view style, double radius) {
  for (const Mark& mark : marks) {
    body_ += fmt::format(
        R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="{}"><title>{}</title></circle>)", style,
        across(mark.x), down(mark.y), radius, escaped(mark.title));
  }
}

void Plot::label(const Mark& mark) {
  body_ += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="end">{}</text>)",
                       across(mark.x) - 4, down(mark.y) - 6, escaped(mark.title));
}

std::string Plot::svg(std::string_view description) const {
  return fmt::format(R"(<svg viewBox="0 0 {} {}" width="{}" role="img" aria-label="{}">{}</svg>)",
                     width_, height_, width_, escaped(description), body_);
}

std::string bar(double fraction) {
  return fmt::format(R"(<span class="bar"><span style="width:{:.0f}%"></span></span>)",
                     100 * std::clamp(fraction, 0.0, 1.0));
}

}  // namespace lull::autotune
