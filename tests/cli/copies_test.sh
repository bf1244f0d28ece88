#!/usr/bin/env bash
# Two shared objects in one process, each with a library of its own. Usage: copies_test.sh LULL
lull=$(realpath "$1")
source "$(dirname "$0")/shell_support.sh"

cat >plugin.cpp <<'END'
#include <lull/lull.h>

#include <cstdio>

extern "C" void* NAME(void* given) {
  static lull::Context own;
  float x = 2;
  const lull::Status status = lull::activate(given ? *static_cast<lull::Context*>(given) : own,
                                             {.x = {&x, {1}}}, lull::ACTIVATION{}, {.y = {&x, {1}}});
  std::printf("%.4f%s; ", x, status.message());
  return &own;
}
END
plugin() {  # NAME ACTIVATION TARGET
  "$lull" generate --kernels "activate.forward.${2,}.f32.rows" --target "$3" --out "$1" >/dev/null
  "$CXX" -std=c++20 -shared -fPIC -DNAME="$1" -DACTIVATION="$2" -I "$1/include" plugin.cpp "$1/lib/liblull.a" -o "$1.so"
  ! nm -D --defined-only "$1.so" | grep 'lull_\|4lull6detail' || fail "$1.so exports the library"
}
plugin first Swish host
plugin second Sigmoid host
plugin third Sigmoid "$("$lull" targets | awk '$2 == "host" { print $3 }')"
cat >main.cpp <<'END'
extern "C" void *first(void*), *second(void*), *third(void*);
int main() {
  void* context = first(nullptr);
  second(nullptr);
  third(nullptr);
  second(context);
  third(context);
}
END
"$CXX" main.cpp ./{first,second,third}.so -o app
prints "1.7616; 0.8808; 0.8808; 0.8808; 2.0000activate: context: it belongs to another copy" ./app

# A chain whose parameters would not fit does not compile.
cat >chain.cpp <<'END'
#include <lull/lull.h>
struct Four : lull::Hesitation { lull::Parameter fourth; };
lull::Chain<Four, Four> chain({}, {});
END
refuses "a chain may have at most" "$CXX" -std=c++20 -fsyntax-only -I first/include chain.cpp
