# Sourced by the shell tests. It moves into an empty folder, which is removed at the end.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/../..")
work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; rm -r "$work"' EXIT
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

needs() { command -v "$1" >/dev/null || { echo "Skipped: $1 is not installed"; exit 77; }; }

# Of activate in the rows form: 3 values of `prefetch`, and 4 of `vectors` where there are 32 registers.
other_schedules() { if grep -qE 'avx512vl|asimd' /proc/cpuinfo; then echo 11; else echo 8; fi; }
