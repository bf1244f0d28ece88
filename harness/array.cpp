#include "array.h"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

namespace lull::harness {
namespace {

struct Format {
  int precision;     // in bits, with the leading one
  int min_exponent;  // of a normal number
};

constexpr Format format_of(DType dtype) {
  return dtype == DType::f32 ? Format{24, -126} : dtype == DType::bf16 ? Format{8, -126} : Format{11, -14};
}

// Conversions for values that the type holds exactly.
constexpr float kF16Rebias = 0x1p112F;

double decode_f16(std::uint32_t bits) {
  const bool is_special = (bits & 0x7c00U) == 0x7c00U;
  const std::uint32_t wide = (bits & 0x8000U) << 16U | (bits & 0x7fffU) << 13U;
  return is_special ? std::bit_cast<float>(wide | 0x7f800000U) : std::bit_cast<float>(wide) * kF16Rebias;
}

std::uint16_t encode_f16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value / kF16Rebias);
  return static_cast<std::uint16_t>((bits >> 16U & 0x8000U) | (bits >> 13U & 0x7fffU));
}

constexpr std::byte kPoison{0xff};  // NaN in every type

}  // namespace

double ulp(DType dtype, double value) {
  const auto [precision, min_exponent] = format_of(dtype);
  const int exponent = static_cast<int>(std::bit_cast<std::uint64_t>(value) >> 52U & 0x7ffU) - 1023;
  const auto biased = static_cast<std::uint64_t>(std::max(exponent, min_exponent) + 1024 - precision);
  return std::bit_cast<double>(biased << 52U);
}

double round_to(DType dtype, double value) {
  if (!std::isfinite(value)) return value;
  const double step = ulp(dtype, value);
  const double rounded = std::nearbyint(value / step) * step;
  const double overflow = dtype == DType::f16 ? 0x1p16 : 0x1p128;
  return std::abs(rounded) < overflow ? rounded : std::copysign(INFINITY, value);
}

Array::Array(const Call& call, std::vector<std::int64_t> shape, DType dtype, int row_padding)
    : shape_(std::move(shape)),
      dtype_(dtype),
      size_(std::reduce(shape_.begin(), shape_.end(), std::int64_t{1}, std::multiplies())),
      width_(shape_.empty() ? 1 : shape_.back()),
      stride_(width_ + row_padding) {
  const std::size_t used = size_ == 0 ? 0 : (offset(size_ - 1) + 1) * size_of(dtype);
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t inner = (used + page - 1) / page * page;
  const std::size_t length = inner + 2 * page;
  void* mapping = mmap(nullptr, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  mapping_ = {mapping, [length](void* start) { munmap(start, length); }};
  std::byte* start = static_cast<std::byte*>(mapping) + page;
  if (mprotect(start, inner, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  bytes_ = {start + (call.guard_pages && call.seed % 4 != 0 ? inner - used : 0), used};
  poison();
}

Tensor Array::tensor() const { return Tensor(bytes_.data(), dtype_, Shape(shape_)).with_row_stride(stride_); }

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
  for (std::int64_t i = 0; i < size_; ++i) {
    std::uint64_t bits = (seed + i) * 0x9e3779b97f4a7c15U;  // a multiplicative hash, twice
    bits = (bits ^ bits >> 32U) * 0xd6e8feb86659fd93U;
    set(i, low + (high - low) * 0x1p-32 * static_cast<std::uint32_t>(bits >> 32U));
  }
}

void Array::poison() { std::ranges::fill(bytes_, kPoison); }

bool Array::gaps_are_untouched() const {
  const std::size_t element = size_of(dtype_);
  for (std::size_t gap = width_ * element; stride_ > width_ && gap < bytes_.size(); gap += stride_ * element) {
    const auto between = bytes_.subspan(gap, (stride_ - width_) * element);
    if (std::ranges::count(between, kPoison) != std::ssize(between)) return false;
  }
  return true;
}

}  // namespace lull::harness
