#!/usr/bin/env bash
# Tunes as jobs of GNU parallel, and merges their logs. Usage: jobs_test.sh LULL
lull=$(realpath "$1")
source "$(dirname "$0")/shell_support.sh"
needs parallel

printf 'op,shape,activation,pass\nactivate,64x64,swish,\n' >workload.csv
refuses "expected I/N with I from 1 to N, got 0/3" "$lull" tune --part 0/3
parallel --will-cite --jobs 1 --quote "$lull" tune --workload workload.csv --budget 5m --part {}/3 --log job{}.log --out tuned ::: 1 2 3
[[ ! -e tuned ]] || fail "a job saved winners by itself"

prints "2 winners are saved" "$lull" tune --from job*.log --out tuned
cat job*.log >all.log
"$lull" tune --from all.log --out merged
others=$((2 * $(other_schedules)))
diff -r tuned merged || fail "concatenated logs give other winners"
(($(grep -c '"stage":"search"' all.log) == others)) || fail "the jobs did not try each of the $others other schedules once"
