#!/bin/bash
# How home.zip was made, as root: unshare --mount --net write.sh BIN OUT
# BIN is the bin folder of commit a7c8188, and OUT the absolute path of the zip file.
set -euo pipefail
mount -t tmpfs -o mode=755 fixture /srv
mkdir /srv/home /srv/app
cp -a "$1" /srv/bin
ip link set lo up
nowhere=http://127.0.0.1:1
export HOME=/srv/home PATH=/srv/bin:/usr/sbin:/usr/bin:/bin npm_config_registry=$nowhere CORDON_DEPSDEV_URL=$nowhere CORDON_OSV_URL=$nowhere
export GITHUB_API_URL=$nowhere GITHUB_SERVER_URL=$nowhere CORDON_ACCEL=tcg
unset CORDON_HOME XDG_CACHE_HOME XDG_STATE_HOME
cd /srv/app
echo uploaded >README
git init -q . && git add . && git -c user.name=a -c user.email=a@example.com commit -qm first

url=http://127.0.0.1:7423
cordon serve --spares 0 --max-checks 1 &
service=$!
trap 'kill $service 2>/dev/null || true' EXIT
until curl -sf $url/healthz; do sleep 1; done
main=$(cat ~/.local/state/cordon/service-v1/api-key)
get() { curl -sSf -H "Authorization: Bearer $main" "$url/v1/$1"; }
newest() { get checks | grep -o '"id":"[^"]*"' | sed -n 1p | cut -d'"' -f4; }
check() { cordon check /srv/app --url $url --api-key "$key" --no-audit "$@" || true; }

key=$(cordon key create team --scope read,checks,sandboxes)
revoked=$(cordon key create left --scope read)
cordon key revoke left
cordon volume create data --size 1M
for name in first second; do
  cordon create --name $name -m 256M -e GREETING=hello --label era=old -v data:/data
  cordon egress --lock $name deny
  cordon exec $name -- sh -c "echo $name | tee note >/data/$name; curl -s public.test || true"
  cordon pause --files-only $name
done
cordon snapshot create snap --from first
cordon run --no-net -- true

check --test 'echo said; echo made >made.txt' --artifacts made.txt --out /srv/out
finished=$(newest)
check --test 'sleep 600' &
until running=$(newest) && [ "$running" != "$finished" ]; do sleep 1; done
check --test 'cat README' &
until queued=$(newest) && [ "$queued" != "$running" ]; do sleep 1; done
{
  printf '{"key": "%s", "revoked": "%s", "done": "%s", "running": "%s", "queued": "%s", "answers": {' "$key" "$revoked" "$finished" "$running" "$queued"
  for path in keys volumes snapshots sandboxes 'sandboxes?status=deleted' sandboxes/first/logs sandboxes/first/requests; do
    printf '"/v1/%s": %s,\n' "$path" "$(get "$path")"
  done
  printf '"/v1/checks/%s": %s}}\n' "$finished" "$(get "checks/$finished")"
} >~/said.json
cordon shutdown
wait

cd ~
rm .local/state/cordon/service-v1/{lock,socket}
python3 - "$2" said.json .local/state/cordon .cache/cordon/checks-v1 <<'END'
import pathlib, sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w", zipfile.ZIP_DEFLATED) as out:
    for top in map(pathlib.Path, sys.argv[2:]):
        for path in [top, *sorted(top.rglob("*"))]:
            out.write(path)
END
