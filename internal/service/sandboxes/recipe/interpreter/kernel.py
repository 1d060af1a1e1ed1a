"""A context for Python, on IPython. server.py describes what it reads and writes."""

from __future__ import annotations

import base64
import importlib
import io
import json
import os
import signal
import sys
from typing import Any

core: Any = importlib.import_module("IPython.core.interactiveshell")
control = int(os.environ.pop("CORDON_KERNEL"))
os.set_inheritable(control, False)
answers = open(control, "w", closefd=False)
FORMATS = {
    "text/plain": "text", "text/html": "html", "text/markdown": "markdown", "text/latex": "latex", "image/svg+xml": "svg", "image/png": "png",
    "image/jpeg": "jpeg", "application/pdf": "pdf", "application/json": "json", "application/javascript": "javascript",
    "e2b/chart": "chart", "e2b/data": "data",
}


def plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.tolist() if hasattr(value, "tolist") else str(value)


def send(**message: Any) -> None:
    # JSON has no word for a number that is not finite.
    print(json.dumps(json.loads(json.dumps(message, default=plain), parse_constant=lambda _: None)), file=answers, flush=True)


def show(data: dict[str, Any], main: bool = False) -> None:
    known = {FORMATS[kind]: value for kind, value in data.items() if kind in FORMATS}
    send(type="result", is_main_result=main, extra={kind: value for kind, value in data.items() if kind not in FORMATS}, **known)


def show_value(value: Any = None) -> None:
    if value is not None and not shell.displayhook.quiet():
        shell.user_ns["_"] = value
        data = shell.display_formatter.format(value)[0]
        show({**data, "text/plain": value} if isinstance(value, str) else data, main=True)


def show_error(kind: type, value: BaseException, lines: list[str]) -> None:
    send(type="error", name=kind.__name__, value=str(value), traceback="\n".join(lines))


def chart(figure: Any) -> Any:
    try:
        return importlib.import_module("e2b_charts").chart_figure_to_dict(figure)
    except Exception:  # The picture stands without it.
        return None


def with_data(value: Any, *args: Any, **more: Any) -> Any:
    """Adds the numbers behind a chart or a table to its other formats."""
    data, metadata = format_value(value, *args, **more)
    kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(value).__mro__}
    if ("matplotlib", "Figure") in kinds:
        data["e2b/chart"] = chart(value)
    elif ("pandas", "DataFrame") in kinds:
        data["e2b/data"] = {str(name): values for name, values in value.to_dict("list").items()}
    return data, metadata


def show_images(module: Any) -> None:
    """Makes a result of a picture that is shown, or saved to a file by its name."""
    save = module.Image.save

    def save_and_show(image: Any, to: Any, *args: Any, **more: Any) -> None:
        save(image, to, *args, **more)
        if isinstance(to, str) and "matplotlib" not in sys._getframe(1).f_code.co_filename:
            image.show()

    module.Image.show = lambda image, *_: show(shell.display_formatter.format(image)[0])
    module.Image.save = save_and_show


os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
sys.path[0] = ""
for stream in sys.stdout, sys.stderr:
    assert isinstance(stream, io.TextIOWrapper)
    stream.reconfigure(line_buffering=True, write_through=False)
config = importlib.import_module("traitlets.config").Config({"HistoryManager": {"enabled": False}})
shell: Any = core.InteractiveShell.instance(config=config, colors="nocolor")
shell.display_pub.publish = lambda data, *_, **__: show(data)
shell.display_trap.hook, shell._showtraceback = show_value, show_error
shell.system, shell.enable_gui = shell.system_raw, lambda *_: None
format_value, shell.display_formatter.format = shell.display_formatter.format, with_data
show_images(importlib.import_module("PIL.Image"))

signal.signal(signal.SIGINT, signal.SIG_IGN)
for line in open(control, closefd=False):
    request = json.loads(line)
    before = {name: os.environ.get(name) for name in request["env"]}
    os.environ.update(request["env"])
    signal.signal(signal.SIGINT, signal.default_int_handler)
    shell.run_cell(request["code"], store_history=True)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for name, value in before.items():
        os.environ.pop(name, None)
        os.environ.update({} if value is None else {name: value})
    sys.stdout.flush()
    sys.stderr.flush()
    send(type="end")
