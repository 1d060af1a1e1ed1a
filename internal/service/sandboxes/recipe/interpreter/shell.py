"""A context for bash. server.py describes what it reads and writes."""

import json
import os
import shlex
import signal
import subprocess

control = int(os.environ.pop("CORDON_KERNEL"))
(commands, to_shell), (from_shell, codes) = os.pipe(), os.pipe()
signal.signal(signal.SIGINT, lambda *_: None)
LOOP = f"trap : INT; while IFS= read -rd '' _code <&{commands}; do eval \"$_code\" {commands}<&- {codes}>&-; echo $? >&{codes}; done"
subprocess.Popen(["bash", "-c", LOOP], pass_fds=[commands, codes])
os.close(codes)
with open(control, "w") as answers, open(to_shell, "w") as shell, open(from_shell) as ends:
    for line in open(control, closefd=False):
        request = json.loads(line)
        variables = "".join(f"{name}={shlex.quote(value)} " for name, value in request["env"].items())
        print(f"{variables}eval {shlex.quote(request['code'])}", end="\0", file=shell, flush=True)
        code = ends.readline().strip()
        if not code:
            break
        elif code != "0":
            print(json.dumps({"type": "error", "name": "ExitCode", "value": code, "traceback": ""}), file=answers)
        print(json.dumps({"type": "end"}), file=answers, flush=True)
