#include "cuda/cublas.h"

#include "cuda/driver.h"

namespace lull::detail {
namespace {

constexpr std::size_t kWorkspaceBytes = 32 << 20;  // what NVIDIA advises for Hopper
constexpr std::size_t kMaxPlans = 4096;

// From cublasLt.h, cublas_api.h and library_types.h.
constexpr int kComputeF32 = 68, kComputeTf32 = 77;
constexpr int kTransposeA = 3, kTransposeB = 4;
constexpr int kMaxWorkspace = 1, kReductionSchemes = 3, kAlignmentOfA = 5;
constexpr std::uint32_t kReduceInComputeType = 2;

constexpr int cuda_type(DType dtype) {
  return dtype == DType::f32 ? 0 : dtype == DType::f16 ? 2 : 14;
}

[[noreturn]] void report_cublas_error(const char* function, int result) {
  fail(Code::failed, function, " failed with status ", result);
}

struct Api {
  template <class... Parameter>
  using Function = Checked<report_cublas_error, Parameter...>;

  static const Api& get() {
    static const Api api;
    return api;
  }

  SharedLibrary library{"cuBLASLt, which this product's schedule uses,",
                        {"libcublasLt.so.13", "libcublasLt.so.12"}};
  Function<void**> create{library, "cublasLtCreate"};
  Function<void*> destroy{library, "cublasLtDestroy"};
  Function<void**, int, int> create_operation{library, "cublasLtMatmulDescCreate"};
  Function<void*> destroy_operation{library, "cublasLtMatmulDescDestroy"};
  Function<void*, int, const void*, std::size_t> set_operation{library,
                                                               "cublasLtMatmulDescSetAttribute"};
  Function<void**, int, std::uint64_t, std::uint64_t, std::int64_t> create_layout{
      library, "cublasLtMatrixLayoutCreate"};
  Function<void*> destroy_layout{library, "cublasLtMatrixLayoutDestroy"};
  Function<void**> create_preference{library, "cublasLtMatmulPreferenceCreate"};
  Function<void*> destroy_preference{library, "cublasLtMatmulPreferenceDestroy"};
  Function<void*, int, const void*, std::size_t> set_preference{
      library, "cublasLtMatmulPreferenceSetAttribute"};
  Function<void*, void*, void*, void*, void*, void*, void*, int, void*, int*> choose{
      library, "cublasLtMatmulAlgoGetHeuristic"};
  Function<void*, void*, const float*, const void*, void*, const void*, void*, const float*,
           const void*, void*, void*, void*, const void*, void*, std::size_t, void*>
      multiply{library, "cublasLtMatmul"};
};

template <class Create, class Destroy, class... Argument>
std::unique_ptr<void, int (*)(void*)> make_handle(const Create& create, const Destroy& destroy,
                                                  Argument... arguments) {
  void* handle = nullptr;
  create(&handle, arguments...);
  return {handle, destroy.unchecked};
}

std::uint32_t alignment_of(const Matrix& matrix) {
  const std::uintptr_t bits =
      reinterpret_cast<std::uintptr_t>(matrix.data) | matrix.stride * size_of(matrix.dtype) | 256U;
  return bits & -bits;
}

}  // namespace

Cublas::Cublas(bool allow_tf32)
    : allow_tf32_(allow_tf32),
      handle_(make_handle(Api::get().create, Api::get().destroy)),
      workspace_(allocate_on_cuda(kWorkspaceBytes)) {}

// cuBLASLt is column-major, so it computes yᵀ = rightᵀ·leftᵀ on the same memory.
Cublas::Plan Cublas::make_plan(const Multiplication& product) const {
  const std::array matrices{product.right.matrix(), product.left, product.y};
  Plan plan;
  for (const Matrix& matrix : matrices) {
    if (matrix.size() == 0 || matrix.stride < matrix.width ||
        std::max(matrix.stride, matrix.rows) > INT32_MAX)
      return plan;
  }

  const Api& api = Api::get();
  const DType dtype = product.y.dtype;
  const int compute = allow_tf32_ && dtype == DType::f32 ? kComputeTf32 : kComputeF32;
  void* operation = plan.descriptions
                        .emplace_back(make_handle(api.create_operation, api.destroy_operation,
                                                  compute, cuda_type(DType::f32)))
                        .get();
  const auto set = [](const auto& setter, void* object, int attribute, auto value) {
    setter(object, attribute, &value, sizeof(value));
  };
  set(api.set_operation, operation, kTransposeA,
      static_cast<int>(product.right.layout() == RightLayout::out_in));
  set(api.set_operation, operation, kTransposeB, static_cast<int>(product.transposes_left));
  for (const Matrix& matrix : matrices) {
    plan.descriptions.push_back(make_handle(api.create_layout, api.destroy_layout, cuda_type(dtype),
                                            matrix.width, matrix.rows, matrix.stride));
  }

  const Handle preference = make_handle(api.create_preference, api.destroy_preference);
  set(api.set_preference, preference.get(), kMaxWorkspace, kWorkspaceBytes);
  set(api.set_preference, preference.get(), kReductionSchemes,
      kReduceInComputeType);  // no atomics, no 16-bit sums
  for (int i = 0; i < 4; ++i)
    set(api.set_preference, preference.get(), kAlignmentOfA + i,
        alignment_of(matrices[std::min(i, 2)]));

  const auto& layouts = plan.descriptions;
  int found = 0;
  plan.is_possible = api.choose.unchecked(handle_.get(), operation, layouts[1].get(),
                                          layouts[2].get(), layouts[3].get(), layouts[3].get(),
                                          preference.get(), 1, &plan.choice, &found) == 0 &&
                     found == 1;
  return plan;
}

const Cublas::Plan& Cublas::plan(const Multiplication& product) {
  const auto& [left, transposes_left, right, y, accumulates] = product;
  const std::array<std::int64_t, 12> key{y.rows,
                                         y.width,
                                         right.depth,
                                         left.stride,
                                         right.stride,
                                         y.stride,
                                         alignment_of(left),
                                         alignment_of(right.matrix()),
                                         alignment_of(y),
                                         static_cast<int>(y.dtype),
                                         static_cast<int>(right.order),
                                         static_cast<int>(transposes_left)};
  if (const auto found = plans_.find(key); found != plans_.end()) return found->second;
  if (plans_.size() == kMaxPlans) plans_.clear();
  return plans_.emplace(key, make_plan(product)).first->second;
}

void Cublas::multiply(const Multiplication& product, void* stream) {
  const auto& [descriptions, choice, is_possible] = plan(product);
  const float scale = 1;
  const float kept = product.accumulates ? 1 : 0;
  Api::get().multiply(handle_.get(), descriptions[0].get(), &scale, product.right.data,
                      descriptions[1].get(), product.left.data, descriptions[2].get(), &kept,
                      product.y.data, descriptions[3].get(), product.y.data, descriptions[3].get(),
                      &choice.algorithm, workspace_.get(), kWorkspaceBytes, stream);
}

}  // namespace lull::detail
