#!/usr/bin/env python3
"""recipe_mcp.py REPO COMMIT: the MCP calls with which an agent tests one commit of an npm project.

REPO is an https URL. It starts `cordon mcp`, which must be on the PATH.
"""

import itertools
import json
import secrets
import subprocess
import sys
from typing import Any
from urllib.parse import urlsplit

from recipe import FETCH, SEARCH

CANARY = "canary-" + secrets.token_hex(16)


class Session:
    """As much of an MCP client as these calls need: JSON-RPC, one message on each line."""

    def __init__(self, server: "subprocess.Popen[str]") -> None:
        assert server.stdin and server.stdout
        self.input, self.output, self.ids = server.stdin, server.stdout, itertools.count(1)
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "recipe", "version": "1"})
        self.send(method="notifications/initialized")

    def send(self, **message: object) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.input, flush=True)

    def ask(self, method: str, **params: object) -> Any:
        self.send(id=next(self.ids), method=method, params=params)
        if CANARY in (line := self.output.readline()):
            sys.exit("the canary is in an answer")
        return json.loads(line)["result"]

    def call(self, tool: str, **arguments: object) -> Any:
        result = self.ask("tools/call", name=tool, arguments=arguments)
        if result.get("isError"):
            sys.exit(f"{tool}: {result['content'][0]['text']}")
        return result["structuredContent"]

    def run(self, box: str, cmd: str, **fields: object) -> str:
        result = self.call("sandbox_exec", id=box, cmd=cmd, timeout_ms=600_000, **fields)
        if result["exit_code"] != 0:
            sys.exit(f"failed: {cmd}\n{result['stderr']!r}")
        return str(result["stdout"]).strip()


def test(mcp: Session, box: str, repo: str, commit: str) -> int:
    header = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraHeader", "GIT_CONFIG_VALUE_0": "X-Canary: " + CANARY}
    mcp.run(box, FETCH, env={"REPO": repo, "COMMIT": commit, **header})
    print("fetched  ", mcp.run(box, "git rev-parse HEAD"))

    mcp.call("sandbox_egress", id=box, mode="allowlist", allow=["@npm"])
    mcp.run(box, "npm ci --ignore-scripts --no-audit --no-fund")
    print("installed with scripts off")
    mcp.run(box, '! git ls-remote -- "$REPO"', env={"REPO": repo})
    print("refused  ", *(r["host"] for r in mcp.call("sandbox_requests", id=box)["items"] if not r["allowed"]))

    mcp.call("sandbox_egress", id=box, mode="deny")
    if mcp.call("sandbox_verify", id=box)["state"] != "filtered":
        sys.exit("egress is not filtered")
    code: int = mcp.call("sandbox_exec", id=box, cmd="npm test", timeout_ms=600_000)["exit_code"]
    print("tests     exit code", code)

    mcp.run(box, "git config --list && env")  # ask looks for the canary in every answer.
    if (found := mcp.run(box, SEARCH, user="root", stdin=CANARY)) != "/workspace/control":
        sys.exit(f"the search for the canary found {found!r}, and not its control alone")
    print("canary    in no git config, file, later environment or answer")

    manifest = json.loads(mcp.call("sandbox_read_file", id=box, path="package.json")["content"])
    for name in {**manifest.get("dependencies", {}), **manifest.get("devDependencies", {})}:
        installed = json.loads(mcp.call("sandbox_read_file", id=box, path=f"node_modules/{name}/package.json")["content"])
        package = {"name": installed["name"], "version": installed["version"]}
        answer = mcp.call("actions_call", ref="io.b3os/deps-dev/get-version@1", input={"system": "npm", **package})
        print("package  ", json.dumps({**package, **answer["output"]}))
    return code


def main(repo: str, commit: str) -> int:
    with subprocess.Popen(["cordon", "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as server:
        mcp = Session(server)
        egress = {"mode": "allowlist", "allow": [urlsplit(repo).netloc, "@npm"], "lock": True}
        box = mcp.call("sandbox_create", timeout_s=1800, egress=egress)["id"]
        try:
            code = test(mcp, box, repo, commit)
        finally:
            print("sandbox  ", mcp.call("sandbox_delete", id=box)["status"])

        # One call does all of the above, and its report has the note.
        check = mcp.call("check_pr", target=repo, head=commit)
        print("check    ", check["verdict"])
        print("note     ", json.dumps(check["report"]["note"]["text"]))
    return 1 if code else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2]) if len(sys.argv) == 3 else __doc__)
