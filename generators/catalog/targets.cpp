#include "catalog/targets.h"

#include <Halide.h>
#include <fmt/format.h>

#include <filesystem>

#include "abi/cpu_features.h"

namespace lull::generators {
namespace {

std::string system_of(const Halide::Target& target) {
  return Halide::Target(target.os, target.arch, target.bits).to_string();
}

std::string host_system() { return system_of(Halide::get_host_target()); }

/// What the CPU must have before it may run this target's code.
std::uint32_t required_features(const Halide::Target& target) {
  using enum Halide::Target::Feature;
  using namespace detail;
  const std::map<Halide::Target::Feature, CpuFeature> needs{
      {SSE41, kSse41},
      {AVX, kAvx},
      {AVX2, kAvx2},
      {FMA, kAvx2},
      {F16C, kAvx2},
      {AVX512, kAvx512},
      {AVX512_Skylake, kAvx512},
      {AVX512_Cannonlake, kCannonlake},
      {AVX512_Zen4, kZen4},
      {AVX512_Zen5, kZen5},
      {AVX512_SapphireRapids, kSapphireRapids},
      {ARMDotProd, kArmDotProduct},
      {ARMFp16, kArmFp16},
      {RVV, kRiscvVectors}};
  std::uint32_t features = 0;
  for (int i = 0; i < FeatureEnd; ++i) {
    const auto feature = static_cast<Halide::Target::Feature>(i);
    if (!target.has_feature(feature)) continue;
    if (needs.contains(feature)) {
      features |= needs.at(feature);
    } else if (feature != ARMv8a) {
      throw std::invalid_argument(fmt::format("Lull cannot check at run time for the feature '{}'",
                                              Halide::Target::feature_to_name(feature)));
    }
  }
  if (target.arch == Halide::Target::RISCV) {  // the code is for vectors of exactly that width
    if (!target.has_feature(RVV) || (target.vector_bits != 128 && target.vector_bits != 256))
      throw std::invalid_argument(
          "a RISC-V target has to end in -rvv-vector_bits_128 or -rvv-vector_bits_256");
    features |= target.vector_bits == 128 ? kVectors128 : kVectors256;
  }
  return features;
}

Target make_target(std::string name, const std::string& halide) {
  Halide::Target target(halide);
  // LLVM fails on AVX-512F alone, and the run-time check asks for Skylake's features anyway.
  if (target.has_feature(Halide::Target::AVX512))
    target.set_feature(Halide::Target::AVX512_Skylake);
  if (target.bits != 64 || target.os != Halide::Target::Linux) {
    throw std::invalid_argument(
        fmt::format("target '{}': Lull generates for 64-bit Linux only", name));
  }
  if (target.has_gpu_feature())
    throw std::invalid_argument(fmt::format("target '{}': for a GPU, name the target cuda", name));
  return {std::move(name), target.to_string(), system_of(target), required_features(target)};
}

}  // namespace

bool Target::is_gpu() const { return cpu_features == detail::kNeedsDevice; }

bool Target::runs_here() const {
  if (is_gpu()) return name == "cuda" && std::filesystem::exists("/dev/nvidiactl");
  return system == host_system() && detail::cpu_has(cpu_features);
}

std::string Target::default_compiler() const {
  if (system == host_system()) {
    const char* chosen = std::getenv("CXX");
    return chosen != nullptr && *chosen != '\0' ? chosen : "c++";
  }
  const std::map<Halide::Target::Arch, std::string> prefixes{{Halide::Target::X86, "x86_64"},
                                                             {Halide::Target::ARM, "aarch64"},
                                                             {Halide::Target::RISCV, "riscv64"}};
  const auto prefix = prefixes.find(Halide::Target(halide).arch);
  if (prefix == prefixes.end())
    throw std::invalid_argument("name a compiler for " + system + " with --cxx");
  return prefix->second + "-linux-gnu-g++";
}

const std::vector<Target>& known_targets() {
  static const std::vector<Target> targets{
      make_target("avx512", "x86-64-linux-sse41-avx-avx2-fma-f16c-avx512-avx512_skylake"),
      make_target("avx2", "x86-64-linux-sse41-avx-avx2-fma-f16c"),
      // For testing AVX-512's schedules on a CPU without it.
      make_target("avx512-on-avx2", "x86-64-linux-sse41-avx-avx2-fma-f16c-vector_bits_512"),
      make_target("baseline", "x86-64-linux"),
      make_target("neon", "arm-64-linux"),
      // The driver compiles this for newer cards.
      {"cuda", host_system() + "-cuda-cuda_capability_80", host_system(), detail::kNeedsDevice},
      // The same schedules, for the tests to run on a CPU. The API has no context for it.
      {"opencl", host_system() + "-opencl-cl_doubles", host_system(), detail::kNeedsDevice},
  };
  return targets;
}

Target find_target(const std::string& name) try {
  std::string names = "host";
  for (const Target& target : known_targets()) {
    if (name == "host" ? !target.is_gpu() && target.runs_here() : target.name == name)
      return target;
    names += ", " + target.name;
  }
  if (name == "host") return make_target(host_system(), host_system());
  if (name.starts_with("host-")) {
    // Halide would ask this machine's GPU driver about a GPU feature, and abort without one.
    (void)make_target(name, host_system() + name.substr(name.find('-')));
  }
  if (name.empty() || !Halide::Target::validate_target_string(name)) {
    throw std::invalid_argument(fmt::format(
        "unknown target '{}'; expected one of {}, or a Halide target string", name, names));
  }
  return make_target(name, name);
} catch (const Halide::Error& error) {  // which is no std::exception
  std::string cause = error.what();
  cause.erase(cause.find_last_not_of('\n') + 1);
  throw std::invalid_argument(fmt::format("target '{}': {}", name, cause));
}

}  // namespace lull::generators
