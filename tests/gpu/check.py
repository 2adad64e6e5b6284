#!/usr/bin/env python3
"""Tries the backend cuda on this machine's GPU, and writes report.md.

It runs the backend harness, a short pass under compute-sanitizer, parity with PyTorch, and timings
beside it. Exit status: 0 if all passed; 1 if something failed or was cut short; 2 with no device.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

BUNDLE = Path(__file__).resolve().parent
TENON = BUNDLE / "bin/tenon"
HARNESS = [BUNDLE / "bin/cuda_kernel_tests", f"--plugin-dir={BUNDLE / 'lib/tenon/plugins'}"]
WORKLOADS = ["mlp", "cnn", "gpt", "resnet18", "resnet50"]
NO_DEVICE = 2


def library_path() -> str:
    """Ours, the caller's, and then those that pip and conda install with PyTorch."""
    folders = [BUNDLE / "lib", *filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))]
    for place in map(Path, filter(None, sys.path)):
        folders += sorted(place.glob("nvidia/*/lib"))
    if (Path(sys.prefix) / "lib/libcudnn.so.9").exists():
        folders.append(Path(sys.prefix) / "lib")
    return ":".join(map(str, folders))


@dataclass
class Trial:
    folder: Path
    deadline: float
    sections: list[str] = field(default_factory=list)
    has_failed: bool = False

    def run(self, command: Sequence[object], seconds: float) -> tuple[bool, str]:
        """Whether it succeeded in time, and what it printed."""
        seconds = min(seconds, self.deadline - time.monotonic())
        if seconds <= 0:
            return False, "no time was left"
        # Python keeps its own libraries, and passes this path on to Tenon alone.
        name = "TENON_LIBRARY_PATH" if command[0] == sys.executable else "LD_LIBRARY_PATH"
        try:
            done = subprocess.run(
                [str(word) for word in command],
                env={**os.environ, name: library_path()},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=seconds,
                check=False,
            )
        except subprocess.TimeoutExpired as late:
            printed = (late.stdout or b"").decode(errors="replace")
            return False, f"{printed}\ncut short after {seconds:.0f} s"
        except OSError as error:
            return False, str(error)
        return done.returncode == 0, done.stdout.decode(errors="replace")

    def note(self, title: str, verdict: str, text: str) -> None:
        """The report is whole after every section, in case the machine is taken away."""
        print(f"{title}: {verdict}", flush=True)
        shown = "".join(f"    {line}\n" for line in text.strip().splitlines()[-40:])
        self.sections.append(f"## {title}: {verdict}\n\n{shown}")
        revision = (BUNDLE / "REVISION").read_text().strip()
        draft = self.folder / "report.md.part"
        draft.write_text("\n".join([f"# Tenon {revision} on a GPU\n", *self.sections]))
        draft.replace(self.folder / "report.md")

    def check(self, title: str, command: Sequence[object], seconds: float) -> None:
        passed, printed = self.run(command, seconds)
        (self.folder / f"{title.lower().replace(' ', '-')}.log").write_text(printed)
        self.has_failed |= not passed
        self.note(title, "passed" if passed else "FAILED", printed)


def obstacle(trial: Trial) -> str | None:
    started, printed = trial.run([TENON, "plugins", "--json"], 60)
    if not started:
        return f"tenon does not start: {printed}"
    catalog = json.loads(printed[printed.index("{") :])
    if catalog["failed"]:
        return "\n".join(f"{each['file']}: {each['reason']}" for each in catalog["failed"])
    reason = next(each["unavailable"] for each in catalog["plugins"] if each["name"] == "cuda")
    return str(reason) if reason else None


def sanitize(trial: Trial) -> None:
    tool = shutil.which("compute-sanitizer", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")
    if not tool:
        trial.has_failed = True
        trial.note("Sanitizer", "NOT RUN", "compute-sanitizer was not found")
        return
    ours = "CudaChains.*:CudaFolds.*:CudaRows.*:CudaGather.*"
    for name, tests in [("memcheck", "Cuda*:*/conv:*/max_pool*:*/adam"), ("racecheck", ours)]:
        command = [tool, f"--tool={name}", "--error-exitcode=1", *HARNESS, "--brief"]
        trial.check(f"Sanitizer {name}", [*command, f"--gtest_filter={tests}"], 60)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("tenon-gpu-report"), help="a folder")
    parser.add_argument("--minutes", type=float, default=9.5, help="the most that it takes")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    trial = Trial(arguments.out, time.monotonic() + 60 * arguments.minutes)

    if reason := obstacle(trial):
        trial.note("Device", "unavailable", reason)
        print(reason, file=sys.stderr)
        return NO_DEVICE if reason.startswith("no device") else 1
    trial.note("Device", "found", trial.run(["nvidia-smi"], 20)[1])
    trial.check("Harness", [*HARNESS, "--gtest_brief=1"], 150)
    sanitize(trial)
    for name in WORKLOADS:
        trial.check(
            f"Parity and speed of {name}", [sys.executable, BUNDLE / "pytorch_side.py", name], 90
        )
    print(f"The report is {trial.folder / 'report.md'}")
    return int(trial.has_failed)


if __name__ == "__main__":
    sys.exit(main())
