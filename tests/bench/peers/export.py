"""Exports one workload as a user would, with its data and PyTorch's results: export.py NAME DIR."""

from __future__ import annotations

import json
import logging
import sys
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from workloads import WORKLOADS, Workload


def save(path: Path, tensors: dict[str, Tensor]) -> None:
    np.savez(path, **{name: tensor.detach().numpy() for name, tensor in tensors.items()})


def export(workload: Workload, folder: Path) -> None:
    model = workload.model().eval()
    example, _ = workload.sample(2)
    torch.onnx.export(
        model,
        tuple(example.values()),
        folder / "model.onnx",
        dynamo=True,
        input_names=list(example),
        output_names=["output"],
        dynamic_shapes=tuple({0: "batch"} for _ in example),
        # The exporter's optimizer folds batch norm away, and training needs it.
        optimize=not any(isinstance(module, nn.BatchNorm2d) for module in model.modules()),
        verbose=False,
    )
    one, _ = workload.sample(1)
    save(folder / "one.npz", one)
    save(folder / "output.npz", {"output": model(*one.values())})

    batch, labels = workload.sample(workload.batch)
    save(folder / "batch.npz", {**batch, "labels": labels})
    optimizer, losses = workload.make_optimizer(model.train(), fused=False), []
    for _ in range(2):
        optimizer.zero_grad()
        loss = workload.loss_of(model(*batch.values()), labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    (folder / "case.json").write_text(json.dumps({"flags": workload.flags(), "losses": losses}))


if __name__ == "__main__":
    warnings.filterwarnings("ignore")
    logging.disable(logging.WARNING)
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    export(WORKLOADS[sys.argv[1]], Path(sys.argv[2]))
