#include "core/machine.h"

#include <cstdio>

namespace lull::detail {
namespace {

/// sysconf would give nothing on ARM, and on AMD the sum over a whole socket.
std::int64_t cache_bytes(const char* file, std::int64_t otherwise) {
  std::FILE* stream = std::fopen(file, "re");
  if (stream == nullptr) return otherwise;
  unsigned kibibytes = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the system wrote it
  const bool is_known = std::fscanf(stream, "%uK", &kibibytes) == 1 && kibibytes > 0;
  std::fclose(stream);
  return is_known ? std::int64_t{kibibytes} << 10U : otherwise;
}

}  // namespace

Machine Machine::detect(int threads) {
  // The first two entries are the first level's, for data and for instructions.
  static const Machine here{
      .l2_bytes = cache_bytes("/sys/devices/system/cpu/cpu0/cache/index2/size", Machine().l2_bytes),
      .l3_bytes =
          cache_bytes("/sys/devices/system/cpu/cpu0/cache/index3/size", Machine().l3_bytes)};
  Machine machine = here;
  machine.threads = threads;
  return machine;
}

}  // namespace lull::detail
