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

std::string fingerprint(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : text) hash = (hash ^ static_cast<std::uint8_t>(letter)) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

}  // namespace lull::emit
