"""Downloads a small model and writes it as GGUF, for the tests that start a real llama.cpp server.

Usage: convert_model.py REPOSITORY OUTPUT. It knows two layouts: GPT-2's and BERT's.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

Json = dict[str, Any]
Tensors = Iterator[tuple[str, NDArray[np.float32]]]

# GPT-2 knows 1,024 positions, and guardian's smallest context is 4,096 tokens.
TOKENS_PER_POSITION = 4


def read_tensors(folder: Path) -> Tensors:
    for name, tensor in load_file(folder / "model.safetensors").items():
        yield name.removeprefix("bert."), tensor.astype(np.float32)


def add_vocabulary(writer: gguf.GGUFWriter, tokenizer: Json, is_wordpiece: bool) -> None:
    control = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = [token for token, _ in sorted(tokenizer["model"]["vocab"].items(), key=lambda t: t[1])]
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL if t in control else kinds.NORMAL for t in tokens])
    if is_wordpiece:
        # llama.cpp marks where a word starts, and WordPiece where it goes on.
        tokens = [t if t in control else t[2:] if t.startswith("##") else "▁" + t for t in tokens]
    writer.add_token_list(tokens)


def generator(writer: gguf.GGUFWriter, folder: Path, config: Json, tokenizer: Json) -> Tensors:
    writer.add_block_count(config["n_layer"])
    writer.add_context_length(config["n_positions"] * TOKENS_PER_POSITION)
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([" ".join(m) if isinstance(m, list) else m for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, config["n_layer"])
    for name, tensor in read_tensors(folder):
        if name.endswith(".attn.bias"):
            continue  # The causal mask, which llama.cpp makes for itself.
        if name.endswith("wpe.weight"):
            tensor = tensor.repeat(TOKENS_PER_POSITION, axis=0)
        elif ".c_" in name:
            tensor = np.ascontiguousarray(tensor.T)
        yield str(names.get_name(name, try_suffixes=[".weight", ".bias"])), tensor


def encoder(writer: gguf.GGUFWriter, folder: Path, config: Json) -> Tensors:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    is_reranker = config["architectures"] == ["BertForSequenceClassification"]
    writer.add_pooling_type(gguf.PoolingType.RANK if is_reranker else gguf.PoolingType.MEAN)
    writer.add_causal_attention(False)
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_tokenizer_model("bert")
    head = {"pooler.dense": "cls", "classifier": "cls.output"} if is_reranker else {}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for name, tensor in read_tensors(folder):
        layer, part = name.rsplit(".", 1)
        if layer in head:
            yield f"{head[layer]}.{part}", tensor
        elif layer not in ("pooler.dense", "embeddings"):
            yield f"{names.get_name(layer)}.{part}", tensor


def main(repository: str, output: Path) -> None:
    wanted = ["config.json", "tokenizer.json", "model.safetensors"]
    folder = Path(snapshot_download(repository, allow_patterns=wanted))
    config = json.loads((folder / "config.json").read_text())
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    is_encoder = config["model_type"] == "bert"
    unfinished = output.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, config["model_type"])
    add_vocabulary(writer, tokenizer, is_encoder)
    if is_encoder:
        for name, tensor in encoder(writer, folder, config):
            writer.add_tensor(name, tensor)
    else:
        for name, tensor in generator(writer, folder, config, tokenizer):
            is_multiplied = tensor.ndim == 2 and name != "position_embd.weight"
            kind = gguf.GGMLQuantizationType["Q8_0" if is_multiplied else "F32"]
            writer.add_tensor(name, gguf.quantize(tensor, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.rename(output)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
