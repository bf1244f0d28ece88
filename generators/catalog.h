// The table of kernels. The emitter, the tuner, the tests and the benchmarks all walk it.
// This header needs no Halide.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cpu_features.h"
#include "kernel_arguments.h"
#include "kernel_key.h"
#include "registry.h"
#include "schedules/knobs.h"
#include "targets.h"

namespace lull::generators {

/// Intel's bf16 dot instruction is slower than the two FMAs that it stands for, so only AMD's is
/// used.
inline std::uint32_t extra_features(const detail::KernelKey& key) {
  const bool is_for_pairs = key.form == detail::Form::paired || key.pass == detail::Pass::pair ||
                            key.pass == detail::Pass::least;
  return is_for_pairs ? detail::kZen4 : 0U;
}

struct CatalogEntry {
  detail::KernelKey key;
  std::string name;
  detail::Signature signature;
  bool is_default;  // in the library unless --kernels says otherwise
  bool on_cpu, on_gpu;

  [[nodiscard]] bool exists_on(const Target& target) const {
    if (extra_features(key) != 0) return (target.cpu_features & detail::kAvx512) != 0;
    return target.is_gpu() ? on_gpu : on_cpu;
  }
};

const std::vector<CatalogEntry>& catalog();

/// Throws std::invalid_argument if there is none of that name.
const CatalogEntry& find_kernel(const std::string& name);

/// The same, and it has to exist on `target`.
const CatalogEntry& find_kernel(const std::string& name, const Target& target);

/// Null if there is none.
const CatalogEntry* find_kernel(const detail::KernelKey& key);

/// The additions, multiplications and divisions that an activation takes for each element.
int flops_of(std::string_view activation, detail::Pass pass);

/// The kernels that match any of `patterns`, with the helpers that their calls need. A pattern is
/// dot-separated globs, each of which has to match a part of the name, as "linear.swish". "default"
/// stands for the default library, and kernels outside it match only where a glob names their
/// activation. Throws std::invalid_argument for a pattern that matches nothing.
std::vector<CatalogEntry> select_kernels(const std::vector<std::string>& patterns);

/// The name under which a kernel's schedule is tuned and stored. A GPU product's time is in its
/// register tile, so all activations share one schedule, with "*" in the activation's place.
/// f16 shares bf16's.
std::string schedule_name(const detail::KernelKey& key);

/// `target` is a Halide target string.
Space schedule_space(const detail::KernelKey& key, const std::string& target);

detail::Route route_of(const detail::KernelKey& key, const Knobs& knobs);

/// Whether a change to the source file of that name can change the kernel.
bool is_made_from(const detail::KernelKey& key, const Target& target, std::string_view file);

enum class Artifact : std::uint8_t { object, assembly, loop_nest };

constexpr auto kAutoschedulers = std::to_array({"Adams2019", "Mullapudi2016", "Li2018"});

/// One of those, with the sizes of the call that the kernel is for.
struct Autoschedule {
  std::string name;
  int threads;
  std::vector<std::array<int, detail::Buffer::kMaxRank>> extents;  // by slot
  std::vector<int> integers;
};

/// How to schedule a kernel: by its knobs, unless there is an autoscheduler.
struct Recipe {
  Knobs knobs;
  std::optional<Autoschedule> autoschedule{};

  [[nodiscard]] std::string text() const;
};

struct CompileRequest {
  detail::KernelKey key;
  std::string target;
  Recipe recipe;
  std::string symbol;
};

void compile(const CompileRequest& request, Artifact artifact, const std::filesystem::path& file);

}  // namespace lull::generators
