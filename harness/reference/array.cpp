#include "reference/array.h"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <thread>

#include "support/gpu.h"
#include "support/process.h"

namespace lull::harness {
namespace {

// Conversions for values that the type holds exactly.
constexpr float kF16Rebias = 0x1p112F;

double decode_f16(std::uint32_t bits) {
  const bool is_special = (bits & 0x7c00U) == 0x7c00U;
  const std::uint32_t wide = (bits & 0x8000U) << 16U | (bits & 0x7fffU) << 13U;
  return is_special ? std::bit_cast<float>(wide | 0x7f800000U)
                    : std::bit_cast<float>(wide) * kF16Rebias;
}

std::uint16_t encode_f16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value / kF16Rebias);
  return static_cast<std::uint16_t>((bits >> 16U & 0x8000U) | (bits >> 13U & 0x7fffU));
}

/// Calls body(first, end) over parts of [0, count), on all cores if that is long.
template <class Body>
void in_parts(std::int64_t count, const Body& body) {
  if (count < 1 << 24) return body(0, count);
  std::vector<std::jthread> threads;
  for (int i = 0, parts = core_count(); i < parts; ++i)
    threads.emplace_back(body, count * i / parts, count * (i + 1) / parts);
}

constexpr std::byte kPoison{0xff};  // NaN in every type

}  // namespace

std::int64_t product_of(std::span<const std::int64_t> sizes) {
  return std::reduce(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies());
}

Array::Array(const Call& call, std::vector<std::int64_t> shape, DType dtype, int row_padding)
    : shape_(std::move(shape)),
      dtype_(dtype),
      size_(product_of(shape_)),
      width_(shape_.empty() ? 1 : shape_.back()),
      stride_(width_ + row_padding) {
  const std::size_t used = size_ == 0 ? 0 : (offset(size_ - 1) + 1) * size_of(dtype);
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t inner = (used + page - 1) / page * page;
  const std::size_t length = inner + 2 * page;
  void* mapping =
      mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  mapping_ = {mapping, [length](void* start) { munmap(start, length); }};
  std::byte* start = static_cast<std::byte*>(mapping) + page;
  // qemu refuses a length of 0.
  if (inner > 0 && mprotect(start, inner, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  bytes_ = {start + (call.guard_pages && call.seed % 4 != 0 ? inner - used : 0), used};
  if (call.memory != Memory::untouched) poison();
  if (call.memory == Memory::cuda) {
    // As unaligned as on the host, and ending where its allocation does, for compute-sanitizer.
    const std::size_t skew = reinterpret_cast<std::uintptr_t>(bytes_.data()) % 256;
    device_memory_ = gpu::allocate(skew + used);
    device_data_ = static_cast<std::byte*>(device_memory_.get()) + skew;
  }
}

void Array::upload() const {
  if (device_data_ != nullptr) gpu::copy(device_data_, bytes_.data(), bytes_.size());
}

void Array::download() const {
  if (device_data_ == nullptr) return;
  gpu::copy(bytes_.data(), device_data_, bytes_.size());
  gpu::wait();
}

Tensor Array::tensor() const {
  if (pose_) return *pose_;
  return Tensor(device_data_ != nullptr ? device_data_ : bytes_.data(), dtype_, Shape(shape_))
      .with_row_stride(stride_);
}

double Array::read(std::int64_t offset) const {
  if (dtype_ == DType::f32) return reinterpret_cast<const float*>(bytes_.data())[offset];
  const std::uint32_t bits = reinterpret_cast<const std::uint16_t*>(bytes_.data())[offset];
  return dtype_ == DType::bf16 ? std::bit_cast<float>(bits << 16U) : decode_f16(bits);
}

void Array::write(std::int64_t offset, double value) {
  if (dtype_ == DType::f32) {
    reinterpret_cast<float*>(bytes_.data())[offset] = static_cast<float>(value);
    return;
  }
  const auto exact = static_cast<float>(round_to(dtype_, value));
  reinterpret_cast<std::uint16_t*>(bytes_.data())[offset] =
      dtype_ == DType::bf16 ? std::bit_cast<std::uint32_t>(exact) >> 16U : encode_f16(exact);
}

void Array::fill(std::uint64_t seed, double low, double high) {
  in_parts(size_, [&](std::int64_t first, std::int64_t end) {
    for (std::int64_t i = first; i < end; ++i) {
      std::uint64_t bits = (seed + i) * 0x9e3779b97f4a7c15U;  // a multiplicative hash, twice
      bits = (bits ^ bits >> 32U) * 0xd6e8feb86659fd93U;
      set(i, low + (high - low) * 0x1p-32 * static_cast<std::uint32_t>(bits >> 32U));
    }
  });
}

void Array::poison() {
  in_parts(std::ssize(bytes_), [&](std::int64_t first, std::int64_t end) {
    std::fill(bytes_.data() + first, bytes_.data() + end, kPoison);
  });
}

bool Array::gaps_are_untouched() const {
  const std::size_t element = size_of(dtype_);
  for (std::size_t gap = width_ * element; stride_ > width_ && gap < bytes_.size();
       gap += stride_ * element) {
    const auto between = bytes_.subspan(gap, (stride_ - width_) * element);
    if (std::ranges::count(between, kPoison) != std::ssize(between)) return false;
  }
  return true;
}

}  // namespace lull::harness
