#pragma once

#include <dlfcn.h>

#include <initializer_list>

#include "core/failure.h"

namespace lull::detail {

/// A library that is opened when first needed, so that linking Lull never requires it.
class SharedLibrary {
 public:
  /// Opens the first of `files` that exists, and leaves it open.
  SharedLibrary(const char* description, std::initializer_list<const char*> files)
      : description_(description) {
    for (const char* file : files) {
      if (handle_ == nullptr) handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    }
    if (handle_ == nullptr) fail(Code::no_device, description, " was not found: ", dlerror());
  }

  [[nodiscard]] void* symbol(const char* name) const {
    void* found = dlsym(handle_, name);
    if (found == nullptr) fail(Code::no_device, description_, " is too old: it has no ", name);
    return found;
  }

 private:
  const char* description_;
  void* handle_ = nullptr;
};

/// A C function that returns 0 on success. Any other result goes to `report`, which throws.
template <void (*report)(const char* function, int result), class... Parameter>
class Checked {
 public:
  Checked(const SharedLibrary& library, const char* name)
      : unchecked(reinterpret_cast<int (*)(Parameter...)>(library.symbol(name))), name_(name) {}

  void operator()(Parameter... arguments) const {
    if (const int result = unchecked(arguments...); result != 0) report(name_, result);
  }

  int (*const unchecked)(Parameter...);

 private:
  const char* name_;
};

}  // namespace lull::detail
