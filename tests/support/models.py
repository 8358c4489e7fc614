"""A small Llama-style model, and what converters do to one."""

import json

import numpy as np

HEADS, KV_HEADS = 4, 2
GGUF_ROLES = {
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


def noise(*shape, seed=0, deviation=0.02):
    return np.random.default_rng(seed).normal(0, deviation, shape).astype(np.float32)


def llama(seed=0):
    shapes = {"model.embed_tokens": (99, 64), "model.norm": (64,), "lm_head": (99, 64)}
    sizes = [(64,), (64,), (64, 64), (32, 64), (32, 64), (64, 64), (96, 64), (96, 64), (64, 96)]
    for layer in range(2):
        shapes |= {f"model.layers.{layer}.{role}": shape for role, shape in zip(GGUF_ROLES, sizes, strict=True)}
    return {
        f"{name}.weight": noise(*shape, seed=(seed, number)) + (len(shape) == 1)
        for number, (name, shape) in enumerate(shapes.items())
    }


def gguf_name(name):
    for old, new in {"model.embed_tokens": "token_embd", "model.norm": "output_norm", "lm_head": "output"}.items():
        name = name.replace(old, new)
    for old, new in GGUF_ROLES.items():
        name = name.replace(old, new)
    return name.replace("model.layers", "blk")


def interleaved(weight, heads):
    """Each head's two halves, taken in turns."""
    return weight.reshape(heads, 2, -1, *weight.shape[1:]).swapaxes(1, 2).reshape(weight.shape).copy()


def relative_error(a, b):
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    return np.linalg.norm(b - a) / np.linalg.norm(a)


def rounded_in_groups(weight, bits, group, axis=-1, zero_point=False):
    lines = np.moveaxis(weight.astype(np.float64), axis, -1)
    result = np.empty_like(lines)
    for start in range(0, lines.shape[-1], group):
        part = lines[..., start : start + group]
        low, high = np.minimum(part.min(-1, keepdims=True), 0), np.maximum(part.max(-1, keepdims=True), 0)
        if zero_point:
            step = (high - low) / (2**bits - 1)
            zero = np.rint(-low / step)
            levels = np.clip(np.rint(part / step) + zero, 0, 2**bits - 1) - zero
        else:
            step = np.maximum(high, -low) / (2 ** (bits - 1) - 1)
            levels = np.rint(part / step)
        result[..., start : start + group] = levels * step
    return np.ascontiguousarray(np.moveaxis(result, -1, axis), np.float32)


def training_step(step):
    """Layer 1 blows up from step 4 and is NaN from step 6. A bias grows from zero, and one weight is frozen."""
    model = {f"h.{i}.weight": noise(16, 24, seed=i) + noise(16, 24, seed=(i, step), deviation=1e-3) for i in range(3)}
    model["h.0.bias"] = noise(16, deviation=1e-5 * step**4)
    model["frozen.weight"] = noise(16, 24, seed=9)
    model["h.1.weight"] *= 5 ** max(step - 3, 0)
    if step >= 6:
        model["h.1.weight"][3, 4] = np.nan
    return model


TOKENS = ["<s>", "Ġking", "Ġqueen", "king", "Ċ", "ä\xb8Ń", "â", "NaN", "42", *(f"w{i}" for i in range(31))]


def save_tokenizer(folder):
    """Byte-level, as GPT-2's. The tokens are " king", " queen", "king", a line end, 中 and a lone byte."""
    model = {"type": "BPE", "vocab": {token: i for i, token in enumerate(TOKENS)}}
    (folder / "tokenizer.json").write_text(json.dumps({"model": model, "decoder": {"type": "ByteLevel"}}))
