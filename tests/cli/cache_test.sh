#!/usr/bin/env bash
# Whatever happens to the cache, the library comes out the same. Usage: cache_test.sh LULL
lull=$(realpath "$1")
source "$(dirname "$0")/shell_support.sh"

kernel=activate.forward.swish.f32.rows.general
generate() { "$lull" generate --kernels $kernel --out "$1" >/dev/null; }
export XDG_CACHE_HOME=$work/cache
generate clean
object=$(echo cache/lull/*/lull_*.o)
context=$(echo cache/lull/*/api_context.o)

flip_a_bit() { python3 -c 'import sys; b = bytearray(open(sys.argv[1], "rb").read()); b[len(b) // 3] ^= 1; open(sys.argv[1], "wb").write(b)' "$1"; }
empty() { : >"$1"; }
take_anothers() { cp "$context" "$1" && cp "$context.sum" "$1.sum"; }
for damage in flip_a_bit empty take_anothers; do
  $damage "$object"
  generate again
  diff -r clean again || fail "$damage reached the library"
done
for file in cache/lull/*/api_softmax.o "$(dirname "$object")/code" "$object.sum"; do empty "$file"; done
generate again
diff -r clean again || fail "an empty file reached the library"

# The tuner's libraries too.
"$lull" compare $kernel --shape 64 --schedule vectors=1 vectors=2 >/dev/null
for file in cache/lull/*/*.so; do empty "$file"; done
"$lull" compare $kernel --shape 64 --schedule vectors=1 vectors=2 >compared
(($(grep -c µs compared) == 2)) || fail "$(cat compared)"
