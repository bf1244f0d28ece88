#include "support/files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <regex>

namespace lull::harness {

namespace fs = std::filesystem;

namespace {

/// Stops soon after `limit`, since the file may be a pipe that never ends.
std::string read_up_to(const Path& file, std::size_t limit) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream || fs::is_directory(file)) throw std::runtime_error("cannot read " + file.string());
  std::string text;
  for (std::array<char, 1 << 14> block{}; stream && text.size() <= limit;)
    text.append(block.data(), stream.read(block.data(), block.size()).gcount());
  if (stream.bad()) throw std::runtime_error("cannot read " + file.string());
  return text;
}

}  // namespace

std::string read_file(const Path& file) { return read_up_to(file, SIZE_MAX); }

std::string read_users_file(const Path& file) {
  constexpr std::size_t kLimit = 16 << 20;
  std::string text = read_up_to(file, kLimit);
  if (text.size() > kLimit) throw std::runtime_error(file.string() + ": larger than 16 MiB");
  return text;
}

void replace_file(const Path& file, const std::string& contents) {
  if (fs::is_symlink(file) && fs::exists(file)) return replace_file(fs::canonical(file), contents);
  if (fs::is_regular_file(file) && fs::file_size(file) == contents.size() &&
      read_file(file) == contents)
    return;
  fs::create_directories(fs::absolute(file).parent_path());
  const Path temporary = temporary_beside(file);
  std::ofstream stream(temporary, std::ios::binary);
  stream << contents;
  stream.close();
  if (!stream) {
    const std::error_code cause(errno, std::generic_category());
    fs::remove(temporary);
    throw std::system_error(cause, "cannot write " + file.string());
  }
  fs::rename(temporary, file);
}

void refuse_to_overwrite(const Path& file,
                         const std::function<bool(const std::string&)>& is_lulls) {
  constexpr std::size_t kLargest = 256 << 20;  // far more than Lull writes to any file
  if (!fs::exists(fs::symlink_status(file))) return;
  if (fs::is_regular_file(file) && fs::file_size(file) <= kLargest &&
      (fs::is_empty(file) || is_lulls(read_file(file))))
    return;
  throw std::runtime_error(
      fmt::format("{} is in the way, and Lull did not write it; move it, or name another place",
                  file.string()));
}

Path temporary_beside(const Path& file) {
  return fmt::format("{}.{}.tmp", file.string(), getpid());
}

Path program_path(const Path& name) {
  return fs::read_symlink("/proc/self/exe").parent_path() / name;
}

Path data_path(const Path& name) {
  return fs::weakly_canonical(program_path("../share/lull") / name);
}

std::string file_name_for(std::string model) {
  model.resize(std::min<std::size_t>(model.size(), 100));
  std::ranges::transform(model, model.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  model = std::regex_replace(model, std::regex(R"((\(r\)|\(tm\)|[^a-z0-9])+)"), "-");
  model = std::regex_replace(model, std::regex("^-|-$"), "");
  return model.empty() ? "unknown" : model;
}

}  // namespace lull::harness
