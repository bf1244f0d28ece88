#pragma once

#include <string>
#include <vector>

namespace lull::harness {

using Cells = std::vector<std::string>;

/// Reads records by the rules of RFC 4180, with any kind of line end.
class Records {
 public:
  static constexpr int kMaxRows = 100'000;
  static constexpr std::size_t kMaxCells = 16'384;  // a spreadsheet's whole width

  Records(std::string_view text, char separator) : text_(text), separator_(separator) {}

  /// The next record that is not blank, with its cells trimmed, or no cells at the end. Throws
  /// std::invalid_argument past the limits.
  Cells next();

  /// Where that record starts.
  [[nodiscard]] int line() const { return line_; }

  /// Whether that record has a quote that is never closed, and so took the rest of the text.
  [[nodiscard]] bool has_open_quote() const { return has_open_quote_; }

  [[nodiscard]] char separator() const { return separator_; }

 private:
  void read_record(Cells& cells);
  char take();

  std::string_view text_;
  char separator_;
  int rows_ = 0, line_ = 0, next_line_ = 1;
  bool has_open_quote_ = false;
};

}  // namespace lull::harness
