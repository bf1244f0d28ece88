#include "packed_weights.h"

#include <c10/core/impl/COW.h>

#include <mutex>

#include "call.h"

namespace lull::pytorch {
namespace {

/// With what its weight looked like when the storage was hooked.
struct Copy : c10::BackendMeta {
  explicit Copy(const at::Tensor& weight)
      : data(weight.const_data_ptr()), sizes(weight.sizes()), strides(weight.strides()) {}

  /// An alias starts without one, and so does a weight whose `.data` is replaced.
  [[nodiscard]] c10::intrusive_ptr<BackendMeta> clone(
      const c10::intrusive_ptr<BackendMeta>& /*self*/) const override {
    return {};
  }

  [[nodiscard]] bool holds_for(const at::Tensor& weight) const {
    const c10::StorageImpl& storage = *weight.storage().unsafeGetStorageImpl();
    // A lazy clone has a hook too.
    return storage.has_materializer() && c10::impl::cow::has_simple_data_ptr(storage) &&
           data == weight.const_data_ptr() && weight.sizes() == sizes &&
           weight.strides() == strides;
  }

  const void* data;
  at::DimVector sizes, strides;
  std::shared_ptr<PackedWeight> packed = std::make_shared<PackedWeight>();
};

/// NumPy's arrays make a storage unresizable, and shared memory has a context. DLPack takes no
/// tensor that requires a gradient, so it holds an alias of one.
bool is_private(const at::Tensor& weight) {
  const c10::StorageImpl& storage = *weight.storage().unsafeGetStorageImpl();
  const bool has_python_object = storage.pyobj_slot()->load_pyobj() != nullptr;
  return weight.requires_grad() && storage.resizable() &&
         c10::impl::cow::has_simple_data_ptr(storage) &&
         weight.storage().use_count() == (has_python_object ? 2 : 1);
}

Copy* copy_on(const at::Tensor& weight) {
  return dynamic_cast<Copy*>(weight.unsafeGetTensorImpl()->get_backend_meta());
}

std::mutex copies_mutex;  // never held while packing, so a fork is unlikely to inherit it locked
std::atomic<bool> is_packing_on = true;

}  // namespace

bool gains_from_packing(const at::Tensor& x) {
  constexpr std::int64_t kMostRows = 256;
  return x.is_cpu() && x.numel() <= kMostRows * x.size(-1);
}

std::shared_ptr<const PackedWeight> packed_copy(Context& context, const at::Tensor& weight,
                                                const Weight& view) {
  c10::TensorImpl& tensor = *weight.unsafeGetTensorImpl();
  {
    const std::scoped_lock lock(copies_mutex);
    if (const Copy* copy = copy_on(weight); copy != nullptr) {
      if (copy->holds_for(weight)) return copy->packed;
      tensor.set_backend_meta({});
    }
  }
  if (!is_private(weight)) return nullptr;

  const auto copy = c10::make_intrusive<Copy>(weight);
  succeed(pack_weight(context, view, *copy->packed));
  const std::scoped_lock lock(copies_mutex);
  c10::StorageImpl& storage = *weight.storage().unsafeGetStorageImpl();
  if (!storage.has_materializer()) storage.set_materializer([](c10::StorageImpl* /*written*/) {});
  tensor.set_backend_meta(copy);
  return copy->packed;
}

void forget_packed(const at::Tensor& weight) {
  const std::scoped_lock lock(copies_mutex);
  if (copy_on(weight) != nullptr) weight.unsafeGetTensorImpl()->set_backend_meta({});
}

bool is_packing() { return is_packing_on; }
void set_packing(bool is_on) { is_packing_on = is_on; }

}  // namespace lull::pytorch
