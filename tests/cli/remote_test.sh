#!/usr/bin/env bash
# Tunes through an sshd of its own on the loopback interface. Usage: remote_test.sh LULL
lull=$(realpath "$1")
source "$(dirname "$0")/shell_support.sh"
needs /usr/sbin/sshd
needs ssh
((EUID != 0)) || mkdir -p /run/sshd

for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done
mkdir far
port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
/usr/sbin/sshd -D -e -f /dev/null -h "$work/host" -p "$port" -o ListenAddress=127.0.0.1 -o PidFile=none -o StrictModes=no \
  -o AuthorizedKeysFile="$work/user.pub" -o PasswordAuthentication=no -o UsePAM=yes -o SetEnv="TMPDIR=$work/far" 2>sshd.log &
server=$!
echo "[127.0.0.1]:$port $(cat host.pub)" >known
ssh="ssh -F /dev/null -i user -o UserKnownHostsFile=known -o BatchMode=yes -p $port 127.0.0.1"
for _ in {1..50}; do $ssh true 2>/dev/null && break || sleep 0.1; done

printf 'op,shape,activation,pass\nactivate,64x64,swish,forward\n' >workload.csv
tune=("$lull" tune --workload workload.csv --budget 5m --out tuned --log log --run-with "$ssh")
prints "after $(other_schedules) trials" "${tune[@]}"
prints '"vectors":' cat tuned/*.json
! grep -v '"outcome":"ok"' log || fail "a candidate was rejected"
prints "vectors=2" "$lull" compare activate.forward.swish.f32.rows.general --shape 999 --schedule tuned vectors=2 --run-with "$ssh"
(($(grep -c Accepted sshd.log) >= 3)) || fail "the tuner did not log in"
for _ in {1..50}; do [[ -z $(ls far) ]] && break || sleep 0.1; done
[[ -z $(ls far) ]] || fail "files were left on the other machine"

kill $server
wait $server || true
refuses "did not start" "${tune[@]}"
