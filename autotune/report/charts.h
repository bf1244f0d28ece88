// Small charts as inline SVG. Their looks come from the page's style sheet.
#pragma once

#include <string>
#include <vector>

namespace lull::autotune {

/// Text from a log, made safe for an element or an attribute.
std::string escaped(std::string_view text);

struct Mark {
  double x, y;
  std::string title{};  // shown on hovering
};

struct Axis {
  std::string label;
  double low, high;
  bool is_logarithmic = false;
};

class Plot {
 public:
  Plot(int width, int height, Axis x, Axis y);

  /// `style` is a class of the style sheet.
  void line(const std::vector<Mark>& marks, std::string_view style);
  void dots(const std::vector<Mark>& marks, std::string_view style, double radius);
  void label(const Mark& mark);

  [[nodiscard]] std::string svg(std::string_view description) const;

 private:
  [[nodiscard]] double across(double x) const;
  [[nodiscard]] double down(double y) const;

  int width_, height_;
  Axis x_, y_;
  std::string body_;
};

/// A horizontal bar that fills `fraction` of its cell.
std::string bar(double fraction);

}  // namespace lull::autotune
