#!/usr/bin/env bash
# Tunes and generates. Usage: command_test.sh LULL
lull=$(realpath "$1")
source "$(dirname "$0")/shell_support.sh"

refuses "unknown target 'abacus'" "$lull" generate --target abacus --out none
refuses "need a library each" "$lull" generate --target avx2,neon --out none
refuses "no kernel matches 'linear.relu'" "$lull" generate --kernels linear.relu --out none
prints "pack.forward" "$lull" list linear.forward.swish

printf 'op,shape,activation,pass\nactivate,64x64,swish,forward\n' >workload.csv
kernel=activate.forward.swish.f32.rows.general
prints "$kernel: " "$lull" tune --workload workload.csv --budget 5m --out tuned --log log
prints "\"$kernel\": {\"prefetch\":" cat tuned/*.json
prints "<svg" sh -c '"$0" report log --html page.html && cat page.html' "$lull"
refuses "cannot write /dev/full: No space left" "$lull" tune --workload workload.csv --out tuned --log /dev/full

# Going on from a log leaves a winner that came from elsewhere.
cp -r tuned newer
sed -i 's/"vectors":[0-9]*/"vectors":1/' newer/*.json
"$lull" tune --workload workload.csv --out newer --log log
prints '"vectors":1' cat newer/*.json

# A winner is stale once its kernel compiles to other code.
"$lull" generate --kernels $kernel --schedules tuned --out fresh
prints '"stale": false' cat fresh/manifest.json
sed -i 's/"hash":"/&0/' tuned/*.json
prints "$kernel for" "$lull" generate --kernels $kernel --schedules tuned --out fresh
prints '"stale": true' cat fresh/manifest.json

"$lull" tune --workload workload.csv --budget 1s --bundle bundle
mv bundle "far away"
env -i "far away/run" >far.log
prints "1 winners are saved" "$lull" tune --from far.log --out from-afar
prints '"vectors":' cat from-afar/*.json

# A library for a workload has its kernels and no others, and find_package checks the version.
prints "1 kernels" "$lull" generate --workload workload.csv --out exact
version=$("$lull" --version)
prints "Version: ${version#lull }" cat exact/lib/pkgconfig/lull.pc
find_version() {
  mkdir "finds-$1"
  printf 'cmake_minimum_required(VERSION 3.20)\nproject(finds NONE)\nfind_package(lull %s REQUIRED)\n' "$1" >"finds-$1/CMakeLists.txt"
  cmake -S "finds-$1" -B "finds-$1/build" -DCMAKE_PREFIX_PATH="$PWD/exact"
}
for wanted in 0.1 0.1.0 0.0...0.2; do prints "Generating done" find_version $wanted; done
for wanted in 0.0 0.1.99 0.2 1 0.2...1; do refuses "considered but not accepted" find_version $wanted; done

# One operation in one type stays small. These have the most kernels.
for pattern in gated_linear.bf16 gate.bf16 batch_norm.bf16; do
  "$lull" generate --kernels $pattern --out small
  bytes=$(size small/lib/liblull.a | awk '$6 ~ /^lull_/ { sum += $4 } END { print sum }')
  ((bytes > 100000 && bytes < 1000000)) || fail "the kernels of $pattern take $bytes bytes"
done
