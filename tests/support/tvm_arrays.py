"""What tests/fixtures/tvm holds. Each array is named after its type."""

import ml_dtypes
import numpy as np

TYPES = {
    "f64": np.float64,
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8_e4m3": ml_dtypes.float8_e4m3fn,
    "f8_e5m2": ml_dtypes.float8_e5m2,
    "i8": np.int8,
    "i64": np.int64,
    "u32": np.uint32,
    "bool": np.bool_,
}
ARRAYS = {name: (np.arange(15).reshape(3, 5) * 1.37).astype(dtype) for name, dtype in TYPES.items()}
