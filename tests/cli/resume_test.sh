#!/usr/bin/env bash
# Kills the tuner at random moments. Usage: [KILLS=20] resume_test.sh LULL
lull=$(realpath "$1")
source "$(dirname "$0")/shell_support.sh"

# A small space and a large one, so that there are winners to lose and work left to do.
printf 'op,shape,activation,pass\nactivate,256x4096,swish,forward\nlinear,24x300x64,swish,forward\n' >workload.csv
tune=("$lull" tune --workload workload.csv --budget 12s --log log --out tuned)
trials() { grep -c '}$' log || true; }
signals=(KILL INT)
touch log before
set -m  # without job control, a background job ignores SIGINT

for ((kill = 0; kill < ${KILLS:-3}; ++kill)); do
  "${tune[@]}" >output 2>errors &
  sleep "$((RANDOM % 9)).$((RANDOM % 100))"
  kill -s "${signals[kill % 2]}" -- -$! 2>/dev/null || true
  wait $! 2>/dev/null || true

  cmp -s -n "$(wc -c <before)" before log || fail "kill $kill changed what was logged"
  # What a full disk leaves.
  ((kill % 3 != 1)) || printf '{"format":2,"chosen":fal' >>log
  cp log before
  if [[ -d tuned ]]; then
    "$lull" show activate.forward.swish.f32.rows.general --schedules tuned >/dev/null || fail "kill $kill damaged the winners"
  fi
  echo "kill $kill: $(trials) trials"
done

logged=$(trials)
"${tune[@]}" >output 2>errors || fail "$(cat errors)"
((logged == 0)) || prints "going on from $logged trials, and leaving 0" cat output
repeated=$(grep '"stage":"search"' log | grep -o '"kernel":"[^"]*"\|"schedule":{[^}]*}' | paste - - | sort | uniq -d)
[[ -z $repeated ]] || fail "these were tried twice: $repeated"

# Whatever the log holds a winner for is saved.
if grep -q '"chosen":true' log; then
  "$lull" tune --from log --out from-log >/dev/null 2>&1
  diff <(grep -o '^      "[^"]*"' from-log/*.json) <(grep -o '^      "[^"]*"' tuned/*.json) || fail "a winner was lost"
fi
