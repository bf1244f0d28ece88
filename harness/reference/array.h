#pragma once

#include <memory>
#include <vector>

#include "reference/rounding.h"
#include "workloads/call.h"

namespace lull::harness {

std::int64_t product_of(std::span<const std::int64_t> sizes);

/// An operand with its memory, indexed in logical row-major order. Starts as all NaN, gaps
/// included. With the call's guard_pages, the page on one side of it faults: which side depends on
/// the seed.
class Array {
 public:
  Array(const Call& call, std::vector<std::int64_t> shape, DType dtype, int row_padding);

  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const std::vector<std::int64_t>& shape() const { return shape_; }
  [[nodiscard]] std::int64_t row_stride() const { return stride_; }
  [[nodiscard]] Tensor tensor() const;

  /// Makes tensor() give another view from now on.
  void pose_as(const Tensor& view) { pose_ = view; }

  double operator[](std::int64_t index) const { return read(offset(index)); }
  void set(std::int64_t index, double value) { write(offset(index), value); }

  /// Uniform in [low, high). Element i depends only on the seed and i.
  void fill(std::uint64_t seed, double low, double high);
  void poison();

  // For an array on the GPU, tensor() is the copy there. Otherwise these do nothing.
  void upload() const;
  void download() const;

  [[nodiscard]] bool gaps_are_untouched() const;
  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

 private:
  [[nodiscard]] std::int64_t offset(std::int64_t index) const {
    return stride_ == width_ ? index : index / width_ * stride_ + index % width_;
  }
  [[nodiscard]] double read(std::int64_t offset) const;
  void write(std::int64_t offset, double value);

  std::vector<std::int64_t> shape_;
  DType dtype_;
  std::int64_t size_, width_, stride_;
  std::shared_ptr<void> mapping_;
  std::span<std::byte> bytes_;
  std::shared_ptr<void> device_memory_;
  void* device_data_ = nullptr;
  std::optional<Tensor> pose_;
};

}  // namespace lull::harness
