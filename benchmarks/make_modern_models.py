"""Makes .tflite models with today's converters. `make modern-models` installs those and runs this.

A NAME is a network (`minilm`) for its usual modes, or NETWORK_MODE (`minilm_w4`) for any one mode.
PyTorch networks have pretrained weights from Hugging Face; Keras networks have seeded random ones.
The 18 usual files take 550 MB of disk, and 0.7 GB of downloaded weights.
Calibration uses random inputs: the files show what converters write, and are not for judging accuracy.

Modes: f32; f16 (weights); dyn8, dyn4 and dyn4b32 (dynamic range, by channel or in blocks of 32);
w8 and w4 (weight-only); int8; 16x8. Keras networks have f32, f16, dyn8, int8 and 16x8.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

USUAL_MODES = {
    "minilm": ["f32", "dyn8", "dyn4b32", "int8"],
    "whisperenc": ["f16", "dyn8"],
    "dinov2": ["dyn4"],
    "resnet50": ["w8", "int8"],
    "smollm2": ["dyn8", "dyn4b32"],
    "convnext": ["dyn8"],
    "efficientnetv2": ["int8"],
    "mobilenetv3": ["dyn8"],
    "gru": ["f32"],
    "unet": ["16x8"],
    "superres": ["f16"],
    "yolo": ["int8"],
}
KERAS = {"convnext", "efficientnetv2", "mobilenetv3", "gru", "unet", "superres", "yolo"}
Quantize = Callable[[str], bytes]


def samples(shapes: dict[str, tuple[Any, Any]], count: int = 4) -> list[dict[str, np.ndarray]]:
    """Seeded inputs for each name's (shape, dtype): token ids, padding masks, or noise."""
    rng = np.random.default_rng(0)

    def draw(name: str, shape: Any, dtype: Any) -> np.ndarray:
        if np.dtype(dtype).kind == "f":
            return rng.uniform(-1, 1, shape)
        if "mask" in name:
            return np.broadcast_to(np.arange(shape[-1]) < rng.integers(8, shape[-1]), shape)
        return rng.integers(1000, 20000, shape)

    return [{name: draw(name, *spec).astype(spec[1]) for name, spec in shapes.items()} for _ in range(count)]


