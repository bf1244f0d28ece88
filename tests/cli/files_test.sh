#!/usr/bin/env bash
# No command overwrites a file that Lull did not write. Usage: files_test.sh LULL
lull=$(realpath "$1")
source "$(dirname "$0")/shell_support.sh"

kernel=activate.forward.swish.f32.rows.general
printf 'op,shape,activation,pass\nactivate,64x64,swish,forward\n' >workload.csv
tune=("$lull" tune --workload workload.csv --budget 1s)
cp "$checkout/tests/released/5952df5/tuning.log" log
machine=$("$lull" targets | sed -n 's/^This machine is \(.*\)\.$/\1/p')

spares() {  # FILE COMMAND...: it names the file, and changes nothing in mine/
  rm -rf mine before
  mkdir -p "$(dirname "$1")"
  echo '{"name": "my own"}' >"$1"
  cp -r mine before
  refuses "$1" "${@:2}"
  diff -r mine before || fail "${*:2} changed the folder"
}
spares mine/a.log "$lull" report --html mine/a.log log
for file in manifest.json lib/liblull.a include/lull/lull.h lib/pkgconfig/lull.pc; do
  spares mine/$file "$lull" generate --kernels $kernel --out mine
done
for file in run lull-runner experiments.jsonl checks.jsonl; do
  spares mine/$file "${tune[@]}" --bundle mine
done
spares mine/notes "${tune[@]}" --log mine/notes --out mine
spares mine/notes "${tune[@]}" --log mine/notes --out mine --target neon --estimate neoverse-n1
spares "mine/$machine.json" "${tune[@]}" --log new.log --out mine
spares mine/amd-epyc-25-1.json "$lull" tune --from log --out mine
refuses "./log is in the way" "$lull" report log --html ./log
mkfifo pipe
refuses "pipe is in the way" "$lull" report log --html pipe

# Its own files it replaces, beside the user's others, and through a link.
echo mine >mine/README
ln -s page.html link.html
for _ in 1 2; do
  "$lull" generate --kernels $kernel --out mine
  "${tune[@]}" --bundle mine
  "$lull" report log --html page.html
done
echo '<!-- old -->' >>page.html
"$lull" report log --html link.html
[[ -L link.html ]] && ! grep -q -e '-- old' page.html || fail "the link was not followed"
prints mine cat mine/README
