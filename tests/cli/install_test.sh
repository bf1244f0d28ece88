#!/usr/bin/env bash
# Installs the command, and links what it emits in each way that users do. Usage: install_test.sh LULL
build=$(realpath "$(dirname "$1")/..")
source "$(dirname "$0")/shell_support.sh"
for tool in pkg-config clang++ aarch64-linux-gnu-g++ qemu-aarch64; do needs $tool; done

cmake --install "$build" --prefix installed >/dev/null
mv installed "moved prefix"
lull="$work/moved prefix/bin/lull"
! ldd "$lull" | grep -F "$checkout" || fail "the command loads libraries from the checkout"

export XDG_DATA_HOME=$work/data
kernel=activate.forward.swish.f32.rows.general
printf 'op,shape,activation,pass\nactivate,64x64,swish,forward\n' >workload.csv
"$lull" tune --workload workload.csv --budget 5m --log log
sed -i 's/"machine": "/&tuned-on-/' data/lull/winners/*.json
prints "from tuned-on-" "$lull" show $kernel
prints "µs" "$lull" compare $kernel --shape 64 --schedule Li2018

# A stored schedule reaches the library, and its machine's name stays text on the way.
host=$("$lull" targets | awk '$2 == "host" { print $1 }')
cat >mine.json <<END
{"format": 1, "machine": "mine\\"); #error", "targets": {"$host": {"product.forward.identity.f32.out_in.few_rows": {"rows": 2, "outputs": 1}}}}
END
"$lull" generate --kernels linear.swish.f32,activate.swish.f32 --schedules mine.json --out emitted
mv emitted "moved library"
prints "outputs=1,prefetch=1,rows=2" cat "moved library/manifest.json"
! nm "moved library/lib/liblull.a" 2>/dev/null | grep ' halide_' || fail "Halide's own symbols are left"

cp -r "$checkout/examples/quickstart" .
is_right() {  # COMMAND...
  prints "y = 1.2264 0.3112" "$@"
  prints "dW = 0.3013 2.0826 3.8638, dbeta = 0.3943" "$@"
}
configure_and_build() {  # SOURCE BUILD OPTION...
  cmake -S "$1" -B "$2" "${@:3}" >/dev/null
  cmake --build "$2" >/dev/null
}

for compiler in "$CXX" clang++; do
  folder=by-cmake-${compiler##*/}
  configure_and_build quickstart "$folder" -DCMAKE_PREFIX_PATH="$PWD/moved library" -DCMAKE_CXX_COMPILER="$compiler"
  is_right "$folder/quickstart"
  prints 'from mine"); #error' "$folder/quickstart"
  ! nm "$folder/quickstart" | grep _activate_forward_ || fail "an operation that is never called was linked"
done

mv "moved library" library
read -ra flags < <(PKG_CONFIG_PATH=library/lib/pkgconfig pkg-config --cflags --libs lull)
for compiler in "$CXX" clang++; do
  "$compiler" -std=c++20 -O2 -ffast-math quickstart/main.cpp "${flags[@]}" -o by-pkg-config
  is_right ./by-pkg-config
done
"$CXX" -std=c++20 -shared -fPIC -Wl,-z,text,-z,defs quickstart/main.cpp "${flags[@]}" -o libquickstart.so
"$CXX" ./libquickstart.so -o by-shared-library
is_right ./by-shared-library

mkdir fetching
awk '/^```$/ { inside = 0 } inside; /^```cmake$/ { inside = 1 }' "$checkout/docs/api.md" >fetching/example.cmake
cat >fetching/CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.20)
project(fetching CXX)
add_executable(app ../quickstart/main.cpp)
set(lull_url unused)
set(FETCHCONTENT_SOURCE_DIR_LULL "$checkout")
include(example.cmake)
END
for compiler in "$CXX" clang++; do
  configure_and_build fetching "with-${compiler##*/}" -DCMAKE_CXX_COMPILER="$compiler"
  is_right "with-${compiler##*/}/app"
done
configure_and_build fetching for-arm -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++
is_right qemu-aarch64 -L /usr/aarch64-linux-gnu for-arm/app
