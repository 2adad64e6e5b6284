"""Times Tenon beside its peers in alternating rounds, and prints a table for the manual.

training: beside PyTorch's fastest mode. inference: beside ONNX Runtime, at batch 1. memory: under
several budgets, beside PyTorch with and without checkpointing. Each side counts with its best
round, since other load on a machine only ever adds time.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "tenon/bench")
# Exported files last as long as their definitions do.
CASES = CACHE / hashlib.sha256((HERE / "workloads.py").read_bytes()).hexdigest()[:12]
NAMES = "mlp cnn resnet18 resnet50 mobilenet_v2 bert gpt vit llama convnext unet tcn".split()
TRAINING_STEPS = {"mlp": 3000, "cnn": 60, "resnet50": 3}
INFERENCE_RUNS = {"mlp": 50000, "cnn": 10000, "mobilenet_v2": 400}


@dataclass(frozen=True, order=True)
class Measured:
    ms: float  # the lower quartile of the later half: warm, and little disturbed
    resident_mib: float
    losses: list[float]


class Case:
    """A workload's files, which are made on first use, and the commands that time it."""

    def __init__(self, name: str, args: argparse.Namespace) -> None:
        self.name, self.args, self.folder = name, args, CASES / name
        if not (self.folder / "case.json").exists():
            export = [sys.executable, str(HERE / "export.py"), name, str(self.folder)]
            subprocess.run(export, check=True, stdout=subprocess.DEVNULL)
        self.facts = json.loads((self.folder / "case.json").read_text())
        self.steps = TRAINING_STEPS.get(name, 6)
        self.runs = INFERENCE_RUNS.get(name, 100)

    def measure(self, *command: object) -> Measured:
        with tempfile.NamedTemporaryFile("r") as metrics, tempfile.TemporaryFile("w+") as log:
            words = [*command, "--threads", self.args.threads, "--metrics", metrics.name]
            child = subprocess.Popen(list(map(str, words)), stdout=log, stderr=log)
            _, status, usage = os.wait4(child.pid, 0)
            if status != 0:
                log.seek(0)
                sys.exit(f"{self.name}: {log.read()}")
            rows = [json.loads(line) for line in Path(metrics.name).read_text().splitlines()]
        if any(row.get("fallback_ops") for row in rows):
            sys.exit(f"{self.name}: some ops fell back to the reference backend")
        steps = [row for row in rows if row["event"] == "iteration"]
        later = sorted(row["ms"] for row in steps[len(steps) // 2 :])
        losses = [row.get("loss") for row in steps]
        return Measured(later[len(later) // 4], usage.ru_maxrss / 1024, losses)

    def tenon(self, command: str, *flags: object) -> Measured:
        return self.measure(self.args.tenon, command, self.folder / "model.onnx", *flags)

    def train(self, *extra: object) -> Measured:
        data = ["--data", self.folder / "batch.npz", "--no-shuffle", "--steps", self.steps]
        run = self.tenon("train", *data, *self.facts["flags"], *extra)
        first, second = self.facts["losses"]
        if not np.allclose(run.losses[:2], [first, second], 0, 1e-3 + abs(second - first) / 20):
            sys.exit(f"{self.name}: the losses are {run.losses[:2]}, PyTorch's {[first, second]}")
        return run

    def run(self) -> Measured:
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(scratch, "output.npz")
            given = self.folder / "one.npz"
            run = self.tenon("run", "--input", given, "--output", output, "--repeat", self.runs)
            got, wanted = (np.load(f)["output"] for f in (output, self.folder / "output.npz"))
        if not np.abs(got - wanted).max() <= 1e-3 * np.abs(wanted).max():
            sys.exit(f"{self.name}: the output is not PyTorch's")
        return run

    def peer(self, mode: str) -> Measured:
        steps = self.runs if mode == "ort" else self.steps
        return self.measure(sys.executable, HERE / "peer.py", self.folder, mode, steps)


def best_of(rounds: int, sides: Mapping[str, Callable[[], Measured]]) -> dict[str, Measured]:
    results = [{name: side() for name, side in sides.items()} for _ in range(rounds)]
    return {name: min(result[name] for result in results) for name in sides}


def print_row(*cells: Any) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))


def compare_speed(args: argparse.Namespace) -> None:
    is_training = args.what == "training"
    modes = args.modes.split(",") if is_training else ["ort"]
    peer = ["PyTorch, ms", "Its best mode"] if is_training else ["ONNX Runtime, ms"]
    print_head("Workload", "Tenon, ms", *peer, "Ratio")
    ratios = []
    for name in args.names or NAMES:
        case = Case(name, args)
        peers = {mode: partial(case.peer, mode) for mode in modes}
        best = best_of(args.rounds, {"tenon": case.train if is_training else case.run, **peers})
        ours, mode = best.pop("tenon").ms, min(best, key=best.__getitem__)
        ratios.append(best[mode].ms / ours)
        theirs = [f"{best[mode].ms:.4g}", *([mode] if is_training else [])]
        print_row(name, f"{ours:.4g}", *theirs, f"{ratios[-1]:.2f}")
    print(f"\nThe geometric mean is {geometric_mean(ratios):.2f}.")


def compare_memory(args: argparse.Namespace) -> None:
    for name in args.names or ["resnet50"]:
        case = Case(name, args)
        sides: dict[str, Callable[[], Measured]] = {
            "PyTorch": partial(case.peer, "stock"),
            "PyTorch, checkpointed": partial(case.peer, "checkpointed"),
            "Tenon": case.train,
        }
        for budget in args.budgets.split(","):
            sides[f"Tenon, {budget}"] = partial(case.train, "--memory-budget", budget)
        print_head(name, "Resident, MiB", "Step, ms")
        for side, best in best_of(args.rounds, sides).items():
            print_row(side, f"{best.resident_mib:.0f}", f"{best.ms:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="compare", description=__doc__)
    parser.add_argument("what", choices=["training", "inference", "memory"])
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=" ".join(NAMES))
    parser.add_argument("--modes", default="tuned,channels_last,compiled", help="see peer.py")
    parser.add_argument("--budgets", default="2000M,1500M,1200M,1000M")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--tenon", default=HERE.parents[2] / "build/release/bin/tenon")
    args = parser.parse_args()
    if unknown := set(args.names) - set(NAMES):
        parser.error(f"no workload is called {', '.join(sorted(unknown))}")
    (compare_memory if args.what == "memory" else compare_speed)(args)


if __name__ == "__main__":
    main()
