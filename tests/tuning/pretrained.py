"""Checks Tenon on real pretrained models, which it downloads from Hugging Face. CI does not run it.

    pip install torch torchvision safetensors huggingface_hub tokenizers onnx onnxruntime
    apt install dataset-fashion-mnist
    python tests/tuning/pretrained.py [resnet18] [minilm]

Each model's outputs must match ONNX Runtime's, before and after a short job that must learn.
"""

import argparse
import gzip
import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

Arrays = dict[str, Any]

TENON = Path(__file__).resolve().parents[2] / "build/release/bin/tenon"
FASHION = Path("/usr/share/datasets/fashion-mnist")
GARMENTS = {1: "trouser", 3: "dress", 4: "coat", 7: "sneaker", 8: "bag"}

TOPICS = [
    "pasta soup bread cheese salad steak pizza rice curry pancakes omelette noodles".split(),
    "tennis football hockey golf rugby cricket boxing baseball cycling volleyball skiing".split(),
    "piano guitar violin jazz opera drums choir trumpet symphony saxophone cello".split(),
]
SENTENCES = [
    "I really like {}",
    "we talked about {} all evening",
    "{} is not for everyone",
    "my sister knows a great deal about {} and never stops telling us",
]


def tenon(folder: Path, words: str) -> str:
    command = [str(TENON), *words.split(), "--log-level", "warning"]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def expect(holds: bool, finding: str) -> None:
    print(("ok    " if holds else "FAIL  ") + finding)
    if not holds:
        sys.exit(1)


def expect_same_outputs(folder: Path, model: str, inputs: Arrays, usual: Arrays) -> None:
    """Only ONNX Runtime is given the `usual` inputs."""
    np.savez(folder / "inputs.npz", **inputs)
    tenon(folder, f"run {model} --input inputs.npz --output outputs.npz")
    session = onnxruntime.InferenceSession(str(folder / model))
    name = session.get_outputs()[0].name
    expected = session.run([name], inputs | usual)[0]
    error = np.abs(np.load(folder / "outputs.npz")[name] - expected).max() / np.abs(expected).max()
    expect(error < 1e-4, f"{model}: differs from ONNX Runtime by {error:.1e} of its largest output")


def expect_learning(folder: Path, words: str, least_accuracy: float) -> None:
    start = time.monotonic()
    tenon(folder, f"train {words} --metrics metrics.jsonl")
    seconds = time.monotonic() - start
    events = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    best = min((e for e in events if e["event"] == "evaluation"), key=lambda e: e["loss"])
    expect(
        best["accuracy"] >= least_accuracy,
        f"{best['accuracy']:.1%} of {best['rows']} held-out rows right, in {seconds:.1f} s",
    )


def export_resnet18(path: Path) -> None:
    """For one image of any size. timm's ResNet-18 has torchvision's layers and names."""
    import torch
    import torchvision
    from safetensors.torch import load_file

    model = torchvision.models.resnet18().eval()
    model.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    torch.onnx.export(
        model,
        (torch.zeros(1, 3, 224, 224),),
        str(path),
        input_names=["x"],
        dynamic_axes={"x": {2: "height", 3: "width"}},
        do_constant_folding=False,
        dynamo=False,
    )


def write_photos(folder: Path, per_class: int) -> None:
    from PIL import Image

    def read(name: str, header: int) -> Any:
        return np.frombuffer(gzip.decompress((FASHION / name).read_bytes()), np.uint8)[header:]

    images = read("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    labels = read("t10k-labels-idx1-ubyte.gz", 8)
    for label, garment in GARMENTS.items():
        (folder / garment).mkdir(parents=True)
        for index, image in enumerate(images[labels == label][:per_class]):
            Image.fromarray(image).resize((112, 112)).save(folder / garment / f"{index}.jpg")


def resnet18(folder: Path) -> None:
    export_resnet18(folder / "resnet18.onnx")
    write_photos(folder / "photos", per_class=60)
    images = np.random.default_rng(0).standard_normal((3, 3, 224, 224), np.float32)
    expect_same_outputs(folder, "resnet18.onnx", {"x": images[:1]}, {})
    expect_learning(
        folder,
        "resnet18.onnx --data photos --dataset images:size=64,mean=0.485/0.456/0.406,"
        "std=0.229/0.224/0.225 --classes 5 --eval-split 0.2 --memory-budget 500M --epochs 3 "
        "--save-best mine.onnx",
        least_accuracy=0.8,
    )
    expect_same_outputs(folder, "mine.onnx", {"x": images}, {})


def minilm(folder: Path) -> None:
    from tokenizers import Tokenizer

    source = "Xenova/all-MiniLM-L6-v2"
    (folder / "minilm.onnx").symlink_to(hf_hub_download(source, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(source, "tokenizer.json"))
    tokenizer.enable_padding(length=16)
    tokenizer.enable_truncation(16)

    def write_reviews(name: str, words: slice) -> Arrays:
        rows = [
            (tokenizer.encode(sentence.format(word)), label)
            for label, topic in enumerate(TOPICS)
            for word, sentence in itertools.product(topic[words], SENTENCES)
        ]
        inputs: Arrays = {
            "input_ids": np.array([tokens.ids for tokens, _ in rows]),
            "attention_mask": np.array([tokens.attention_mask for tokens, _ in rows]),
        }
        np.savez(folder / name, labels=[label for _, label in rows], **inputs)
        return inputs

    # No topic's word is in both files, so only what the model knew before can help.
    write_reviews("reviews.npz", slice(7))
    inputs = write_reviews("held-out.npz", slice(7, None))
    usual = {"token_type_ids": np.zeros_like(inputs["input_ids"])}
    expect_same_outputs(folder, "minilm.onnx", inputs, usual)
    expect_learning(
        folder,
        "minilm.onnx --data reviews.npz --head-at last_hidden_state:mean --classes 3 "
        "--freeze *embeddings* --eval-data held-out.npz --lr 1e-4 --batch-size 16 --epochs 3 "
        "--save-best topics.onnx",
        least_accuracy=0.9,
    )
    expect_same_outputs(folder, "topics.onnx", inputs, usual)


def main() -> None:
    checks: dict[str, Callable[[Path], None]] = {"resnet18": resnet18, "minilm": minilm}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", help=f"of {', '.join(checks)}; by default all")
    for name in parser.parse_args().models or checks:
        if name not in checks:
            parser.error(f"there is no check {name}")
        with tempfile.TemporaryDirectory() as folder:
            checks[name](Path(folder))


if __name__ == "__main__":
    main()
