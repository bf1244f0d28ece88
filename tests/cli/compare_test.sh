#!/usr/bin/env bash
# Compares and shows schedules. Usage: compare_test.sh LULL
lull=$(realpath "$1")
source "$(dirname "$0")/shell_support.sh"
kernel=activate.forward.swish.f32.rows.general

# An operation stands for the heaviest kernel of its usual call.
prints "product.forward.identity.f32.packed.one_row on 1x64x96, in gated_linear forward swish f32" "$lull" compare gated_linear --shape 1x64x96
prints "rms_norm.backward_parameters.snake.bf16.columns.general on" "$lull" compare rms_norm --shape 8x64 --activation snake --dtype bf16 --pass backward
prints "gate.forward.snake_then_sigmoid.f32" "$lull" compare gate --shape 8x64 --activation snake_then_sigmoid
# Knobs and patterns pick another.
prints "gated_linear.forward.swish.f32.columns.general on" "$lull" compare gated_linear --shape 1x64x96 --schedule vectors=1 vectors=2
prints "product.forward.identity.f16.in_out.few_rows on" "$lull" compare 'product.f16.in_*' --shape 3x64x96
refuses "does not use product.one_row, but" "$lull" compare product.one_row --shape 30x64x96
refuses "a product's is rows x in x out" "$lull" compare linear --shape 64x96
refuses "Did you mean gated_linear?" "$lull" compare swiglu --shape 1x64x96
refuses "Did you mean swish?" "$lull" compare linear --activation silu --shape 1x64x96
refuses "Did you mean bf16?" "$lull" compare linear --dtype bfloat16 --shape 1x64x96

"$lull" compare gate.forward.swish.f32.rows.general --shape 64x256 --schedule all >compared
for name in tuned default unfused Adams2019; do prints $name grep µs compared; done

# No schedule races itself.
"$lull" compare $kernel --shape 64 --schedule vectors=1 "Vectors = 1" >compared
(($(grep -c µs compared) == 1)) || fail "$(cat compared)"
prints "there is no race" cat compared

prints "prefetch=2048,vectors=2" "$lull" compare $kernel --shape 1x2x99 --schedule tuned "Vectors = 2, along=2048"
echo '{"format": 1, "machine": "m", "targets": {}}' >empty.json
refuses "holds no schedule for activate.forward" "$lull" compare $kernel --shape 64 --schedule empty.json
refuses "there is no knob 'colour'" "$lull" compare $kernel --shape 64 --schedule colour=1
refuses "a knob is given twice" "$lull" compare $kernel --shape 64 --schedule vectors=1,vectors=2

prints "prefetch = 2048" "$lull" show $kernel --schedule prefetch=2048
"$lull" show $kernel --loops --schedule prefetch=0 >without
prints "llvm.prefetch" "$lull" show $kernel --loops --schedule prefetch=512
! grep llvm.prefetch without || fail "show ignored its knobs"
refuses "must be one of" "$lull" show $kernel --schedule vectors=5
refuses "kernels, such as" "$lull" show activate.swish
