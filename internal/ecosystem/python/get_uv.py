"""Runs in the sandbox: takes uv from its makers' wheel on the mirror, and puts it in the folder bin beside this file."""

import io
import json
import os
import platform
import sys
import zipfile
from urllib.parse import urljoin
from urllib.request import urlopen

page = sys.argv[1] + "uv/"
wheels = [
    file
    for file in json.load(urlopen(page))["files"]
    if platform.machine() in file["filename"] and "musllinux" in file["filename"] and not file.get("yanked")
]
newest = max(wheels, key=lambda file: [int(part) for part in file["filename"].split("-")[1].split(".") if part.isdigit()])
archive = zipfile.ZipFile(io.BytesIO(urlopen(urljoin(page, newest["url"])).read()))
folder = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin")
os.makedirs(folder, exist_ok=True)
with open(os.open(folder + "/uv", os.O_WRONLY | os.O_CREAT, 0o755), "wb") as program:
    program.write(archive.read(next(name for name in archive.namelist() if name.endswith("/scripts/uv"))))
