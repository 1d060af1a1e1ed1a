"""A context for a language that has no JSON at hand. server.py describes what it reads and writes.

Its arguments are a program, which gets the names of two pipes. A request is one line: the code, and then each
variable's name and value. An answer is a line of `result TEXT`, `error NAME TEXT` or `end`. All text is in hexadecimal.
"""

import json
import os
import signal
import subprocess
import sys

control = int(os.environ.pop("CORDON_KERNEL"))
(requests, to_program), (from_program, replies) = os.pipe(), os.pipe()
signal.signal(signal.SIGINT, lambda *_: None)
subprocess.Popen([*sys.argv[1:], f"/dev/fd/{requests}", f"/dev/fd/{replies}"], pass_fds=[requests, replies])
os.close(replies)
with open(control, "w") as answers, open(to_program, "w") as program, open(from_program) as heard:
    for line in open(control, closefd=False):
        request = json.loads(line)
        texts = [request["code"], *(text for pair in request["env"].items() for text in pair)]
        print(*("x" + text.encode().hex() for text in texts), file=program, flush=True)
        kind = ""
        while kind != "end":
            kind, *words = heard.readline().rstrip("\n").split(" ")
            texts = [bytes.fromhex(word).decode(errors="replace") for word in words]
            if kind == "result":
                print(json.dumps({"type": kind, "is_main_result": True, "text": texts[0]}), file=answers)
            elif kind == "error":
                print(json.dumps({"type": kind, "name": texts[0], "value": texts[1], "traceback": ""}), file=answers)
            elif not kind:
                sys.exit()
        print(json.dumps({"type": "end"}), file=answers, flush=True)
