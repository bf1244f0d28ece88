#include "emit/cache.h"

#include <fmt/format.h>

namespace lull::emit {

namespace fs = std::filesystem;

Path user_directory(const char* variable, const Path& in_home) {
  const char* xdg = std::getenv(variable);
  const char* home = std::getenv("HOME");
  if (xdg != nullptr && *xdg != '\0') return fs::absolute(xdg) / "lull";
  if (home == nullptr) throw std::runtime_error(fmt::format("set HOME or {}", variable));
  return home / in_home / "lull";
}

Path cache_directory() { return user_directory("XDG_CACHE_HOME", ".cache"); }

std::string fingerprint(const std::string& text) {
  return fmt::format("{:016x}", std::hash<std::string>{}(text));
}

}  // namespace lull::emit
