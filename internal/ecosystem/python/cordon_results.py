"""Has pytest and unittest report their runs in the file beside this one, in the form that hook.cjs uses.

It changes neither which tests run nor how.
"""

from __future__ import annotations

import os
import sys
import time
from json import dumps
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
# Tests may replace these.
_open, _write, _close = os.open, os.write, os.close


def leave() -> None:
    """Keeps this module from the runners that the tests start."""
    for name, separator, own in (("PYTHONPATH", ":", HERE), ("PYTEST_PLUGINS", ",", __name__)):
        rest = [part for part in os.environ.pop(name, "").split(separator) if part not in ("", own)]
        if rest:
            os.environ[name] = separator.join(rest)


class Run:
    """One start of a runner. A failure is written at once, since the process may not live to the end."""

    def __init__(self, runner: str) -> None:
        leave()
        self.name = f"{os.getpid()}.{time.monotonic_ns()}"
        self.held: list[str] = []
        self.say("begin", runner=runner)

    def say(self, event: str, **fields: Any) -> None:
        clipped = {key: value[:4000] if isinstance(value, str) else value for key, value in fields.items()}
        self.held.append(dumps({"run": self.name, "event": event, **clipped}) + "\n")
        if event != "test" or "message" in fields or len(self.held) >= 1000:
            output = _open(HERE + "/tests.jsonl", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
            _write(output, "".join(self.held).encode())
            _close(output)
            self.held.clear()


class Pytest:
    """A plugin for one session."""

    def __init__(self, root: str) -> None:
        self.root, self.run, self.finished = root, Run("pytest"), 0
        self.failed = False

    def tell(self, report: Any, status: str, counts: str) -> None:
        path, _, name = report.nodeid.partition("::")
        file = os.path.join(self.root, path)
        fields: dict[str, Any] = {"file": file, "name": name or file, "status": status, "counts": counts}
        if report.failed:
            self.failed = True
            crash = getattr(report.longrepr, "reprcrash", None)
            errors = [line[1:].strip() for line in report.longreprtext.splitlines() if line.startswith("E ")]
            entries = getattr(getattr(report.longrepr, "reprtraceback", None), "reprentries", [])
            places = [getattr(entry, "reprfileloc", None) for entry in entries]
            lines = [place.lineno for place in places if place and file.endswith(str(place.path).lstrip("./"))]
            fields["message"] = crash.message if crash else "\n".join(errors) or report.longreprtext
            fields["title"], fields["line"] = report.nodeid, lines[-1] if lines else 0
        self.run.say("test", **fields)

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.tell(report, "unloaded", "none")
        elif report.skipped:
            self.tell(report, "", "skipped")

    def pytest_runtest_logreport(self, report: Any) -> None:
        is_subtest = hasattr(report, "context")
        self.finished += report.when == "teardown" and not is_subtest
        if report.failed or (not is_subtest and (report.skipped or (report.passed and report.when == "call"))):
            self.tell(report, report.outcome, report.outcome)

    def pytest_sessionfinish(self, session: Any) -> None:
        whole = self.finished >= session.testscollected
        if self.failed and (not whole or not self.finished):  # As after -x, or a file that did not load.
            self.run.say("cut")
        if whole or self.failed:
            self.run.say("end")


def pytest_configure(config: Any) -> None:
    if not hasattr(config, "workerinput") and not config.getoption("collectonly"):
        config.pluginmanager.register(Pytest(str(config.rootdir)))


def tell_unittest(run: Run, status: str, test: Any, error: Any) -> None:
    import traceback

    case = getattr(test, "test_case", test)  # A subtest stands for its test.
    module = type(case).__module__
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    prefix = module + "."
    fields: dict[str, Any] = {"file": file, "name": test.id().replace(prefix, "", 1), "status": status, "counts": status}
    if module.startswith("unittest.") and status == "failed":  # A module that did not load, or a class's set-up.
        fields.update(file="", status="unloaded")
    if status == "failed":
        frames = traceback.extract_tb(error[2] if error else None)
        text = "".join(traceback.format_exception_only(*error[:2])) if error else "It was expected to fail."
        fields.update(message=text, line=next((frame.lineno for frame in reversed(frames) if frame.filename == file), 0))
    run.say("test", **fields)


def follow_unittest() -> None:
    """Follows the first run of unittest's own runner. A later one in this process may be a test's."""
    import unittest

    runner: Any = unittest.TextTestRunner
    make_result = runner._makeResult

    def following(self: Any) -> Any:
        runner._makeResult = make_result
        result = make_result(self)
        if "_pytest" in sys.modules:
            return result
        run = Run("unittest")

        def after(method: str, then: Any) -> None:
            own = getattr(result, method)
            setattr(result, method, lambda *args: (own(*args), then(*args))[0])

        for method, status in (("addSuccess", "passed"), ("addSkip", "skipped"), ("addExpectedFailure", "skipped")):
            after(method, lambda test, *_, status=status: tell_unittest(run, status, test, None))
        for method in ("addFailure", "addError", "addUnexpectedSuccess"):
            after(method, lambda test, error=None: tell_unittest(run, "failed", test, error))
        after("addSubTest", lambda _, test, error: tell_unittest(run, "failed", test, error) if error else None)
        after("stop", lambda: run.say("cut"))
        # This is called only if the tests ran to their end.
        after("printErrors", lambda: run.say("end"))
        return result

    runner._makeResult = following
