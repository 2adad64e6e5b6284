"""The models that are timed, defined in PyTorch, with their batches and optimizers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torchvision
import transformers
from torch import Tensor, nn

Sample = Callable[[int], tuple[dict[str, Tensor], Tensor]]  # rows -> inputs, labels


@dataclass(frozen=True)
class Workload:
    build: Callable[[], Any]
    sample: Sample
    batch: int
    optimizer: str  # sgd, with momentum 0.9; adam; or adamw
    lr: float
    loss: str = "cross-entropy"

    def model(self) -> Any:
        torch.manual_seed(0)
        model = self.build()
        # Exporters merge equal initializers, which would tie fresh biases and norm scales.
        with torch.no_grad():
            for name, tensor in model.state_dict().items():
                if tensor.is_floating_point() and (
                    tensor.numel() in tensor.shape or "bias" in name
                ):
                    tensor.add_(0.02 * torch.rand_like(tensor))
        for module in model.modules():
            if isinstance(module, nn.Dropout):
                module.p = 0.0
        return model

    def make_optimizer(self, model: Any, fused: bool) -> Any:
        if self.optimizer == "sgd":
            return torch.optim.SGD(model.parameters(), self.lr, momentum=0.9, fused=fused)
        kind = torch.optim.Adam if self.optimizer == "adam" else torch.optim.AdamW
        return kind(model.parameters(), self.lr, fused=fused)

    def loss_of(self, output: Tensor, labels: Tensor) -> Tensor:
        if self.loss == "mse":
            return nn.functional.mse_loss(output, labels)
        return nn.functional.cross_entropy(output.flatten(0, -2), labels.flatten())

    def flags(self) -> list[str]:
        words = f"--batch-size {self.batch} --loss {self.loss} --optimizer {self.optimizer}"
        momentum = ["--momentum", "0.9"] if self.optimizer == "sgd" else []
        return [*words.split(), "--lr", str(self.lr), *momentum]


def signals(*shape: int, classes: int) -> Sample:
    return lambda rows: ({"x": torch.randn(rows, *shape)}, torch.randint(classes, (rows,)))


def image_pairs(rows: int) -> tuple[dict[str, Tensor], Tensor]:
    return {"x": torch.randn(rows, 3, 128, 128)}, torch.randn(rows, 3, 128, 128)


def sentences(rows: int) -> tuple[dict[str, Tensor], Tensor]:
    mask = (torch.arange(128) < torch.randint(96, 129, (rows, 1))).long()
    ids = torch.randint(1, 30522, (rows, 128)) * mask
    return {"input_ids": ids, "attention_mask": mask}, torch.randint(2, (rows,))


def next_tokens(rows: int) -> tuple[dict[str, Tensor], Tensor]:
    ids = torch.randint(8192, (rows, 257))
    return {"input_ids": ids[:, :-1].contiguous()}, ids[:, 1:].contiguous()


class Logits(nn.Module):  # type: ignore[misc]
    """A model of `transformers` that gives a plain tensor."""

    def __init__(self, net: Any) -> None:
        super().__init__()
        self.net = net

    def forward(self, x: Tensor, attention_mask: Tensor | None = None) -> Tensor:
        if attention_mask is None:
            return self.net(x).logits
        return self.net(x, attention_mask=attention_mask).logits


def mlp() -> Any:
    return nn.Sequential(
        nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 10)
    )


def conv_norm_relu(inputs: int, outputs: int) -> list[Any]:
    return [
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    ]


def cnn() -> Any:
    return nn.Sequential(
        *conv_norm_relu(1, 32),
        nn.MaxPool2d(2),
        *conv_norm_relu(32, 64),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(3136, 128),
        nn.ReLU(),
        nn.Linear(128, 10),
    )


def encoder(width: int, layers: int, heads: int) -> dict[str, int]:
    return {
        "hidden_size": width,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "intermediate_size": 4 * width,
    }


def bert() -> Any:
    config = transformers.BertConfig(
        **encoder(384, 6, 12), attention_probs_dropout_prob=0.0, pad_token_id=None
    )
    return Logits(transformers.BertForSequenceClassification(config))


def vit() -> Any:
    config = transformers.ViTConfig(**encoder(192, 12, 3), num_labels=1000)
    return Logits(transformers.ViTForImageClassification(config))


DECODER = {
    "vocab_size": 8192,
    "tie_word_embeddings": False,
    "use_cache": False,
    "bos_token_id": 0,
    "eos_token_id": 0,
}


def gpt() -> Any:
    config = transformers.GPT2Config(
        n_positions=256, n_embd=256, n_layer=6, n_head=4, attn_pdrop=0.0, **DECODER
    )
    return Logits(transformers.GPT2LMHeadModel(config))


def llama() -> Any:
    config = transformers.LlamaConfig(**encoder(256, 6, 8), num_key_value_heads=2, **DECODER)
    return Logits(transformers.LlamaForCausalLM(config))


def convnext() -> Any:
    return torchvision.models.convnext_tiny(stochastic_depth_prob=0.0)


class UNetLevel(nn.Module):  # type: ignore[misc]
    """Goes up by a transposed convolution on every other level, and else by interpolation."""

    def __init__(self, inputs: int, width: int, below: int) -> None:
        super().__init__()
        self.down = nn.Sequential(*conv_norm_relu(inputs, width), *conv_norm_relu(width, width))
        self.inner = None
        if below > 0:
            up = (
                nn.ConvTranspose2d(2 * width, width, 2, 2)
                if below % 2
                else nn.Sequential(
                    nn.Upsample(scale_factor=2, mode="bilinear"), nn.Conv2d(2 * width, width, 1)
                )
            )
            self.inner = nn.Sequential(nn.MaxPool2d(2), UNetLevel(width, 2 * width, below - 1), up)
            self.up = nn.Sequential(
                *conv_norm_relu(2 * width, width), *conv_norm_relu(width, width)
            )

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x)
        return x if self.inner is None else self.up(torch.cat([x, self.inner(x)], 1))


def unet() -> Any:
    return nn.Sequential(UNetLevel(3, 32, 3), nn.Conv2d(32, 3, 1))


class DilatedBlock(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv1d(width, width, 5, padding=2 * dilation, dilation=dilation),
            nn.GroupNorm(4, width),
            nn.GELU(),
            nn.Conv1d(width, width, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


def tcn() -> Any:
    """A sound classifier of 1-D convolutions, on a width that is no multiple of 8."""
    return nn.Sequential(
        nn.Conv1d(1, 100, 32, stride=8),
        *(DilatedBlock(100, 2**level) for level in range(6)),
        nn.AdaptiveAvgPool1d(1),
        nn.Flatten(),
        nn.Linear(100, 35),
    )


IMAGENET = signals(3, 224, 224, classes=1000)

WORKLOADS = {
    "mlp": Workload(mlp, signals(784, classes=10), 64, "adam", 1e-3),
    "cnn": Workload(cnn, signals(1, 28, 28, classes=10), 128, "sgd", 1e-2),
    "resnet18": Workload(torchvision.models.resnet18, IMAGENET, 16, "sgd", 1e-3),
    "resnet50": Workload(torchvision.models.resnet50, IMAGENET, 32, "sgd", 1e-5),
    "mobilenet_v2": Workload(torchvision.models.mobilenet_v2, IMAGENET, 16, "sgd", 1e-5),
    "bert": Workload(bert, sentences, 16, "adamw", 5e-5),
    "gpt": Workload(gpt, next_tokens, 8, "adamw", 3e-4),
    "vit": Workload(vit, IMAGENET, 16, "adamw", 1e-4),
    "llama": Workload(llama, next_tokens, 8, "adamw", 3e-4),
    "convnext": Workload(convnext, IMAGENET, 8, "adamw", 1e-4),
    "unet": Workload(unet, image_pairs, 8, "adam", 1e-4, loss="mse"),
    "tcn": Workload(tcn, signals(1, 16000, classes=35), 16, "adam", 1e-4),
}
