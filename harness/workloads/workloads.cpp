#include "workloads/workloads.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <map>
#include <regex>

#include "reference/reference.h"
#include "support/files.h"
#include "support/suggest.h"
#include "workloads/csv.h"

namespace lull::harness {
namespace {

constexpr std::size_t kMaxCellLength = 200;
constexpr double kMaxElements = 0x1p33;

/// Lower case, with spaces and hyphens as underscores.
std::string keyword(std::string text) {
  for (char& letter : text) {
    letter = letter == ' ' || letter == '-'
                 ? '_'
                 : static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return text;
}

/// The position of each column, by its name.
using Header = std::multimap<std::string, std::size_t, std::less<>>;

Header header_of(const Cells& cells) {
  Header header;
  for (const std::string& cell : cells) header.emplace(keyword(cell), header.size());
  return header;
}

class Row {
 public:
  Row(const Header& header, const Cells& cells) : header_(header), cells_(cells) {}

  [[nodiscard]] std::string text(std::string_view column) const {
    if (header_.count(column) > 1)
      throw std::invalid_argument(fmt::format("the header has more than one '{}' column", column));
    const auto found = header_.find(column);
    if (found == header_.end() || found->second >= cells_.size()) return "";
    if (cells_[found->second].size() > kMaxCellLength) {
      throw std::invalid_argument(
          fmt::format("{} is longer than {} characters", column, kMaxCellLength));
    }
    return cells_[found->second];
  }

  /// 0 for an empty cell. Spreadsheets may write 32 as 32.0, and a large number as 1.2E+11.
  [[nodiscard]] double whole_number(std::string_view column, int least = 1) const {
    static const std::regex whole(R"(\d{1,18}([.,]0{1,2})?|\d([.,]\d+)?[eE]\+?[01]?\d)");
    std::string digits = text(column);
    if (digits.empty()) return 0;
    const bool is_whole = std::regex_match(digits, whole);
    std::ranges::replace(digits, ',', '.');
    double number = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    if (is_whole && number >= least && number == std::floor(number)) return number;
    throw std::invalid_argument(
        fmt::format("{} is '{}'; expected a whole number{}, with no separators", column,
                    text(column), least > 0 ? " above 0" : ""));
  }

  [[nodiscard]] int small_number(std::string_view column) const {
    constexpr int kLargest = 1024;
    const double number = whole_number(column, /*least=*/0);
    if (number <= kLargest) return static_cast<int>(number);
    throw std::invalid_argument(
        fmt::format("{} is '{}'; expected at most {}", column, text(column), kLargest));
  }

  /// The position of the cell's keyword among `names`, or nothing for an empty cell.
  template <class Enum>
  [[nodiscard]] std::optional<Enum> choice(std::string_view column,
                                           std::span<const std::string_view> names) const {
    const std::string word = keyword(text(column));
    if (word.empty()) return std::nullopt;
    const auto found = std::ranges::find(names, word);
    if (found != names.end()) return static_cast<Enum>(found - names.begin());
    throw std::invalid_argument(fmt::format("{} is '{}'; expected one of {}.{}", column,
                                            text(column), fmt::join(names, ", "),
                                            did_you_mean(word, names)));
  }

  /// The same among some values of an enumeration.
  template <class Enum>
  [[nodiscard]] std::optional<Enum> one_of(std::string_view column,
                                           std::initializer_list<Enum> values) const {
    std::vector<std::string_view> names;
    for (const Enum value : values) names.push_back(name_of(value));
    const auto index = choice<std::size_t>(column, names);
    return index ? std::optional(values.begin()[*index]) : std::nullopt;
  }

 private:
  const Header& header_;
  const Cells& cells_;
};

/// Rows that are pages apart behave alike as long as they fall into the same sets of the caches. So
/// a row of a large tensor can be timed without that tensor's memory.
int shortened_padding(double padding) {
  constexpr double kPeriod = 4096;
  return static_cast<int>(padding < kPeriod ? padding : kPeriod + std::fmod(padding, kPeriod));
}

void expand(const Row& row, std::vector<Workload>& workloads) {
  constexpr auto kLayouts = std::to_array<std::string_view>({"channels_last", "channels_first"});
  const auto op = row.choice<Op>("op", names_of(Op{}));
  if (!op) throw std::invalid_argument("op is empty");

  Call call{.op = *op,
            .dtype = row.choice<DType>("dtype", names_of(DType{})).value_or(DType::f32),
            .bias = usually_has_bias(*op)};
  call.shape = parse_shape(row.text("shape"), call.is_product());
  call.inputs = row.choice<Inputs>("inputs", names_of(Inputs{})).value_or(Inputs::usual);
  call.row_padding = shortened_padding(row.whole_number("row_padding", /*least=*/0));
  if (const auto type = row.choice<DType>("weight_dtype", names_of(DType{}));
      type && call.is_product()) {
    call.weight_dtype = *type;
    if (call.type_of_weights() != *type) {
      throw std::invalid_argument(
          fmt::format("weight_dtype is {}; with a dtype of {} it has to be the same",
                      name_of(*type), name_of(call.dtype)));
    }
  }
  const auto layout = row.choice<Layout>("layout", kLayouts);
  if (has_images(*op)) {
    lay_out_images(call, layout.value_or(Layout::channels_first),
                   static_cast<std::int64_t>(std::min(row.whole_number("groups"), 1e18)));
  } else if (layout && is_elementwise(*op)) {
    call.layout = *layout;
  }

  std::vector<std::string> activations{"swish", "hesitation"};
  if (const std::string given = keyword(row.text("activation")); !given.empty()) {
    activations = {std::string(reference_for(given == "silu" ? "swish" : given).name)};
  }
  std::vector<Phase> phases{Phase::forward, Phase::backward};
  if (call.is_product() || *op == Op::batch_norm)
    phases.insert(phases.begin() + 1, Phase::training);
  if (const auto given = row.choice<Phase>("pass", names_of(Phase{}))) phases = {*given};

  constexpr auto kAnswers = std::to_array<std::string_view>({"no", "yes", "false", "true"});
  const auto parameters = row.one_of(
      "parameters", {ParameterKind::constant, ParameterKind::scalar, ParameterKind::per_channel});
  std::optional<bool> learns;
  if (const auto answer = row.choice<int>("learns", kAnswers)) learns = *answer % 2 == 1;
  const auto weights =
      row.one_of("weights", {RightLayout::packed, RightLayout::out_in, RightLayout::in_out});

  for (const std::string& activation : activations) {
    for (const Phase phase : phases) {
      call.activation = activation;
      call.phase = phase;
      const bool can_learn = reference_for(activation).signature().trainable != 0;
      const bool usually = usually_learns(activation);
      call.parameters =
          parameters.value_or(usually ? ParameterKind::per_channel : ParameterKind::constant);
      call.parameter_gradients = can_learn && learns.value_or(usually) && phase == Phase::backward;
      call.weights =
          weights.value_or(phase == Phase::forward ? RightLayout::packed : RightLayout::out_in);
      workloads.push_back(
          {row.text("name"), call, row.whole_number("count"), row.small_number("threads")});
    }
  }
}

constexpr const char* kOpenQuote = "a quote opens here, and takes in the rows below; close it";

/// Whether the cells hold an operation and a shape, in any columns.
bool looks_like_a_row(const Cells& cells) {
  const auto is_op = [](const std::string& cell) { return parse<Op>(keyword(cell)).has_value(); };
  const auto is_shape = [](const std::string& cell) {
    return !cell.empty() && std::isdigit(static_cast<unsigned char>(cell[0])) != 0;
  };
  return std::ranges::any_of(cells, is_op) && std::ranges::any_of(cells, is_shape);
}

/// A quoted cell may have several lines. But if one of them is a row, then a quote was left open
/// and a later one happened to close it.
bool hides_rows(const Cells& cells, char separator) {
  const auto has_lines = [](const std::string& cell) { return cell.find('\n') != cell.npos; };
  if (std::ranges::none_of(cells, has_lines)) return false;
  std::string text = fmt::format("{}", fmt::join(cells, std::string_view(&separator, 1)));
  std::erase(text, '"');
  int rows = 0;
  Records lines(text, separator);
  for (Cells line; !(line = lines.next()).empty();)
    rows += static_cast<int>(looks_like_a_row(line));
  return rows > (looks_like_a_row(cells) ? 1 : 0);  // the record itself may be one
}

/// Passes over any titles. Nothing if there is no header with this separator.
std::optional<Header> find_header(Records& records) {
  int stray_row = 0;
  for (Cells cells; !(cells = records.next()).empty();) {
    Header header = header_of(cells);
    if (header.count("op") == 1 && header.count("shape") == 1) {
      if (records.has_open_quote() || hides_rows(cells, records.separator()))
        throw std::invalid_argument(kOpenQuote);
      if (stray_row == 0) return header;
      throw std::invalid_argument(
          fmt::format("the header comes after a row on line {}; move it up", stray_row));
    }
    if (stray_row == 0 && !cells[0].starts_with('#') && looks_like_a_row(cells))
      stray_row = records.line();
  }
  return std::nullopt;
}

std::vector<Workload> read_rows(Records& records, Header header) {
  std::vector<Workload> workloads;
  for (Cells cells; !(cells = records.next()).empty();) {
    if (records.has_open_quote() || hides_rows(cells, records.separator()))
      throw std::invalid_argument(kOpenQuote);
    const Row row(header, cells);
    if (keyword(row.text("op")) == "op") {  // a file that was appended, with columns of its own
      header = header_of(cells);
      continue;
    }
    if (cells[0].starts_with('#') && row.text("shape").empty()) continue;
    if (std::any_of(cells.begin() + std::min(std::ssize(header), std::ssize(cells)), cells.end(),
                    [](const std::string& cell) { return !cell.empty(); })) {
      throw std::invalid_argument("the row has more cells than the header");
    }
    expand(row, workloads);
  }
  if (workloads.empty()) throw std::invalid_argument("no rows below the header");
  return workloads;
}

}  // namespace

std::vector<std::int64_t> parse_shape(const std::string& text, bool is_product) {
  static const std::regex whole(R"(\d{1,10}( *(x|X|\*|×) *\d{1,10}){0,5})");
  static const std::regex number(R"(\d+)");
  if (!std::regex_match(text, whole)) {
    throw std::invalid_argument(
        fmt::format("shape is '{}'; expected up to 6 sizes, such as 250x1024", text));
  }
  std::vector<std::int64_t> shape;
  double elements = 1;
  for (auto size = std::sregex_iterator(text.begin(), text.end(), number);
       size != std::sregex_iterator(); ++size) {
    shape.push_back(std::stoll(size->str()));
    elements *= static_cast<double>(shape.back());
  }
  if (is_product && shape.size() != 3) {
    throw std::invalid_argument(fmt::format("shape is '{}'; a product's is rows x in x out", text));
  }
  // A product's largest operand lacks only the smallest of the sizes.
  if (elements == 0 ||
      elements / static_cast<double>(is_product ? std::ranges::min(shape) : 1) > kMaxElements) {
    throw std::invalid_argument(
        fmt::format("shape is '{}'; an operand must have 1 to 2^33 elements", text));
  }
  return shape;
}

void lay_out_images(Call& call, Layout layout, std::int64_t groups) {
  if (call.shape.size() < 2) {
    throw std::invalid_argument(fmt::format("shape is '{}'; {} needs N x C and any further sizes",
                                            call.shape_text(), name_of(call.op)));
  }
  const std::int64_t channels = call.shape[1];
  call.layout = layout;
  if (layout == Layout::channels_last)
    std::rotate(call.shape.begin() + 1, call.shape.begin() + 2, call.shape.end());
  if (call.op != Op::group_norm) return;

  call.groups = groups;
  if (groups <= 0 || channels % call.groups != 0) {
    throw std::invalid_argument(fmt::format("groups is {}; expected a divisor of the {} channels",
                                            groups == 0 ? "empty" : std::to_string(groups),
                                            channels));
  }
}

std::vector<Workload> in_each_type(const std::vector<Workload>& rows,
                                   const std::vector<std::string>& types) {
  if (types.empty()) return rows;
  std::vector<Workload> all;
  for (const std::string& name : types) {
    const DType type = parse<DType>(name).value();
    for (Workload row : rows) {
      if (row.call.type_of_weights() != row.call.dtype && type != DType::f32) continue;
      row.call.dtype = type;
      all.push_back(row);
    }
  }
  return all;
}

std::vector<Workload> read_workloads(const std::filesystem::path& file) {
  std::string text = read_users_file(file);
  if (text.starts_with("\ufeff")) text.erase(0, 3);

  int open_quote = 0;
  for (const char separator : {',', ';', '\t', '|'}) {
    Records records(text, separator);
    try {
      if (const auto header = find_header(records)) return read_rows(records, *header);
    } catch (const std::invalid_argument& error) {
      throw std::runtime_error(
          fmt::format("{}:{}: {}", file.string(), records.line(), error.what()));
    }
    if (open_quote == 0 && records.has_open_quote()) open_quote = records.line();
  }
  if (open_quote > 0)
    throw std::runtime_error(fmt::format("{}:{}: {}", file.string(), open_quote, kOpenQuote));
  throw std::runtime_error(
      fmt::format("{}: no header row with one 'op' and one 'shape' column; expected CSV in UTF-8",
                  file.string()));
}

}  // namespace lull::harness
