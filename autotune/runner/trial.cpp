#include "trial.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <fstream>

namespace lull::autotune {
namespace {

using nlohmann::json;

/// Every line starts so, which tells one that was cut short from text that is no log.
constexpr std::string_view kStart = R"({"format":)";
constexpr std::size_t kLongestLine = 1 << 20;

/// Format 1 had a line for each shape, and no times of the default.
Trial from_format_1(const json& line) {
  Trial trial{.machine = line.at("machine"),
              .target = line.at("target"),
              .threads = line.at("threads"),
              .kernel = line.at("kernel"),
              .stage = Trial::kSearch,
              .schedule = line.at("schedule"),
              .outcome = line.at("outcome")};
  const std::vector<double> seconds = line.at("seconds");
  const std::string shape =
      fmt::format("{}", fmt::join(line.at("shape").get<std::vector<std::int64_t>>(), "x"));
  if (!seconds.empty()) trial.timings = {{.shape = shape, .seconds = seconds}};
  return trial;
}

Trial parse(const json& line) {
  if (line.at("format") == 1) return from_format_1(line);
  if (line.at("format") != Trial::kFormat) {
    throw std::invalid_argument(fmt::format("it has format {}, and this Lull reads up to {}",
                                            line.at("format").dump(), Trial::kFormat));
  }
  const Trial trial = line;
  const auto is_sound = [](const Timing& timing) {
    const auto is_time = [](double seconds) { return seconds > 0; };
    return !timing.seconds.empty() && timing.seconds.size() == timing.default_seconds.size() &&
           std::ranges::all_of(timing.seconds, is_time) &&
           std::ranges::all_of(timing.default_seconds, is_time);
  };
  if (!std::ranges::all_of(trial.timings, is_sound) ||
      ((trial.is_right() || trial.chosen) && trial.timings.empty()))
    throw std::invalid_argument(
        "expected a time above 0 for the candidate and the default in each round");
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
    const std::string_view text(buffer.data(), buffer.find('\0'));
    if (text.find_first_not_of(" \t\r") == std::string_view::npos) continue;

    // Concatenating puts the next log's first line right behind one that was cut short.
    const std::size_t start = text.rfind(kStart);
    json line = json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (line.is_discarded() &&
        (text.starts_with(kStart) || kStart.starts_with(text) || start != std::string_view::npos)) {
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
  for (const Timing& timing : std::span(timings).first(std::min(calls, timings.size()))) {
    if (!timing.default_seconds.empty())
      all.add(timing.seconds, timing.default_seconds, timing.weight());
  }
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
