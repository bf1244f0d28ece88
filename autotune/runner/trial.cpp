#include "runner/trial.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

#include "support/json_checks.h"
#include "support/knob_names.h"

namespace lull::autotune {
namespace {

using nlohmann::json;

/// Every line starts so, which tells one that was cut short from text that is no log.
constexpr std::string_view kStart = R"({"format":)";
constexpr std::size_t kLongestLine = 1 << 20;

/// Within these, no ratio or rate that is worked out from a trial overflows.
bool is_time(double seconds) { return seconds >= 1e-15 && seconds <= 1e9; }
bool is_amount(double amount) { return amount == 0 || (amount >= 1e-15 && amount <= 1e30); }

void check_numbers(const Trial& trial) {
  bool are_amounts =
      is_amount(trial.elapsed) && is_amount(trial.limits.flops) && is_amount(trial.limits.bytes);
  bool are_times = !trial.timings.empty() || !(trial.is_right() || trial.chosen);
  for (const Timing& timing : trial.timings) {
    are_amounts &= is_amount(timing.count) && is_amount(timing.flops) && is_amount(timing.bytes) &&
                   timing.share >= 0 && timing.share <= 1;
    are_times &= !timing.seconds.empty() &&
                 timing.seconds.size() == timing.default_seconds.size() &&
                 std::ranges::all_of(timing.seconds, is_time) &&
                 std::ranges::all_of(timing.default_seconds, is_time);
  }
  if (!are_amounts) throw std::invalid_argument("expected counts and amounts from 0 to 1e30");
  if (!are_times)
    throw std::invalid_argument(
        "expected a time above 0 for the candidate and the default in each round");
}

Trial parse(const json& line) {
  const int format = harness::whole_number(line.at("format"), "format", 1);
  if (format != Trial::kFormat) {
    throw std::invalid_argument(
        fmt::format("it has format {}, and this Lull reads format {}", format, Trial::kFormat));
  }
  harness::whole_number(line.at("threads"), "threads", 1);
  harness::check_knobs(line.at("schedule"));
  // Of a timing's fields, only `call` and `share` may be missing.
  for (const json& timing : line.at("timings")) {
    for (const char* name : {"shape", "count", "flops", "bytes", "seconds", "default_seconds"})
      std::ignore = timing.at(name);
  }
  Trial trial = line;
  trial.schedule = harness::with_current_names(trial.schedule);
  check_numbers(trial);
  return trial;
}

void read_log(const std::filesystem::path& file, std::vector<Trial>& trials) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream || is_directory(file)) throw std::runtime_error("cannot read " + file.string());
  std::string buffer(kLongestLine, '\0');
  for (int number = 1; !stream.eof(); ++number) {
    const auto where = [&](std::string_view cause) {
      return fmt::format("{}:{}: {}", file.string(), number, cause);
    };
    stream.getline(buffer.data(), std::ssize(buffer));
    if (stream.fail() && !stream.eof())
      throw std::runtime_error(where("not a tuning log: the line is longer than 1 MiB"));
    // By its length, since a crash can leave zeros in a file. The count takes in the line's end.
    const std::string_view text(buffer.data(), stream.gcount() - (stream.eof() ? 0 : 1));
    if (text.find_first_not_of(" \t\r") == std::string_view::npos) continue;

    // Concatenating puts the next log's first line right behind one that was cut short.
    const std::size_t start = text.rfind(kStart);
    json line = json::parse(text, nullptr, /*allow_exceptions=*/false);
    const bool is_zeros = text.find_first_not_of('\0') == std::string_view::npos;
    if (line.is_discarded() &&
        (kStart.starts_with(text) || is_zeros || start != std::string_view::npos)) {
      fmt::print(stderr, "lull: {}\n", where("passing over a trial that was cut short"));
      if (start != std::string_view::npos)
        line = json::parse(text.substr(start), nullptr, /*allow_exceptions=*/false);
      if (line.is_discarded()) continue;
    }
    try {
      if (line.is_discarded())
        throw std::invalid_argument("not a tuning log: expected a line of JSON");
      trials.push_back(parse(line));
    } catch (const json::exception& error) {
      throw std::runtime_error(where(std::string("not a trial: ") + error.what()));
    } catch (const std::invalid_argument& error) {
      throw std::runtime_error(where(error.what()));
    }
  }
}

}  // namespace

Ratios Trial::ratios(std::size_t calls) const {
  Ratios all;
  for (const Timing& timing : std::span(timings).first(std::min(calls, timings.size())))
    all.add(timing.seconds, timing.default_seconds, timing.weight());
  return all;
}

std::string Trial::line() const {
  const std::string fields = json(*this).dump(-1, ' ', false, json::error_handler_t::replace);
  return fmt::format("{}{},{}\n", kStart, kFormat, fields.substr(1));
}

std::vector<Trial> read_logs(const std::vector<std::filesystem::path>& files) {
  std::vector<Trial> trials;
  for (const std::filesystem::path& file : files) read_log(file, trials);
  return trials;
}

void append_to_log(const std::filesystem::path& file, const std::vector<Trial>& trials) {
  std::string lines;
  for (const Trial& trial : trials) lines += trial.line();
  const int descriptor = open(file.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  std::string_view left = lines;
  ssize_t written = 0;
  while (descriptor >= 0 && !left.empty() &&
         (written = write(descriptor, left.data(), left.size())) > 0)
    left.remove_prefix(written);
  if (descriptor < 0 || close(descriptor) != 0 || !left.empty())
    throw std::system_error(errno, std::generic_category(), "cannot write " + file.string());
}

}  // namespace lull::autotune
