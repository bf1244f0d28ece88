#!/usr/bin/env bash
# Runs the docs' commands, cut down to one small kernel and a short budget. Usage: docs_test.sh LULL
export LULL=$(realpath "$1")
source "$(dirname "$0")/shell_support.sh"

mkdir -p build/bin results
export PATH=$work/build/bin:$PATH
stand_in() { { echo '#!/usr/bin/env bash' && echo 'set -eu' && cat; } >"build/bin/$1" && chmod +x "build/bin/$1"; }
stand_in lull <<'END'
arguments=("$1") job=$1
shift
while (($#)); do
  case $1 in
    --kernels) "$LULL" list ${2//,/ } >/dev/null && shift ;;
    --budget) shift ;;
    all) arguments+=(unfused) ;;  # an autoscheduler may take a minute
    *) arguments+=("$1") ;;
  esac
  shift
done
[[ $job != tune && $job != generate ]] || arguments+=(--kernels activate.forward.swish.f32.rows.general)
if [[ $job == tune ]]; then
  arguments+=(--budget 2s)
  [[ ${arguments[*]} == *--workload* ]] || arguments+=(--workload mine.csv)
  [[ ${arguments[*]} == *--log* ]] || arguments+=(--log "$(mktemp -p .)")
  [[ ${arguments[*]} == *--out* ]] || arguments+=(--out tuned)
fi
exec "$LULL" "${arguments[@]}"
END
stand_in ssh <<<'exec sh -c "${@: -1}"'
stand_in sbatch <<<'SLURM_ARRAY_TASK_ID=1 exec sh -c "${@: -1}"'
stand_in seq <<<'echo 1'
stand_in make <<<"exec $(command -v make) -C '$checkout' --dry-run \"\$@\""

printf 'op,shape,activation,pass\nactivate,64x64,swish,forward\n' | tee mine.csv >one-row.csv
"$LULL" tune --workload mine.csv --budget 5m --log tuning.log --out tuned
cp tuning.log results
export KERNEL=activate.forward.swish.f32.rows.general SHAPE=64x64

ran=0
while read -r line; do
  case $line in
    *--runner*) tool="a RISC-V board" ;;
    lull*riscv* | build/bin/lull*riscv*) tool=riscv64-linux-gnu-g++ ;;
    *--estimate*) tool=llvm-mca ;;
    *) tool=${line%% *} ;;
  esac
  command -v "$tool" >/dev/null || { echo "Not run without $tool: $line"; continue; }
  prints "" bash -c "$line" </dev/null
  ((++ran))
done < <(cat "$checkout"/{README.md,docs/*.md} | sed -z 's/\\\n *//g' | sed -En 's/^    ((build\/bin\/)?lull |make |parallel |sbatch )/\1/p')
((ran > 20)) || fail "only $ran commands were found"
echo "$ran commands ran"
