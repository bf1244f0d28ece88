#include "emit/objects.h"

#include <fmt/ranges.h>

#include <set>

#include "emit/progress.h"
#include "emit/source_hashes.h"
#include "process.h"

namespace lull::emit {
namespace {

namespace fs = std::filesystem;
using harness::run_command;

/// Points a kernel at runtime/src/halide_hooks.cpp and gpu_hooks.cpp.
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

}  // namespace

std::map<Path, std::string> try_to_make(const std::vector<Cached>& files, bool show_progress,
                                        double seconds_each, const harness::Deadline& deadline) {
  std::vector<const Cached*> missing;
  std::vector<std::function<void()>> jobs;
  for (const Cached& file : files) {
    if (fs::exists(file.path)) continue;
    missing.push_back(&file);
    jobs.emplace_back([&file] {
      fs::create_directories(file.path.parent_path());
      const Path temporary = temporary_beside(file.path);
      file.make(temporary);
      fs::rename(temporary, file.path);
    });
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
    throw std::runtime_error(fmt::format("{} of {} objects did not compile. One is {}",
                                         failures.size(), files.size(), failures.begin()->second));
  }
}

Toolchain::Toolchain(std::string compiler)
    : compiler_(std::move(compiler)),
      archiver_(run_command({compiler_, "-print-prog-name=ar"})),
      objcopy_(run_command({compiler_, "-print-prog-name=objcopy"})),
      environment_(run_command({compiler_, "--version"}) +
                   run_command({compiler_, "-dumpmachine"})) {
  for (const Path& file :
       std::set<Path>(fs::recursive_directory_iterator(data_path("runtime")), {})) {
    if (file.extension() == ".h") environment_ += fingerprint(read_file(file));
  }
}

Cached Toolchain::kernel(const generators::CatalogEntry& entry, const generators::Target& target,
                         const Recipe& recipe) const {
  const generators::CompileRequest request{entry.key, target.halide, recipe,
                                           symbol_name(entry, target)};
  const harness::Command renames = target.is_gpu() ? gpu_hook_renames(target.name) : hook_renames();
  const auto compile = [request, renames, objcopy = objcopy_](const Path& object) {
    generators::compile(request, generators::Artifact::object, object);
    replace_file(hash_beside(object), fingerprint(read_file(object)));
    harness::Command command{objcopy, object};
    command.insert(command.end(), renames.begin(), renames.end());
    run_command(command);
  };
  const std::string contents =
      source_fingerprint(entry.key, target) + request.symbol + target.halide + recipe.text();
  return {entry.name, cache_path(contents, request.symbol + ".o"), compile};
}

Cached Toolchain::loadable_kernel(const generators::CatalogEntry& entry,
                                  const generators::Target& target, const Recipe& recipe) const {
  const Cached object = kernel(entry, target, recipe);
  const auto link = [object, compiler = compiler_](const Path& library) {
    if (!fs::exists(object.path)) {
      object.make(temporary_beside(object.path));
      fs::rename(temporary_beside(object.path), object.path);
    }
    run_command({compiler, "-shared", "-nostdlib", "-o", library, object.path});
  };
  return {entry.name, Path(object.path).replace_extension(".so"), link};
}

Cached Toolchain::source(const std::string& name, const std::string& text) const {
  const harness::Command flags{"-std=c++20", "-O2", "-fPIC", "-ffunction-sections",
                               "-fdata-sections"};
  const Path object =
      cache_path(fmt::format("{}{}{}", environment_, fmt::join(flags, " "), text), name + ".o");
  const auto compile = [=, compiler = compiler_](const Path& temporary) {
    const Path file = Path(object).replace_extension(".cpp");
    replace_file(file, text);
    harness::Command command{compiler,
                             "-I",
                             data_path("runtime/include"),
                             "-I",
                             data_path("runtime/src"),
                             "-c",
                             file,
                             "-o",
                             temporary};
    command.insert(command.end(), flags.begin(), flags.end());
    run_command(command);
  };
  return {name, object, compile};
}

std::string source_fingerprint(const detail::KernelKey& key, const generators::Target& target) {
  std::string text;
  for (const auto& [file, hash] : kSourceHashes) {
    if (generators::is_made_from(key, target, file)) text += hash;
  }
  return text;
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
