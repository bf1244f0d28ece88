#include "emit/files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

namespace lull::emit {

namespace fs = std::filesystem;

std::string read_file(const Path& file) {
  const std::ifstream stream(file, std::ios::binary);
  if (!stream || fs::is_directory(file)) throw std::runtime_error("cannot read " + file.string());
  return (std::ostringstream() << stream.rdbuf()).str();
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

Path cache_directory() {
  const char* xdg = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  if (xdg != nullptr && *xdg != '\0') return fs::absolute(xdg) / "lull";
  if (home == nullptr) throw std::runtime_error("set HOME or XDG_CACHE_HOME, for the object cache");
  return Path(home) / ".cache/lull";
}

std::string fingerprint(const std::string& text) {
  return fmt::format("{:016x}", std::hash<std::string>{}(text));
}

}  // namespace lull::emit
