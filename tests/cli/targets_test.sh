#!/usr/bin/env bash
# Builds for each target and feature that the docs name, and runs the foreign ones under qemu.
# Usage: targets_test.sh LULL
lull=$(realpath "$1")
source "$(dirname "$0")/shell_support.sh"
for machine in aarch64 riscv64; do needs $machine-linux-gnu-g++ && needs qemu-$machine; done

for feature in vulkan metal opencl cuda webgpu d3d12compute hvx sve2 nonsense; do
  refuses "lull: " "$lull" generate --target host-$feature --out none
  refuses "lull: " "$lull" show gate.forward.swish.f32.rows.general --target x86-64-linux-$feature
done

few=gate.forward.swish.f16,layer_norm.backward.hesitation.bf16
for target in avx512 avx2 baseline cuda \
  x86-64-linux-{sse41,avx,avx2,fma,f16c,avx512,avx512_{skylake,cannonlake,zen4,zen5,sapphirerapids}}; do
  prints " kernels, " "$lull" generate --target "$target" --kernels $few --out built
done

runs() {  # TARGET MACHINE CPU
  "$lull" generate --target "$1" --kernels linear.swish.f32,$few --out built
  "$2-linux-gnu-g++" -std=c++20 -I built/include "$checkout/examples/quickstart/main.cpp" built/lib/liblull.a -o app
  "qemu-$2" -L "/usr/$2-linux-gnu" -cpu "$3" app >printed
  for text in "for ${1%%,*}," "y = 1.2264 0.3112" "dW = 0.3013 2.0826 3.8638, dbeta = 0.3943"; do
    prints "$text" cat printed
  done
}
runs arm-64-linux-arm_fp16,neon aarch64 max
runs arm-64-linux-arm_dot_prod aarch64 max
for bits in 128 256; do
  runs riscv-64-linux-rvv-vector_bits_$bits riscv64 rv64,v=true,vext_spec=v1.0,vlen=$bits
done
