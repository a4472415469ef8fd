"""Convert a small Llama-architecture checkpoint (bfloat16 safetensors) to an 8-bit GGUF file.

llama.cpp's own converter needs PyTorch and is not in its conda package.
Usage: convert.py CHECKPOINT_DIR OUTPUT.gguf
"""

import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Json = dict[str, Any]
Weights = NDArray[np.float32]


def read_tensors(path: Path) -> Iterator[tuple[str, Weights]]:
    with path.open("rb") as file:
        (header_size,) = struct.unpack("<Q", file.read(8))
        header: Json = json.loads(file.read(header_size))
        payload = file.read()
    for name, entry in header.items():
        if name == "__metadata__":
            continue
        if entry["dtype"] != "BF16":
            sys.exit(f"{name} is {entry['dtype']}; only BF16 checkpoints are supported")
        start, end = entry["data_offsets"]
        # A bfloat16 is the upper half of a float32.
        halves = np.frombuffer(payload[start:end], dtype=np.uint16).astype(np.uint32)
        yield name, np.left_shift(halves, 16).view(np.float32).reshape(entry["shape"])


def interleave_rotary_rows(weights: Weights, heads: int) -> Weights:
    """Transformers keeps each head's rotary pairs in two halves; llama.cpp keeps them adjacent."""
    rows_per_head = len(weights) // heads
    within_head = np.arange(rows_per_head).reshape(2, -1).T.ravel()
    order = [head * rows_per_head + within_head for head in range(heads)]
    interleaved: Weights = weights[np.concatenate(order)]
    return interleaved


def describe_model(writer: gguf.GGUFWriter, config: Json) -> None:
    width, heads = config["hidden_size"], config["num_attention_heads"]
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(width)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(width // heads)
    writer.add_rope_freq_base(config["rope_theta"])


def describe_tokenizer(writer: gguf.GGUFWriter, config: Json, tokenizer: Json) -> None:
    by_id = sorted(
        (number, token) for token, number in tokenizer["model"]["vocab"].items()
    )
    control = {added["id"] for added in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([token for _, token in by_id])
    writer.add_token_types(
        [kinds.CONTROL if n in control else kinds.NORMAL for n, _ in by_id]
    )
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges(
        [" ".join(pair) if isinstance(pair, list) else pair for pair in merges]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def add_weights(writer: gguf.GGUFWriter, config: Json, checkpoint: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary_heads = {"q_proj": "num_attention_heads", "k_proj": "num_key_value_heads"}
    eight_bit = gguf.GGMLQuantizationType.Q8_0
    for name, weights in read_tensors(checkpoint / "model.safetensors"):
        layer = name.removesuffix(".weight")
        if heads := rotary_heads.get(layer.rpartition(".")[2]):
            weights = interleave_rotary_rows(weights, config[heads])
        target = f"{names[layer]}.weight"
        if weights.ndim == 1:
            writer.add_tensor(target, weights)
        else:
            writer.add_tensor(
                target, gguf.quants.quantize(weights, eight_bit), raw_dtype=eight_bit
            )


def main(checkpoint: Path, output: Path) -> None:
    config: Json = json.loads((checkpoint / "config.json").read_text())
    writer = gguf.GGUFWriter(output, "llama")
    describe_model(writer, config)
    describe_tokenizer(
        writer, config, json.loads((checkpoint / "tokenizer.json").read_text())
    )
    add_weights(writer, config, checkpoint)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
