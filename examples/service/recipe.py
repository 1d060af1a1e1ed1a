#!/usr/bin/env python3
"""recipe.py REPO COMMIT: tests one commit of an npm project in a sandbox, over REST.

REPO is an https URL. CORDON_URL and CORDON_API_KEY name the service.
"""

import json
import os
import secrets
import sys
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

FETCH = 'git init -q && git fetch -q --depth 1 -- "$REPO" "$COMMIT" && git checkout -q --detach "$COMMIT"'
# Searches every writable mount for its input, which it first writes to a file as the control.
SEARCH = """rm -f control && cat >control &&
find $(awk '$4 ~ /^rw/ && $3 !~ /proc|sysfs|cgroup|devpts/ {print $2}' /proc/mounts) \\
  -xdev -type f -exec grep -lFf control {} + 2>&1 | sort -u && rm control"""
CANARY = "canary-" + secrets.token_hex(16)


def api(method: str, path: str, body: object = None) -> Any:
    request = Request(os.environ["CORDON_URL"] + path, None if body is None else json.dumps(body).encode(), method=method)
    request.add_unredirected_header("Authorization", "Bearer " + os.environ["CORDON_API_KEY"])
    try:
        with urlopen(request) as response:
            answer = response.read().decode()
    except HTTPError as error:
        sys.exit(f"{method} {path}: {error.read().decode()}")
    if CANARY in answer:
        sys.exit(f"the canary is in the answer to {method} {path}")
    return json.loads(answer)


def run(box: str, cmd: str, **fields: object) -> str:
    result = api("POST", box + "/exec", {"cmd": cmd, "timeout_ms": 600_000, **fields})
    if result["exit_code"] != 0:
        sys.exit(f"failed: {cmd}\n{result['stderr']!r}")
    return str(result["stdout"]).strip()


def test(box: str, repo: str, commit: str) -> int:
    # The canary travels as a credential would, in this one command's variables.
    header = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraHeader", "GIT_CONFIG_VALUE_0": "X-Canary: " + CANARY}
    run(box, FETCH, env={"REPO": repo, "COMMIT": commit, **header})
    print("fetched  ", run(box, "git rev-parse HEAD"))

    api("POST", box + "/egress", {"mode": "allowlist", "allow": ["@npm"]})
    run(box, "npm ci --ignore-scripts --no-audit --no-fund")
    print("installed with scripts off")
    run(box, '! git ls-remote -- "$REPO"', env={"REPO": repo})
    print("refused  ", *(r["host"] for r in api("GET", box + "/requests")["items"] if not r["allowed"]))

    api("POST", box + "/egress", {"mode": "deny"})
    if api("POST", box + "/egress/verify")["state"] != "filtered":
        sys.exit("egress is not filtered")
    code: int = api("POST", box + "/exec", {"cmd": "npm test", "timeout_ms": 600_000})["exit_code"]
    print("tests     exit code", code)

    run(box, "git config --list && env")  # api looks for the canary in every answer.
    if (found := run(box, SEARCH, user="root", stdin=CANARY)) != "/workspace/control":
        sys.exit(f"the search for the canary found {found!r}, and not its control alone")
    print("canary    in no git config, file, later environment or answer")
    return code


def look_up(box: str) -> list[dict[str, object]]:
    locked = api("GET", box + "/files?path=package-lock.json")["packages"]
    facts = []
    for name in {**locked[""].get("dependencies", {}), **locked[""].get("devDependencies", {})}:
        entry = locked["node_modules/" + name]
        package = {"name": entry.get("name", name), "version": entry["version"]}
        answer = api("POST", "/v1/actions/call", {"ref": "io.b3os/deps-dev/get-version@1", "input": {"system": "npm", **package}})
        facts.append({**package, **answer["output"]})
        print("package  ", json.dumps(facts[-1]))
    return facts


def main(repo: str, commit: str) -> int:
    egress = {"mode": "allowlist", "allow": [urlsplit(repo).netloc, "@npm"], "lock": True}
    box = "/v1/sandboxes/" + api("POST", "/v1/sandboxes", {"timeout_s": 1800, "egress": egress})["id"]
    try:
        code = test(box, repo, commit)
        # The model gets facts, and none of the project's output.
        messages = [
            {"role": "system", "content": "Sum these facts up for a maintainer, in three sentences."},
            {"role": "user", "content": json.dumps({"tests_exit_code": code, "packages": look_up(box)})},
        ]
        answer = api("POST", "/v1/infer/chat/completions", {"model": "b3os/default", "messages": messages})
        print("note     ", json.dumps(answer["choices"][0]["message"]["content"]))
    finally:
        print("sandbox  ", api("DELETE", box)["status"])
    return 1 if code else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2]) if len(sys.argv) == 3 else __doc__)
