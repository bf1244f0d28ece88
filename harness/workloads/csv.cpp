#include "workloads/csv.h"

#include <fmt/format.h>

#include <algorithm>

namespace lull::harness {

Cells Records::next() {
  Cells cells;
  while (!text_.empty()) {
    read_record(cells);
    if (std::ranges::all_of(cells, &std::string::empty)) continue;
    if (++rows_ > kMaxRows)
      throw std::invalid_argument(fmt::format("the file has more than {} rows", kMaxRows));
    return cells;
  }
  return {};
}

void Records::read_record(Cells& cells) {
  line_ = next_line_;
  cells.assign(1, "");
  bool quoted = false;
  while (!text_.empty()) {
    const char letter = take();
    std::string& cell = cells.back();
    if (letter == '"' && quoted && text_.starts_with('"')) {
      cell += take();
    } else if (letter == '"' && (quoted || cell.empty())) {
      quoted = !quoted;
    } else if (quoted || (letter != separator_ && letter != '\n')) {
      if (!cell.empty() || (letter != ' ' && letter != '\t')) cell += letter;
    } else if (letter == '\n') {
      break;
    } else if (cells.size() < kMaxCells) {
      cells.emplace_back();
    } else {
      throw std::invalid_argument(fmt::format("the row has more than {} cells", kMaxCells));
    }
  }
  has_open_quote_ |= quoted;
  for (std::string& cell : cells) cell.erase(cell.find_last_not_of(" \t") + 1);
}

char Records::take() {
  const bool is_hard_space = text_.starts_with("\u00a0");
  const char letter = is_hard_space ? ' ' : text_.front();
  text_.remove_prefix(is_hard_space || text_.starts_with("\r\n") ? 2 : 1);
  if (letter != '\r' && letter != '\n') return letter;
  ++next_line_;
  return '\n';
}

}  // namespace lull::harness
