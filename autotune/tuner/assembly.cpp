#include "tuner/assembly.h"

#include <cmath>
#include <regex>
#include <sstream>

#include "emit/objects.h"

namespace lull::autotune {
namespace {

struct Syntax {
  std::regex wide_fma, any_fma, spill, branch;
};

const Syntax& syntax_of(const std::string& target) {
  using std::regex;
  static const std::map<std::string, Syntax> known{
      {"avx512",
       {regex(R"(vfn?m(add|sub)\d+ps.*zmm)"), regex("vfn?m(add|sub)"), regex("64-byte.*Spill"),
        regex(R"(^\tj)")}},
      {"avx2",
       {regex(R"(vfn?m(add|sub)\d+ps.*ymm)"), regex("vfn?m(add|sub)"), regex("32-byte.*Spill"),
        regex(R"(^\tj)")}},
      {"neon",
       {regex(R"(fml[as]\tv\d+\.4s)"), regex(R"(\t(fml[as]|fn?m(add|sub))\t)"),
        regex(R"(\tst[rp]\tq.*Spill)"), regex(R"(^\t(b|b\.\w+|[ct]bn?z)\t)")}},
  };
  if (!known.contains(target))
    throw std::invalid_argument("Lull reads the assembly of avx512, avx2 and neon only");
  return known.at(target);
}

}  // namespace

std::string listing_of(const generators::CatalogEntry& kernel, const generators::Target& target,
                       const generators::Knobs& knobs, generators::Artifact artifact) {
  create_directories(emit::cache_directory());
  const emit::Path file = emit::temporary_beside(emit::cache_directory() / "listing");
  generators::compile(kernel, target, {knobs}, emit::symbol_name(kernel, target), artifact, file);
  std::string text = emit::read_file(file);
  remove(file);
  return text;
}

// LLVM's comments say which loop each block of instructions belongs to.
std::vector<Loop> loops_in(const std::string& assembly, const std::string& target) {
  const Syntax& syntax = syntax_of(target);
  std::map<std::string, Loop> by_header;
  std::vector<std::string> innermost;
  std::string label, header;
  std::istringstream lines(assembly);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(".L") || line.contains(" %bb.")) {
      label = line.substr(2, line.find(':') - 2);
      header.clear();
    }
    if (const std::size_t at = line.find("in Loop: Header="); at != std::string::npos)
      header = line.substr(at + 16, line.find(' ', at + 16) - at - 16);
    if (line.contains("Inner Loop Header")) innermost.push_back(header = label);
    if (header.empty() || !line.starts_with('\t') || line.starts_with("\t.")) continue;

    Loop& loop = by_header[header];
    if (std::regex_search(line, syntax.branch)) {
      ++loop.branches;
      continue;
    }
    loop.instructions += line + '\n';
    if (line.contains("fm") || line.contains("fnm")) {
      const bool is_wide = std::regex_search(line, syntax.wide_fma);
      loop.wide_fmas += static_cast<int>(is_wide);
      loop.narrow_fmas += static_cast<int>(!is_wide && std::regex_search(line, syntax.any_fma));
    }
    if (line.contains("Spill"))
      loop.spills += static_cast<int>(std::regex_search(line, syntax.spill));
  }

  std::vector<Loop> loops;
  for (const std::string& name : innermost) --loops.emplace_back(by_header[name]).branches;
  return loops;
}

Loop hot_loop(const std::vector<Loop>& loops) {
  if (loops.empty()) return {};
  const int most = std::ranges::max(loops, {}, &Loop::wide_fmas).wide_fmas;
  // A tail repeats the steady loop's arithmetic, with more around it.
  return std::ranges::min(loops, {}, [&](const Loop& loop) {
    return 3 * loop.wide_fmas < most || loop.wide_fmas == 0
               ? INFINITY
               : static_cast<double>(std::ranges::count(loop.instructions, '\n') + loop.branches) /
                     loop.wide_fmas;
  });
}

}  // namespace lull::autotune
