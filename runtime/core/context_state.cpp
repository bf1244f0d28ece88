#include "core/context_state.h"

#include "abi/cpu_features.h"
#include "core/device.h"
#include "core/failure.h"

namespace lull::detail {
namespace {

int thread_count(const Threads& threads) {
  return threads.parallel_for ? std::max(threads.count, 1) : 1;
}

}  // namespace

std::uint32_t targets_hash() {
  static const std::uint32_t hash = [] {
    std::uint32_t all = 0;
    for (const BuiltTarget& target : built_targets())
      all = all * 31 + Word(std::string_view(target.name)).hash;
    return all;
  }();
  return hash;
}

ContextState::ContextState(Threads threads)
    : workers(thread_count(threads)), machine(Machine::detect(thread_count(threads))) {
  parallel_for = std::move(threads.parallel_for);
  caller.context = this;
  for (Worker& worker : workers) worker.context = this;
  for (unsigned i = 0; const BuiltTarget& target : built_targets())
    usable_targets |= static_cast<std::uint32_t>(cpu_has(target.cpu_features)) << i++;
}

ContextState::~ContextState() = default;

const Kernel* ContextState::search(KernelTable table, std::uint64_t id) const {
  for (auto kernel = std::ranges::lower_bound(table, id, {}, &Kernel::id);
       kernel != table.end() && kernel->id == id; ++kernel) {
    if ((usable_targets >> kernel->target & 1U) != 0 &&
        (kernel->cpu_features == 0 || cpu_has(kernel->cpu_features)))
      return &*kernel;
  }
  return nullptr;
}

const Kernel* ContextState::find_if_usable(KernelTable table, const KernelName& name) const {
  const Kernel* kernel = substitute ? substitute(name) : search(table, name.id());
  if (observer && kernel != nullptr)
    observer(
        {kernel->name, built_targets()[kernel->target].name, kernel->schedule, kernel->origin});
  return kernel;
}

const Kernel& ContextState::find_or_fail(KernelTable table, const KernelName& name) const {
  if (const Kernel* kernel = find_if_usable(table, name)) return *kernel;
  if (const Kernel* kernel = find_if_usable(table, name.fallback())) return *kernel;
  if (usable_targets == 0 && device) {
    fail(Code::not_built, "the library has no GPU kernels; generate it with --target ",
         device->target());
  }
  if (usable_targets == 0) {
    fail(Code::not_built, "this CPU runs none of the library's targets; generate it with ",
         "--target host on this machine");
  }
  fail(Code::not_built, "the library has no kernel ", name.text(),
       " for this machine; add it with ", "lull generate --kernels");
}

Scratch& ContextState::scratch_of(Worker& worker) const {
  return device ? device->scratch() : worker.scratch;
}

void ContextState::raise(int result, const Worker& worker) {
  if (result == kThrew) std::rethrow_exception(worker.failure);
  if (result == kThreadsFailed)
    fail(Code::failed, "the context's parallel_for threw, or skipped a job");
  throw std::bad_alloc();
}

}  // namespace lull::detail
