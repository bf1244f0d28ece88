#!/usr/bin/env bash
# The path that users take: tune, generate, and link from outside the checkout.
# Usage: command_test.sh LULL SOURCE_DIR CMAKE CXX
set -euo pipefail
lull=$1 source=$2 cmake=$3
export CXX=$4
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

fail() { echo "FAILED: $*" >&2; exit 1; }
prints() {  # TEXT COMMAND...
  local output
  output=$("${@:2}" 2>&1) || fail "${*:2}: $output"
  [[ $output == *"$1"* ]] || fail "${*:2} did not print '$1', but: $output"
}
refuses() {
  local output
  ! output=$("${@:2}" 2>&1) || fail "${*:2} succeeded"
  [[ $output == *"$1"* ]] || fail "${*:2} did not say '$1', but: $output"
}

refuses "unknown target 'abacus'" "$lull" generate --target abacus --out none
refuses "need a library each" "$lull" generate --target avx2,neon --out none
refuses "no kernel matches 'linear.relu'" "$lull" generate --kernels linear.relu --out none
refuses "there is no knob 'colour'" "$lull" compare activate.forward.swish.f32.rows.general --shape 64 --schedule colour=1
prints "pack.forward" "$lull" list linear.swish.packed

printf 'op,shape,activation,pass\nactivate,64x64,swish,forward\n' >workload.csv
prints "activate.forward.swish.f32.rows.general: " "$lull" tune --workload workload.csv --budget 20s --out tuned --log log
prints '"outcome":"ok"' cat log
prints '"activate.forward.swish.f32.rows.general": {"vectors":' cat tuned/*.json
"$lull" tune --workload workload.csv --bundle bundle
(cd bundle && ./lull-runner <requests.jsonl >answers.jsonl)
prints "of 1 schedules improved" "$lull" tune --answers bundle/answers.jsonl --out from-afar
prints '"vectors":' cat from-afar/*.json
prints "vectors=8" "$lull" compare activate.forward.swish.f32.rows.general --shape 1x2x99 --schedule tuned vectors=8

# A stored schedule reaches the library, and its machine's name stays text on the way.
host=$("$lull" targets | awk '$2 == "host" { print $1 }')
cat >mine.json <<END
{"format": 1, "machine": "mine\\"); #error", "targets": {"$host": {"linear.forward.*.f32.out_in.few_rows": {"rows": 2, "outputs": 1}}}}
END
"$lull" generate --kernels linear.swish.f32.few_rows,linear.backward_parameters.swish.f32,activate.swish.f32 --schedules mine.json --out emitted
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
