"""Hatchling's hook: builds the command and the libraries with Cargo, and puts them in the wheel."""

from __future__ import annotations

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LIBRARIES = ("libroctx_rtl.so", "librtl_python.so")


class CargoHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError("roctx-rtl has compiled parts, so install it without -e")
        built = self._build()
        build_data["shared_scripts"][built["rtl"]] = "rtl"
        build_data["force_include"].update({built[name]: f"roctx/{name}" for name in LIBRARIES})
        build_data.update(pure_python=False, tag="py3-none-linux_x86_64")

    def _build(self) -> dict[str, str]:
        """Return the paths of what Cargo made, by file name."""
        if shutil.which("cargo") is None:
            raise RuntimeError(
                "building roctx-rtl needs Rust, but cargo is not on PATH; see https://rustup.rs"
            )
        command = ["cargo", "build", "--release", "--locked", "--package=roctx-rtl", "--package=rtl-python"]
        command.append("--message-format=json-render-diagnostics")
        messages = subprocess.run(command, cwd=self.root, stdout=subprocess.PIPE, check=True).stdout
        paths = [path for line in messages.splitlines() for path in json.loads(line).get("filenames", [])]
        return {Path(path).name: path for path in paths}
