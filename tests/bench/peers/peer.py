"""Times one peer on one workload, and writes the metrics lines that the launcher writes.

stock: PyTorch as it comes. checkpointed: the same, recomputing each block. tuned: a fused
optimizer, huge pages and a malloc that keeps its memory. channels_last: tuned, in that layout.
compiled: tuned, through torch.compile. ort: ONNX Runtime, inference at batch 1.
"""

from __future__ import annotations

import argparse
import ctypes
import json
import os
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

Step = Callable[[], object]
TUNED = ("tuned", "channels_last", "compiled")
BLOCKS = (
    "BasicBlock Bottleneck InvertedResidual BertLayer GPT2Block ViTLayer LlamaDecoderLayer CNBlock "
    "UNetLevel DilatedBlock"
).split()
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def keep_memory() -> None:
    os.environ["THP_MEM_ALLOC_ENABLE"] = "1"
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, -1)


def onnxruntime_step(folder: Path, threads: int) -> Step:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    feeds = dict(np.load(folder / "one.npz"))
    return lambda: session.run(None, feeds)


def pytorch_step(folder: Path, mode: str, threads: int) -> Step:
    if mode in TUNED:
        keep_memory()
    import torch
    from torch.distributed.algorithms._checkpoint import checkpoint_wrapper
    from workloads import WORKLOADS

    torch.set_num_threads(threads)
    workload = WORKLOADS[folder.name]
    model = workload.model().train()
    data = {name: torch.from_numpy(array) for name, array in np.load(folder / "batch.npz").items()}
    labels = data.pop("labels")
    inputs = list(data.values())
    if mode == "channels_last" and inputs[0].dim() == 4:
        model = model.to(memory_format=torch.channels_last)
        inputs = [inputs[0].to(memory_format=torch.channels_last)]
    if mode == "checkpointed":
        checkpoint_wrapper.apply_activation_checkpointing(
            model, check_fn=lambda module: type(module).__name__ in BLOCKS
        )
    optimizer = workload.make_optimizer(model, fused=mode in TUNED)

    def loss() -> torch.Tensor:
        return workload.loss_of(model(*inputs), labels)

    forward = torch.compile(loss) if mode == "compiled" else loss

    def step() -> None:
        optimizer.zero_grad()
        forward().backward()
        optimizer.step()

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("mode", choices=["stock", "checkpointed", *TUNED, "ort"])
    parser.add_argument("steps", type=int)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--metrics", type=Path, required=True)
    args = parser.parse_args()
    if args.mode == "ort":
        step = onnxruntime_step(args.folder, args.threads)
    else:
        step = pytorch_step(args.folder, args.mode, args.threads)
    with args.metrics.open("w") as out:
        for _ in range(args.steps):
            start = time.perf_counter()
            step()
            ms = 1000 * (time.perf_counter() - start)
            print(json.dumps({"event": "iteration", "ms": ms}), file=out)


if __name__ == "__main__":
    main()
