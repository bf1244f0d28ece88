#include "files.h"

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
  if (fs::is_regular_file(file) && read_file(file) == contents) return;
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
