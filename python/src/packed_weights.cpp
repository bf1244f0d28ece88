#include "packed_weights.h"

#include <c10/core/impl/COW.h>

#include <mutex>

#include "call.h"

namespace lull::pytorch {
namespace {

/// What a weight looked like when its storage was last hooked.
struct Watch : c10::BackendMeta {
  explicit Watch(const at::Tensor& weight)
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
  std::shared_ptr<const PackedWeight> packed;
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

Watch* watch_on(const at::Tensor& weight) {
  return dynamic_cast<Watch*>(weight.unsafeGetTensorImpl()->get_backend_meta());
}

std::mutex watches_mutex;  // never held while packing, so a fork is unlikely to inherit it locked
std::atomic<bool> is_packing_on = true;

}  // namespace

bool gains_from_packing(const at::Tensor& x) {
  constexpr std::int64_t kFewRows = 8;
  return x.is_cpu() && x.numel() > kFewRows * x.size(-1);
}

std::shared_ptr<const PackedWeight> packed_copy(Context& context, const at::Tensor& weight,
                                                const Weight& view) {
  if (!is_packing_on) {
    forget_packed(weight);
    return nullptr;
  }
  std::unique_lock lock(watches_mutex);
  if (Watch* watch = watch_on(weight); watch == nullptr || !watch->holds_for(weight)) {
    if (watch != nullptr) weight.unsafeGetTensorImpl()->set_backend_meta({});
    if (!is_private(weight)) return nullptr;
    c10::StorageImpl& storage = *weight.storage().unsafeGetStorageImpl();
    if (!storage.has_materializer()) storage.set_materializer([](c10::StorageImpl* /*written*/) {});
    weight.unsafeGetTensorImpl()->set_backend_meta(c10::make_intrusive<Watch>(weight));
    return nullptr;
  } else if (watch->packed) {
    return watch->packed;
  }

  lock.unlock();
  const auto packed = std::make_shared<PackedWeight>();
  succeed(pack_weight(context, view, *packed));
  lock.lock();
  if (Watch* watch = watch_on(weight)) watch->packed = packed;
  return packed;
}

void forget_packed(const at::Tensor& weight) {
  const std::scoped_lock lock(watches_mutex);
  if (watch_on(weight) != nullptr) weight.unsafeGetTensorImpl()->set_backend_meta({});
}

void set_packing(bool is_on) { is_packing_on = is_on; }

}  // namespace lull::pytorch