def wrap(kind: Any, repository: str, call: Callable[..., Any], **inputs: Any) -> tuple[Any, dict[str, Any]]:
    import torch

    class Network(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.net = kind.from_pretrained(repository, dtype=torch.float32)

        def forward(self, **given: Any) -> Any:
            return call(self.net, **given)

    return Network().eval(), inputs


def torch_network(name: str) -> tuple[Any, dict[str, Any]]:
    """A pretrained module, and example inputs by name."""
    import torch
    import transformers as hf

    def embed(net: Any, ids: Any, mask: Any) -> Any:
        tokens, weights = net(ids, mask).last_hidden_state, mask[..., None].float()
        return torch.nn.functional.normalize((tokens * weights).sum(1) / weights.sum(1).clamp(min=1e-9))

    def ones(length: int) -> Any:
        return torch.ones(1, length, dtype=torch.int32)

    whisper, image = (hf.WhisperForConditionalGeneration, "openai/whisper-tiny"), torch.zeros(1, 3, 224, 224)
    match name:
        case "minilm":
            return wrap(hf.AutoModel, "sentence-transformers/all-MiniLM-L6-v2", embed, ids=ones(128), mask=ones(128))
        case "whisperenc":
            return wrap(*whisper, lambda net, mel: net.model.encoder(mel)[0], mel=torch.zeros(1, 80, 3000))
        case "dinov2":
            return wrap(hf.AutoModel, "facebook/dinov2-small", lambda net, image: net(image)[1], image=image)
        case _:
            kind = hf.AutoModelForImageClassification
            return wrap(kind, "microsoft/resnet-50", lambda net, image: net(image)[0], image=image)


def export_smollm2(folder: Path) -> Path:
    """By the Generative API: prefill and decode signatures that share weights, with a key-value cache."""
    from huggingface_hub import hf_hub_download
    from litert_torch.generative.examples.smollm import smollm
    from litert_torch.generative.utilities import converter, export_config

    weights = Path(hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors"))
    config = export_config.ExportConfig(mask_as_input=True)
    converter.convert_to_tflite(smollm.build_model_v2(str(weights.parent)), str(folder), "smollm2", 32, 256,
                                quantize="none", export_config=config)  # fmt: skip
    return next(folder.glob("smollm2*.tflite"))


def convert_torch(name: str, folder: Path) -> Quantize:
    import litert_torch
    from ai_edge_quantizer import qtyping, quantizer, recipe

    inputs: dict[str, Any] = {}
    if name == "smollm2":
        path = export_smollm2(folder)
    else:
        path, (module, inputs) = folder / "float.tflite", torch_network(name)
        litert_torch.convert(module, sample_kwargs=inputs).export(str(path))
    shapes = {key: (tuple(value.shape), value.numpy().dtype) for key, value in inputs.items()}
    recipes = {
        "dyn8": recipe.dynamic_wi8_afp32,
        "dyn4": recipe.dynamic_wi4_afp32,
        "dyn4b32": recipe.dynamic_wi4b32_afp32,
        "w8": recipe.weight_only_wi8_afp32,
        "w4": recipe.weight_only_wi4_afp32,
        "int8": recipe.static_wi8_ai8,
        "16x8": recipe.static_wi8_ai16,
    }

    def quantize(mode: str) -> bytes:
        if mode == "f32":
            return path.read_bytes()
        tool = quantizer.Quantizer(str(path))
        if mode == "f16":
            half = qtyping.TensorQuantizationConfig(num_bits=16, dtype=qtyping.TensorDataType.FLOAT)
            config = qtyping.OpQuantizationConfig(weight_tensor_config=half, explicit_dequantize=True)
            tool.update_quantization_recipe(".*", qtyping.TFLOperationName.ALL_SUPPORTED, config, "float_casting")
        else:
            tool.load_quantization_recipe(recipes[mode]())
        ranges = tool.calibrate({"serving_default": samples(shapes)}, num_threads=1) if tool.need_calibration else None
        return bytes(tool.quantize(ranges, enable_progress_report=False).quantized_model)

    return quantize


def keras_network(name: str) -> Any:
    import keras
    from keras import layers, ops

    def conv(x: Any, filters: int, size: int = 3, stride: int = 1, activation: str = "silu") -> Any:
        x = layers.Conv2D(filters, size, stride, "same", use_bias=False)(x)
        return layers.Activation(activation)(layers.BatchNormalization()(x))

    keras.utils.set_random_seed(0)
    stock = {"convnext": "ConvNeXtTiny", "efficientnetv2": "EfficientNetV2B0", "mobilenetv3": "MobileNetV3Large"}
    if name in stock:
        options = {"weights": None, "include_preprocessing": False, "classifier_activation": None}
        return getattr(keras.applications, stock[name])(input_shape=(224, 224, 3), **options)
    x = source = keras.Input((49, 40) if name == "gru" else (256, 256, 3), batch_size=1)
    skips = []
    if name == "gru":  # keyword spotting
        x = layers.Bidirectional(layers.LSTM(64, return_sequences=True))(x)
        x = layers.Dense(12, "softmax")(layers.GRU(128)(x))
    elif name == "unet":
        for filters in (16, 32, 64):
            skips.append(conv(conv(x, filters, activation="relu"), filters, activation="relu"))
            x = layers.MaxPool2D()(skips[-1])
        for skip in reversed(skips):
            x = layers.concatenate([layers.Conv2DTranspose(skip.shape[-1], 2, 2)(x), skip])
            x = conv(x, skip.shape[-1], activation="relu")
        x = layers.Conv2D(4, 1, activation="softmax")(x)
    elif name == "superres":  # ESPCN with a bilinear skip
        for _ in range(4):
            x = layers.PReLU(keras.initializers.Constant(0.2), shared_axes=[1, 2])(layers.Conv2D(24, 3, 1, "same")(x))
        x = ops.reshape(layers.Conv2D(12, 3, 1, "same")(x), (1, 256, 256, 2, 2, 3))
        x = ops.reshape(ops.transpose(x, (0, 1, 3, 2, 4, 5)), (1, 512, 512, 3))
        x = ops.clip(x + layers.UpSampling2D(interpolation="bilinear")(source), 0, 1)
    else:  # as YOLOv8 to 10: C2f blocks, SPPF, a feature pyramid, distribution boxes, top-k
        x = conv(x, 16, stride=2)
        for filters in (32, 64, 128, 256):
            a, b = ops.split(conv(conv(x, filters, stride=2), filters, 1), 2, -1)
            x = conv(layers.concatenate([a, b, b + conv(conv(b, filters // 2), filters // 2)]), filters, 1)
            skips.append(x)
        levels = [conv(layers.concatenate([x] + [layers.MaxPool2D(k, 1, "same")(x) for k in (5, 9)]), 256, 1)]
        for skip in (skips[2], skips[1]):
            levels.append(conv(layers.concatenate([layers.UpSampling2D()(levels[-1]), skip]), skip.shape[-1]))
        x = ops.concatenate([ops.reshape(layers.Conv2D(144, 1)(conv(y, 64)), (1, -1, 144)) for y in levels], 1)
        boxes = ops.sum(ops.softmax(ops.reshape(x[..., :64], (1, -1, 4, 16))) * np.arange(16, dtype="float32"), -1)
        scores, best = ops.top_k(ops.max(ops.sigmoid(x[..., 64:]), -1), 100)
        x = [boxes, scores, ops.take_along_axis(boxes, best[..., None], 1)]
    return keras.Model(source, x)


def convert_keras(name: str, folder: Path) -> Quantize:
    import tensorflow as tf

    model = keras_network(name)
    shape = (1, *model.input_shape[1:])
    data = [sample["x"] for sample in samples({"x": (shape, np.float32)})]
    rng = np.random.default_rng(0)
    for weight in model.weights:  # as after training: the converter drops a bias of zeros
        if weight.name in ("bias", "beta") or "layer_scale" in weight.path:
            weight.assign_add(rng.normal(0, 0.1, weight.shape).astype(np.float32))
    for layer in model.layers:  # so that random weights neither fade nor blow up
        if hasattr(layer, "momentum"):
            layer.momentum = 0.0
    model(data[0], training=True)

    def quantize(mode: str) -> bytes:
        converter = tf.lite.TFLiteConverter.from_keras_model(model)
        if mode != "f32":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if mode == "f16":
            converter.target_spec.supported_types = [tf.float16]
        if mode in ("int8", "16x8"):
            converter.representative_dataset = lambda: ([x] for x in data)
        if mode == "16x8":
            wide = tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
            converter.target_spec.supported_ops = [wide, tf.lite.OpsSet.TFLITE_BUILTINS]
        return bytes(converter.convert())

    return quantize


def make(name: str, modes: list[str], out: Path) -> float:
    start = time.process_time()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # the converters are talkative
    with tempfile.TemporaryDirectory() as folder:
        quantize = (convert_keras if name in KERAS else convert_torch)(name, Path(folder))
        for mode in modes:
            (out / f"{name}_{mode}.tflite").write_bytes(quantize(mode))
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path, metavar="OUT_DIR")
    parser.add_argument("names", nargs="*", metavar="NAME", default=list(USUAL_MODES))
    args = parser.parse_args()
    wanted: dict[str, list[str]] = {}
    for name, _, mode in (text.partition("_") for text in args.names):
        if name not in USUAL_MODES:
            parser.error(f"no network {name}; choose from {', '.join(USUAL_MODES)}")
        wanted.setdefault(name, []).extend([mode] if mode else USUAL_MODES[name])
    args.out.mkdir(parents=True, exist_ok=True)
    for is_keras in (False, True):  # a process for each converter
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            for name in (name for name in wanted if (name in KERAS) == is_keras):
                seconds = pool.submit(make, name, wanted[name], args.out).result()
                print(f"{name} {' '.join(wanted[name])}: {seconds:.0f} s of processor time", flush=True)


if __name__ == "__main__":
    main()
