#include "emit/cache.h"

#include <fmt/format.h>

namespace lull::emit {

namespace fs = std::filesystem;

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
