#!/usr/bin/env bash
# Tunes, compares and generates. Usage: command_test.sh LULL
lull=$(realpath "$1")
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
prints "along=2048,vectors=2" "$lull" compare $kernel --shape 1x2x99 --schedule tuned "Vectors = 2, along=2048"
refuses "holds no schedule for gate.forward" "$lull" compare gate.forward.swish.f32.rows.general --shape 64 --schedule tuned/*.json
refuses "a knob is given twice" "$lull" compare $kernel --shape 64 --schedule vectors=1,vectors=2

# One operation in one type stays small. These have the most kernels.
for pattern in gated_linear.bf16 gate.bf16 batch_norm.bf16; do
  "$lull" generate --kernels $pattern --out small
  bytes=$(size small/lib/liblull.a | awk '$6 ~ /^lull_/ { sum += $4 } END { print sum }')
  ((bytes > 100000 && bytes < 1000000)) || fail "the kernels of $pattern take $bytes bytes"
done
