"""Compiles index formulas with nvcc, and records what Nsight Compute counts for the first warp's load.

Usage: make_warp_fixture.py OUTPUT.json, on a machine with an NVIDIA GPU
"""

import csv
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

SIZES = {"u8": 1, "f16": 2, "f32": 4, "f64": 8}
LOADS = {1: ("u8", 1), 2: ("u16", 1), 4: ("u32", 1), 8: ("v2.u32", 2), 16: ("v4.u32", 4)}
METRICS = {
    "sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "wavefronts": "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
    "conflicts": "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum",
}

# Block, type, elements for each thread, guard and index.
Case = tuple[str, str, int, str, str]
CHOSEN: list[Case] = [
    ("32", "f32", 1, "", "tx"),
    ("32", "f32", 1, "", "tx*32"),
    ("32", "f32", 1, "", "tx*12"),
    ("32", "f32", 1, "", "7"),
    ("32", "f32", 1, "", "tx/2*32"),
    ("32", "f32", 1, "", "tx*32 + (5 ^ tx)"),
    ("32", "f32", 1, "", "(threadIdx.x - 1) % 32 * 16"),
    ("32", "f32", 1, "", "(tx - 16) / 5 * 32 + 128"),
    ("16x16", "f32", 1, "", "tx*17 + ty"),
    ("8x4", "f32", 1, "", "ty*32 + tx"),
    ("4x4x4", "f32", 1, "", "tz*64 + ty*16 + tx*32"),
    ("5x3", "f32", 1, "", "tx*32 + ty"),
    ("32", "f32", 1, "tx % 4 == 0", "tx*16"),
    ("32", "u8", 1, "", "tx"),
    ("32", "u8", 1, "", "tx*129"),
    ("32", "u8", 2, "", "tx*66"),
    ("32", "f16", 1, "", "tx*64"),
    ("32", "f16", 1, "", "tx*66"),
    ("32", "f16", 2, "", "tx*32"),
    ("32", "f64", 1, "", "tx"),
    ("32", "f64", 1, "", "tx*16"),
    ("32", "f64", 1, "", "(tx%8)*4 + tx/8"),
    ("32", "f64", 1, "", "0"),
    ("32", "f64", 1, "", "tx/2"),
    ("32", "f64", 1, "", "tx%16"),
    ("32", "f64", 1, "", "tx/4*2 + tx%2"),
    ("32", "f64", 1, "", "tx < 16 ? tx/2 : tx/4*2 + tx%2"),
    ("32", "f64", 1, "", "tx/2*16"),
    ("32", "f64", 1, "tx < 16", "tx"),
    ("32", "f64", 1, "tx % 2 == 0", "tx/2"),
    ("32", "f32", 4, "", "tx*4"),
    ("32", "f32", 4, "", "tx*32"),
    ("32", "f32", 4, "", "((tx%8)*4 + tx/8)*4"),
    ("32", "f32", 4, "", "0"),
    ("32", "f32", 4, "", "tx/2*4"),
    ("32", "f32", 4, "", "tx%8*4"),
    ("32", "f32", 4, "", "tx/8*32"),
    ("32", "f32", 4, "", "tx%2*32"),
    ("32", "f32", 4, "", "(tx == 31 ? 9 : tx/2)*4"),
    ("32", "f32", 4, "tx < 8 || tx >= 24", "tx*4"),
    ("12", "f32", 4, "", "tx*4"),
    ("8x4", "f16", 8, "", "tx*64 + ty*8"),
    ("8x4", "f16", 8, "", "tx*64 + (ty ^ tx)*8"),
    ("16x2", "f16", 8, "", "tx*72 + ty*8"),
]


def random_case(dice: random.Random) -> Case:
    def term() -> str:
        thread = dice.choice(["tx", "tx", "ty", "(tx ^ ty)", "(tx + 3*ty)"])
        part = dice.choice(["", f" / {dice.choice([2, 3, 4, 8])}", f" % {dice.randint(2, 9)}", " >> 1", " & 29"])
        return f"({thread}{part}) * {dice.choice([1, 2, 4, 8, 16, 32, dice.randint(1, 40)])}"

    dtype = dice.choice(list(SIZES))
    vector = dice.choice([size for size in (1, 2, 4, 8, 8, 16, 16) if size >= SIZES[dtype]]) // SIZES[dtype]
    index = f"(({term()} {dice.choice('+^|')} {term()}) % 1024) * {vector}"
    guard = dice.choice(["", "", "", f"tx % {dice.randint(2, 5)} != 1", f"tx < {dice.randint(3, 20)}"])
    return dice.choice(["32", "16x16", "8x8", "4x8", "6x7"]), dtype, vector, guard, index


def kernel(number: int, case: Case) -> str:
    _, dtype, vector, guard, index = case
    suffix, count = LOADS[SIZES[dtype] * vector]
    registers = "{" + ",".join(f"%{i}" for i in range(count)) + "}"
    outputs = ", ".join(f'"=r"(v[{i}])' for i in range(count))
    return f"""
__global__ void load{number}(const char* global, unsigned* out) {{
  __shared__ alignas(128) char shared[32768];
  const int tx = threadIdx.x, ty = threadIdx.y, tz = threadIdx.z;
  shared[tx] = 1;
  __syncthreads();
  if (tx + blockDim.x * (ty + blockDim.y * tz) >= 32 || !({guard or "true"})) return;
  const unsigned byte = ({index}) * {SIZES[dtype]};
  const unsigned place = __cvta_generic_to_shared(shared) + byte;
  unsigned v[4] = {{}}, sum;
  asm volatile("ld.volatile.shared.{suffix} {registers}, [%{count}];" : {outputs} : "r"(place));
  sum = v[0] + v[1] + v[2] + v[3];
  asm volatile("ld.global.{suffix} {registers}, [%{count}];" : {outputs} : "l"(global + byte));
  out[tx] = sum + v[0] + v[1] + v[2] + v[3];
}}"""


def counters(cases: list[Case]) -> list[dict[str, int]]:
    launches = "".join(f"load{i}<<<1, dim3({case[0].replace('x', ',')})>>>(in, out);\n" for i, case in enumerate(cases))
    source = "".join(kernel(i, case) for i, case in enumerate(cases))
    source += "int main() { char* in; unsigned* out; cudaMalloc(&in, 1 << 20); cudaMalloc(&out, 4096);\n"
    source += launches + "return cudaDeviceSynchronize(); }\n"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "loads.cu").write_text(source)
        subprocess.run(["nvcc", "-w", "-arch=native", "loads.cu", "-o", "loads"], cwd=folder, check=True)
        profile = ["ncu", "--csv", "--log-file", "ncu.csv", "--metrics", ",".join(METRICS.values()), "./loads"]
        subprocess.run(profile, cwd=folder, check=True)
        lines = [line for line in Path(folder, "ncu.csv").read_text().splitlines() if line.startswith('"')]
    values = {(int(row["ID"]), row["Metric Name"]): int(row["Metric Value"]) for row in csv.DictReader(lines)}
    return [{name: values[i, metric] for name, metric in METRICS.items()} for i in range(len(cases))]


def main(output: str) -> None:
    dice = random.Random(24)
    cases = CHOSEN + [random_case(dice) for _ in range(36)]
    rows = [
        {
            "block": block,
            "dtype": dtype,
            "vector": vector,
            "index": f"if ({guard}) {index}" if guard else index,
            **counts,
        }
        for (block, dtype, vector, guard, index), counts in zip(cases, counters(cases), strict=True)
    ]
    Path(output).write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 2 else sys.exit(__doc__)
