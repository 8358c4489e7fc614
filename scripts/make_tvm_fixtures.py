"""Writes tests/fixtures/tvm with TVM's own writers, from the arrays in tests/support/tvm_arrays.py.

Usage, with apache-tvm installed: PYTHONPATH=tests/support python scripts/make_tvm_fixtures.py
"""

import base64
import importlib
import json
from pathlib import Path

FOLDER = Path(__file__).resolve().parent.parent / "tests/fixtures/tvm"


def main() -> None:
    # By name, since the linters run without them.
    tvm = importlib.import_module("tvm")
    tvmjs = importlib.import_module("tvm.contrib.tvmjs")
    arrays = importlib.import_module("tvm_arrays").ARRAYS

    FOLDER.mkdir(exist_ok=True)
    tensors = {name: tvm.runtime.tensor(array) for name, array in arrays.items()}
    tvm.runtime.save_param_dict_to_file(tensors, str(FOLDER / "model.params"))
    (node,) = json.loads(tvm.ir.save_json(tensors["f32"]))["nodes"]
    (FOLDER / "f32.tvm").write_bytes(base64.b64decode(node["data"]))
    for encoding in ("raw", "f32-to-bf16"):
        tvmjs.dump_tensor_cache(
            arrays, str(FOLDER / encoding), encoding, {"ParamSize": len(arrays)}, 200 / 2**20, show_progress=False
        )


if __name__ == "__main__":
    main()
