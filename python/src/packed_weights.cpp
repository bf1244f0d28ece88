#include "packed_weights.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "call.h"
#include "contexts.h"

namespace lull::pytorch {
namespace {

void destroy(void* packed) { delete static_cast<PackedWeight*>(packed); }

/// A checkpoint's mapping outlives each of its weights. This takes the weight's pages out of
/// memory, and changes no value.
void page_out(const at::Tensor& weight) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  void* start = const_cast<void*>(weight.const_data_ptr());
  std::size_t bytes = weight.nbytes();
  if (std::align(page, page, start, bytes) != nullptr)
    madvise(start, bytes / page * page, MADV_PAGEOUT);
}

at::Tensor pack(const at::Tensor& weight) {
  TORCH_CHECK_VALUE(weight.dim() == 2 && weight.numel() > 0,
                    "lull: expected a weight [out, in] with values, got ", weight.sizes());
  const at::Tensor dense = weight.contiguous();
  auto packed = std::make_unique<PackedWeight>();
  succeed(pack_weight(
      context_for(at::kCPU, /*draws=*/false),
      Tensor(dense.const_data_ptr(), dtype_of(dense), {dense.size(0), dense.size(1)}), *packed));
  if (!dense.storage().resizable()) page_out(dense);
  static std::uint8_t element = 0;
  return at::for_blob(&element, weight.sizes())
      .strides({0, 0})
      .context(packed.release(), destroy)
      .options(at::kByte)
      .make_tensor();
}

at::Tensor unpack(const at::Tensor& handle, at::ScalarType type) {
  const at::Tensor weight = at::empty_symint(handle.sym_sizes(), handle.options().dtype(type));
  if (handle.is_meta()) return weight;
  const PackedWeight* packed = packed_weight_in(handle);
  TORCH_CHECK_VALUE(packed != nullptr, "lull: expected the handle of a packed weight");
  succeed(unpack_weight(context_for(at::kCPU, /*draws=*/false), *packed,
                        Call::result(weight, {{weight.size(0), weight.size(1)}})));
  return weight;
}

}  // namespace

const PackedWeight* packed_weight_in(const at::Tensor& tensor) {
  return tensor.storage().data_ptr().cast_context<PackedWeight>(destroy);
}

void add_packing(torch::Library& library) {
  library.def("pack_weight(Tensor weight) -> Tensor");
  library.impl("pack_weight", c10::DispatchKey::CPU, pack);
  library.def("unpack_weight(Tensor handle, ScalarType dtype) -> Tensor",
              {at::Tag::pt2_compliant_tag});
  for (const auto key : {c10::DispatchKey::CPU, c10::DispatchKey::Meta})
    library.impl("unpack_weight", key, unpack);
  // The heap would keep the memory of the plain weights, between the packed ones.
  library.def("return_freed_memory() -> ()", [] { malloc_trim(0); });
}

}  // namespace lull::pytorch
