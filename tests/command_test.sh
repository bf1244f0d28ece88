#!/usr/bin/env bash
# The path that users take: tune, generate, and link from outside the checkout.
# Usage: command_test.sh LULL SOURCE_DIR CMAKE CXX
lull=$1 source=$2 cmake=$3
export CXX=$4
source "$(dirname "$0")/shell_support.sh"

refuses "unknown target 'abacus'" "$lull" generate --target abacus --out none
refuses "need a library each" "$lull" generate --target avx2,neon --out none
refuses "no kernel matches 'linear.relu'" "$lull" generate --kernels linear.relu --out none
refuses "there is no knob 'colour'" "$lull" compare activate.forward.swish.f32.rows.general --shape 64 --schedule colour=1
prints "pack.forward" "$lull" list linear.forward.swish

printf 'op,shape,activation,pass\nactivate,64x64,swish,forward\n' >workload.csv
kernel=activate.forward.swish.f32.rows.general
prints "$kernel: " "$lull" tune --workload workload.csv --budget 5m --out tuned --log log
prints "\"$kernel\": {\"along\":" cat tuned/*.json
prints "<svg" sh -c '"$0" report log --html page.html && cat page.html' "$lull"
refuses "it is one of the logs" "$lull" report log --html ./log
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

"$lull" compare gate.forward.swish.f32.rows.general --shape 64x256 --schedule all >compared
(($(grep -c 'µs\|failed' compared) == 6)) || fail "$(cat compared)"
prints "unfused" grep µs compared
prints "Adams2019" grep µs compared
prints "vectors=8" "$lull" compare activate.forward.swish.f32.rows.general --shape 1x2x99 --schedule tuned vectors=8

# One operation in one type stays small. These have the most kernels.
for pattern in gated_linear.bf16 gate.bf16 batch_norm.bf16; do
  "$lull" generate --kernels $pattern --out small
  bytes=$(size small/lib/liblull.a | awk '$6 ~ /^lull_/ { sum += $4 } END { print sum }')
  ((bytes > 100000 && bytes < 1000000)) || fail "the kernels of $pattern take $bytes bytes"
done

# A stored schedule reaches the library, and its machine's name stays text on the way.
host=$("$lull" targets | awk '$2 == "host" { print $1 }')
cat >mine.json <<END
{"format": 1, "machine": "mine\\"); #error", "targets": {"$host": {"product.forward.identity.f32.out_in.few_rows": {"rows": 2, "outputs": 1}}}}
END
"$lull" generate --kernels linear.swish.f32,activate.swish.f32 --schedules mine.json --out emitted
mv emitted "moved library"
prints "outputs=1,rows=2" cat "moved library/manifest.json"
! nm "moved library/lib/liblull.a" 2>/dev/null | grep ' halide_' || fail "Halide's own symbols are left"

cp -r "$source/examples/quickstart" .
"$cmake" -S quickstart -B by-cmake -DCMAKE_PREFIX_PATH="$PWD/moved library" >/dev/null
"$cmake" --build by-cmake >/dev/null
prints 'from mine"); #error' by-cmake/quickstart
prints "y = 1.2264 0.3112" by-cmake/quickstart
prints "dW = 0.3013 2.0826 3.8638, dbeta = 0.3943" by-cmake/quickstart
! nm by-cmake/quickstart | grep _activate_forward_ || fail "an operation that is never called was linked"

if command -v pkg-config >/dev/null; then
  mv "moved library" library
  read -ra flags < <(PKG_CONFIG_PATH=library/lib/pkgconfig pkg-config --cflags --libs lull)
  "$CXX" -std=c++20 quickstart/main.cpp "${flags[@]}" -o by-pkg-config
  prints "y = 1.2264 0.3112" ./by-pkg-config
fi
