#include "emit/objects.h"

#include <fmt/ranges.h>

#include <set>

#include "activations/inspect.h"
#include "emit/progress.h"
#include "emit/source_hashes.h"
#include "support/process.h"

namespace lull::emit {
namespace {

namespace fs = std::filesystem;
using harness::run_command;

/// Points a kernel at halide_hooks.cpp in runtime/core, or in runtime/cuda.
harness::Command hook_renames() {
  harness::Command options;
  for (const char* hook : {"do_par_for", "malloc", "free", "error_out_of_memory",
                           "error_buffer_allocation_too_large"}) {
    options.push_back(fmt::format("--redefine-sym=halide_{0}=lull_halide_{0}", hook));
  }
  return options;
}

harness::Command gpu_hook_renames(const std::string& api) {
  harness::Command options;
  for (const char* hook : {"initialize_kernels", "finalize_kernels", "run"}) {
    options.push_back(fmt::format("--redefine-sym=halide_{0}_{1}=lull_halide_gpu_{1}", api, hook));
  }
  return options;
}

Path hash_beside(const Path& file) { return file.parent_path() / "code"; }

Path cache_path(const std::string& contents, const std::string& file) {
  return cache_directory() / fingerprint(contents) / file;
}

Path checksum_beside(const Path& file) { return Path(file).concat(".sum"); }

/// It takes in the entry's name, so that another entry's files do not pass either.
std::string checksum(const Path& file) {
  const Path code = hash_beside(file);
  return fingerprint(file.parent_path().filename().string() + read_file(file) +
                     (fs::is_regular_file(code) ? read_file(code) : ""));
}

std::string sources_where(const std::function<bool(std::string_view file)>& is_used) {
  const char* llvm_options = std::getenv("HL_LLVM_ARGS");
  std::string text = llvm_options == nullptr ? "" : llvm_options;
  for (const auto& [file, hash] : kSourceHashes) {
    if (is_used(file)) text += hash;
  }
  return text;
}

}  // namespace

bool Cached::is_sound() const {
  return fs::is_regular_file(path) && fs::is_regular_file(checksum_beside(path)) &&
         read_file(checksum_beside(path)) == checksum(path);
}

void Cached::store() const {
  fs::create_directories(path.parent_path());
  const Path temporary = temporary_beside(path);
  make(temporary);
  fs::rename(temporary, path);
  replace_file(checksum_beside(path), checksum(path));
}

std::map<Path, std::string> try_to_make(const std::vector<Cached>& files, bool show_progress,
                                        double seconds_each, const harness::Deadline& deadline) {
  std::set<Path> seen;
  std::vector<const Cached*> missing;
  std::vector<std::function<void()>> jobs;
  for (const Cached& file : files) {
    if (!seen.insert(file.path).second || file.is_sound()) continue;
    missing.push_back(&file);
    jobs.emplace_back([&file] { file.store(); });
  }

  std::map<Path, std::string> failures;
  Progress progress("compiling");
  std::size_t finished = 0;
  harness::run_jobs(
      jobs, seconds_each, deadline, [&](std::size_t job, const harness::Ending& ending) {
        if (ending.has_failed)
          failures[missing[job]->path] = fmt::format("{}: {}", missing[job]->label, ending.output);
        ++finished;
        if (show_progress) {
          progress.show(static_cast<double>(finished) / static_cast<double>(jobs.size()),
                        fmt::format("{} of {}", finished, jobs.size()));
        }
      });
  return failures;
}

void make(const std::vector<Cached>& files) {
  const auto failures = try_to_make(files, /*show_progress=*/true);
  if (!failures.empty()) {
    throw std::runtime_error(fmt::format("{} of {} objects did not compile. One is {:.2000}",
                                         failures.size(), files.size(), failures.begin()->second));
  }
}

Toolchain::Toolchain(std::string compiler)
    : compiler_(std::move(compiler)),
      archiver_(run_command({compiler_, "-print-prog-name=ar"})),
      objcopy_(run_command({compiler_, "-print-prog-name=objcopy"})),
      environment_(run_command({compiler_, "--version"}) +
                   run_command({compiler_, "-dumpmachine"})) {
  for (const Path& file : runtime_files(".h")) environment_ += fingerprint(read_file(file));
}

Cached Toolchain::kernel(const generators::CatalogEntry& entry, const generators::Target& target,
                         const Recipe& recipe) const {
  const Recipe for_code{entry.space(target).for_code(recipe.knobs), recipe.autoschedule};
  const std::string symbol = symbol_name(entry, target);
  harness::Command renames = target.is_gpu() ? gpu_hook_renames(target.name) : hook_renames();
  // Halide exports the bodies of parallel loops, and another library's could take their place.
  renames.push_back("--keep-global-symbol=" + symbol);
  const auto compile = [=, objcopy = objcopy_](const Path& object) {
    generators::compile(entry, target, for_code, symbol, generators::Artifact::object, object);
    replace_file(hash_beside(object), fingerprint(read_file(object)));
    harness::Command command{objcopy, object};
    command.insert(command.end(), renames.begin(), renames.end());
    run_command(command);
  };
  const std::string contents = fmt::format("{} {} {} {}", source_fingerprint(entry, target),
                                           target.halide, for_code.text(), fmt::join(renames, " "));
  return {entry.name, cache_path(contents, symbol + ".o"), compile};
}

Cached Toolchain::loadable_kernel(const generators::CatalogEntry& entry,
                                  const generators::Target& target, const Recipe& recipe) const {
  const Cached object = kernel(entry, target, recipe);
  const auto link = [object, compiler = compiler_](const Path& library) {
    if (!object.is_sound()) object.store();
    run_command({compiler, "-shared", "-nostdlib", "-o", library, object.path});
  };
  return {entry.name, Path(object.path).replace_extension(".so"), link};
}

Cached Toolchain::source(const std::string& name, const std::string& text) const {
  // Hidden, so that each shared object that links a library uses its own.
  const harness::Command flags{
      "-std=c++20",     "-O2", "-fPIC", "-fvisibility=hidden", "-ffunction-sections",
      "-fdata-sections"};
  const Path object =
      cache_path(fmt::format("{}{}{}", environment_, fmt::join(flags, " "), text), name + ".o");
  const auto compile = [=, compiler = compiler_](const Path& temporary) {
    const Path file = Path(object).replace_extension(".cpp");
    replace_file(file, text);
    harness::Command command{
        compiler, "-I",     data_path("runtime/include"), "-I", data_path("runtime"), "-c", file,
        "-o",     temporary};
    command.insert(command.end(), flags.begin(), flags.end());
    run_command(command);
  };
  return {name, object, compile};
}

std::set<Path> runtime_files(std::string_view extension) {
  std::set<Path> files(fs::recursive_directory_iterator(data_path("runtime")), {});
  std::erase_if(files, [&](const Path& file) { return file.extension() != extension; });
  return files;
}

std::string source_fingerprint(const generators::CatalogEntry& entry,
                               const generators::Target& target) {
  static std::map<std::string, std::string> activations;  // working one out takes milliseconds
  const auto [activation, is_new] = activations.try_emplace(entry.key.activation.whole());
  if (is_new) activation->second = fingerprint(generators::formulas_of(activation->first));
  return activation->second +
         sources_where([&](std::string_view file) { return entry.is_made_from(target, file); });
}

std::string source_fingerprint() {
  return sources_where([](std::string_view /*file*/) { return true; });
}

std::string code_hash(const Path& object_or_library) {
  return read_file(hash_beside(object_or_library));
}

std::string symbol_name(const generators::CatalogEntry& entry, const generators::Target& target) {
  std::string symbol = fmt::format("lull_{}_{}", target.name, entry.name);
  std::ranges::replace_if(
      symbol, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return symbol;
}

}  // namespace lull::emit
