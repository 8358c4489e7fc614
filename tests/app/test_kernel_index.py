"""`layout --index`: C's arithmetic against a compiler, costs against Nsight Compute, and the fixes."""

import json
import os
import random
import re
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest

COUNTED = json.loads((Path(__file__).parent.parent / "fixtures/warp-counters.json").read_text())

TRANSPOSE = """
#define TILE_DIM 32  // as in the textbooks
const int BLOCK_ROWS = 8;

template <typename T>
__global__ void __launch_bounds__(256) transpose(T *__restrict__ odata, const T *idata, int width)
{
  __shared__ float tile[TILE_DIM][TILE_DIM];
  int x = blockIdx.x * TILE_DIM + threadIdx.x, y = blockIdx.y * TILE_DIM + threadIdx.y;
  if (x >= width) return;
#pragma unroll
  for (int j = 0; j < TILE_DIM; j += BLOCK_ROWS)
     tile[threadIdx.y+j][threadIdx.x] = idata[(y+j)*width + x];
  __syncthreads();
  x = blockIdx.y * TILE_DIM + threadIdx.x;  /* swapped */
  y = blockIdx.x * TILE_DIM + threadIdx.y;
  for (int j = 0; j < TILE_DIM; j += BLOCK_ROWS) {
     float value = 0.5f * tile[threadIdx.x][threadIdx.y + j];
     odata[(y+j)*width + x] = value;
  }
}
"""


def study(cli, index, *words):
    return cli.json("layout", "--index", index, *words)


def words_of(case):
    return "--block", case["block"], "--dtype", case["dtype"], "--vector", case["vector"]


def test_costs_equal_the_counters_that_nsight_compute_gave(cli):
    assert len(COUNTED) == 80
    for case in COUNTED:
        report = study(cli, case["index"], *words_of(case))
        ours = report["sectors"], report["wavefronts"], report["wavefronts"] - report["ideal_wavefronts"]
        assert ours == (case["sectors"], case["wavefronts"], case["conflicts"]), case


def random_formula(dice, depth):
    if depth == 0:
        return dice.choice(
            ["tx", "tx", "ty", "threadIdx.x", "blockDim.x", "3", "17", "0x1F", "010", "5u", "9L", "0b11"]
        )
    a, b, c = (random_formula(dice, dice.randrange(depth)) for _ in range(3))
    sign = dice.choice(["+", "-", "-", "*", "&", "|", "^", "<", ">=", "==", "!=", "&&", "||"])
    return dice.choice(
        [
            *[f"{a} {sign} {b}"] * 4,
            f"({a} {sign} {b})",
            f"({a} - 20) {dice.choice('/%')} (({b}) | 1)",
            f"({a} {dice.choice(['<<', '>>'])} (({b}) & 3))",
            f"{a} ? {b} : {c}",
            f"{dice.choice(['-', '~', '!', '(int)', '(unsigned)', '(unsigned char)', '(short)', '(size_t)'])}({a})",
            f"static_cast<long long>({a})",
        ]
    )


def test_random_formulas_have_the_values_that_a_compiler_gives(cli, tmp_path):
    dice = random.Random(1)
    # A remainder after the division shows the high bits and the sign too.
    formulas = [f"({random_formula(dice, 4)}) % 1009 + 1009" for _ in range(300)]
    loops = "".join(f"for (int t = 0; t < 32; ++t) {{ SET; out({formula}); }}\n" for formula in formulas)
    (tmp_path / "a.cpp").write_text(
        "#include <cstdio>\n#include <cstddef>\nstruct { unsigned x; } threadIdx, blockDim{8};\n"
        "#define SET int tx = threadIdx.x = t % 8, ty = t / 8\n"
        f'void out(long value) {{ printf("%ld ", value); }}\nint main() {{ {loops} }}'
    )
    subprocess.run([os.environ.get("CXX", "c++"), "-w", "-fwrapv", "a.cpp"], cwd=tmp_path, check=True)
    expected = np.array(subprocess.check_output(tmp_path / "a.out").split(), int).reshape(-1, 32)
    for formula, values in zip(formulas, expected, strict=True):
        assert study(cli, formula, "--block", "8x4")["addresses"] == values.tolist(), formula


LANE = np.arange(32)


@pytest.mark.parametrize(
    ("index", "words", "addresses"),
    [
        ("-tx + 31", "", 31 - LANE),
        ("tx * N + k", "-D N=5 -D k=2", LANE * 5 + 2),
        ("tid", "--block 4x4x4 --warp 1", LANE + 32),
        ("int i = tx*2", "", LANE * 2),
        ("int i = tx; i *= 3; i++\na[i];", "", LANE * 3 + 1),
        ("unsigned char i = tx * 9; a[i]", "", LANE * 9 % 256),
        ("a[min(tx, 9) * sizeof(float)]", "", np.minimum(LANE, 9) * 4),
        ("a[tx][3]", "--shape 32x8 --pitch 9", LANE * 9 + 3),
        ("a[tx][3]", "--shape 8x32 --view .T", LANE + 96),
        ("a[tx][3]", "--shape 32x32 --layout swizzled", LANE * 32 + (LANE ^ 3)),
        ("a[tx]", "--shape 4x32 --view [2]", LANE + 64),
        ("tx*32", "--swizzle 5,0,5", LANE * 33),
        ("for (int i = tx; i < 70; i += blockDim.x) a[i] = 0;", "--iteration i=2", LANE[:6] + 64),
        ("for (int s = 16; s > 0; s >>= 1) { if (tx < s) a[tx] += a[tx + s]; }", "--iteration s=2", LANE[:4] + 4),
        ("if (tx < 8) x = 1; else y = a[tx];", "", LANE[8:]),
        ("if (tx < 8) x = 1; y = a[tx];", "", LANE),
        ("v = tx % 2 ? a[tx] : 0", "", LANE[1::2]),
        ("for (int k = 0; k < 4; k++) { if (tx > k) continue; a[tx] = 0; }", "--iteration k=2", LANE[:3]),
        ("int i = tx; { int i = 5; } a[i]", "", LANE),
        ("atomicAdd(&bins[tx % 3], 1);", "", LANE % 3),
        ("v = reinterpret_cast<const float4*>(a)[tx];", "", LANE * 4),
        ("v = reinterpret_cast<float2 *>(&a[tx * 6])[0];", "", LANE * 6),
        ("v = *reinterpret_cast<float4*>(a + 4*tx + 8);", "", LANE * 4 + 8),
        ("v = *(a + tx - 1 + 2);", "", LANE + 1),
        ("atomicAdd(a + 2 * tx, v);", "", LANE * 2),
        ("float* w = a + threadIdx.x - 2; w[2]", "", LANE),
        ("float* a; for (int t = 0; t < 2; ++t) { x = a[tx]; a = a + 33; }", "--iteration t=1", LANE + 33),
        ("extern __shared__ char all[]; float* s = (float*)(all + 400); s[tx]", "", LANE + 100),
        ("#define AT (ty * 32 + tx)\nint tx = 0, ty = threadIdx.x; a[AT]", "", LANE * 32),
        ("size_t const tid{threadIdx.x * 2}; a[tid]", "", LANE * 2),
        ("for (int k = 0; k < ends[tx + 1]; ++k) x = 0;", "", LANE + 1),
        ("float* a; v = *a++; w = a[tx];", "--access 1", LANE + 1),
        ("float4* v = (float4*)a; v[tx] = x;", "", LANE),
        ("y = __ldg(&a[tx * 32]) * 1e-5f;", "", LANE * 32),
        ("a[tx + 'a']", "", LANE + 97),
        ("a[tx + ceil(n / (float)16) + ceilf(n / 11.0f)]", "-D n=33", LANE + 3 + 3),
        ("p = __cvta_generic_to_shared(&a[tx * 8]);", "--vector 4", LANE * 8),
        ("tx\u00a0×\u00a02 − 0", "", LANE * 2),
        (TRANSPOSE, "--block 32x8 -D width=100 -D blockIdx.y=1 --warp 2 --iteration j=1", 4200 + LANE),
        (TRANSPOSE.replace("\n", "\r\n"), "--block 32x8 -D width=100 --access 2 --iteration j=3", LANE * 32 + 24),
        (TRANSPOSE, "--block 32x8 -D width=40 -D blockIdx.x=1 --access 3", 32 * 40 + LANE[:8]),
    ],
)
def test_each_thread_gets_its_address(cli, index, words, addresses):
    assert study(cli, index, *words.split())["addresses"] == addresses.tolist()


WHOLE_FILE = r"""
#include <cooperative_groups.h>
#define CEIL_DIV(M, N) \
  (((M) + (N)-1) / (N))
#ifndef NDEBUG
#define CHECKED 1
#endif
namespace cg = cooperative_groups;
using namespace std;
typedef __nv_bfloat16 floatX;
__device__ float table[1024];
__device__ float twice(float x) { return x * 2; }
extern "C" {
__global__ void kernel(floatX* data, float* moved, int n) {
  cg::thread_block cta = cg::this_thread_block();
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> fragment;
  __shared__ float s[256];
  int i = threadIdx.x, j = 2 * i;
  moved = other;
  moved[i] = 0;
  data[j] = table[i];
  while (i < n) { s[0] += data[i]; i += 32; if (i == 7) break; }
  if (j == 0) printf("a[1] = %d; }", n);
  s[j] = 1;
  s[i] = 2;
  for (int k = 0; k < 8; ++k) { s[k] = 3; if (s[1] > 0) break; }
  s[j + 1] = 4;
  if (j > 9) { s[2] = 5; return; }
  s[j + 2] = 6;
  return;
}
}
int main() { float h[4]; h[0] = 1; kernel<<<1, 32>>>(h); return 0; }
"""


def test_a_whole_file_is_read_and_only_what_depends_on_a_line_that_is_not_is_refused(cli):
    report = study(cli, WHOLE_FILE)
    assert report["accesses"][report["access"]] == "table[i]"
    outcomes = {}
    for number, access in enumerate(report["accesses"]):
        done = cli.run("layout", "--json", "--index", WHOLE_FILE, "--access", number)
        outcomes[access] = json.loads(done.stdout)["sectors"] if done.returncode == 0 else done.stderr.split()[2]
    assert outcomes == {
        **{"table[i]": 4, "data[j]": 4, "s[j]": 8, "s[j + 1]": 8, "s[2]": 1},
        # The line that is the cause.
        **{"moved[i]": "20:", "s[0]": "22:", "data[i]": "22:", "s[i]": "22:", "s[k]": "26:", "s[1]": "26:"},
        **{"s[j + 2]": "28:"},
    }


@pytest.mark.parametrize(
    "use",
    [
        "f(t);",
        "float* row = &t[ty][0];",
        "wmma::load_matrix_sync(a, &t[0][0], 32);",
        "FLOAT4(t[0][tx * 4]) = v;",
        "f(t[1]);",
        "((float*)t)[tx] = 0;",
        "#define FIRST t[0][0]",
    ],
)
def test_nothing_is_rewritten_if_the_array_is_also_used_in_another_way(cli, use):
    words = "layout", "--find-swizzle", "--index", f"__shared__ float t[32][32];\nx = t[tx][0];\n{use}"
    report = cli.json(*words)
    assert (report["swizzle"], report["padded_index"], report["swizzled_index"]) == ([5, 0, 5], None, None)
    assert "Line 3 uses t in a way that cannot be rewritten" in cli(*words)


def test_a_fix_reaches_atomics_but_not_global_memory_or_a_size_that_the_launch_gives(cli):
    report = study(cli, "__shared__ int c[32][32]; x = c[tx][0]; old = atomicAdd(&c[tx][1], 1);", "--find-swizzle")
    assert "&c[tx][1 ^ (tx & 31)]" in report["swizzled_index"]
    report = study(cli, "__global__ void k(float* out) { out[tx * 32] = 0; }", "--find-swizzle")
    assert (report["swizzle"], report["padded_index"], report["swizzled_index"]) == (None, None, None)
    for source in (
        "__device__ float f(float* s) { return s[tx * 32]; }",
        "__shared__ float s[32][32]; x = s[tx][0]; if (tx < M) *(float4*)&s[tx][0] = v;",
    ):
        report = study(cli, source, "--find-swizzle")
        assert (report["swizzle"], report["padded_index"], report["swizzled_index"]) == ([5, 0, 5], None, None)
    source = "__shared__ float s[2048]; x = s[tx * 32]; if (n > 1) s[n * 1024 + tx] = 0;"
    assert "(n * 1024 + tx) / 32" in study(cli, source, "--find-swizzle", "-D", "n=1")["padded_index"]
    report = study(cli, "extern __shared__ float s[]; s[tx * 2] = 0;", "--find-swizzle")
    assert (report["padding"], report["padded_index"]) == ({"row": 32, "extra": 1}, None)


def test_a_declaration_or_a_cast_gives_the_width(cli):
    assert study(cli, "__shared__ double a[64]; a[tx]")["sectors"] == 8
    assert study(cli, "float4 a[32][8]; a[tx][0]")["wavefronts"] == 32
    assert study(cli, "half a[256]; *(int4*)&a[tx*8]")["vector"] == 8


def test_what_steps_with_a_loop_has_the_values_that_a_compiler_gives(cli, tmp_path):
    body = """
      int offset = 1, sum = tx;
      a += 5 * tx;
      for (int d = 16; d > 1; d >>= 1) {
        sum += d;
        const float* row = a + offset * 7 - 1;
        const float* cell = &row[sum];
        for (int k = 0; k < 3; ++k) { USE(cell[offset * (2 * tx + 1) + k]); cell++; }
        offset *= 2;
        a += 100 + tx;
      }"""
    (tmp_path / "a.cpp").write_text(
        '#include <cstdio>\nfloat all[9999];\n#define USE(x) printf("%ld ", &x - all)\n'
        f"int main() {{ for (int tx = 0; tx < 32; ++tx) {{ float* a = all; {body} }} }}"
    )
    subprocess.run([os.environ.get("CXX", "c++"), "a.cpp"], cwd=tmp_path, check=True)
    expected = np.array(subprocess.check_output(tmp_path / "a.out").split(), int).reshape(32, 4, 3)
    source = f"__global__ void f(float* a) {{ {body.replace('USE', 'use')} }}"
    for d, k in np.ndindex(4, 3):
        assert (
            study(cli, source, "--iteration", f"d={d}", "--iteration", f"k={k}")["addresses"]
            == expected[:, d, k].tolist()
        )


def test_faults_are_marked_wherever_they_are(cli):
    assert study(cli, "a[tx - 2]")["out_of_bounds"] == study(cli, "a[threadIdx.x - 2]")["out_of_bounds"] == [0, 1]
    assert study(cli, "tx + 2", "--shape", "32")["out_of_bounds"] == [30, 31]
    assert study(cli, "float a[4][30]; a[0][tx]")["out_of_bounds"] == [30, 31]
    assert study(cli, "tx*4 + tx/31", "--vector", "4")["misaligned"] == [31]
    late = "float a[32][32]; for (int k = 0; k <= 32; ++k) a[k][tx] = 0;"
    assert study(cli, late)["out_of_bounds"] == []
    assert cli("layout", "--index", late).startswith("Thread 0, k = 32: a[32][0] is out of bounds.")
    assert "cannot be measured" in cli.error("layout", "--index", "tx", "--vector", "2", "--measure")


def test_the_verdict_finds_a_conflict_that_the_first_warp_lacks(cli):
    words = "layout", "--block", "32x4", "--index", "for (int s = 1; s < 8; s *= 2) a[tx * s * (ty + 1)] = 0;"
    assert cli.json(*words)["wavefronts"] == 1
    assert "up to 16 wavefronts in shared memory where 1 would do (warp 3, s = 4)" in cli(*words)


@pytest.mark.parametrize(
    ("index", "words", "swizzle", "padded", "swizzled"),
    [
        ("tx*32 + ty", "--block 32x8", [5, 0, 5], "tx*33 + ty", "(tx*32 + ty) ^ (((tx*32 + ty) >> 5) & 31)"),
        ("tx*N", "-D N=64", [5, 0, 6], "tx*(N + 1)", "(tx*N) ^ (((tx*N) >> 6) & 31)"),
        ("tx*2", "", [1, 0, 5], "(tx*2) + (tx*2) / 32", "(tx*2) ^ (((tx*2) >> 5) & 1)"),
        (
            "t[tx][ty]",
            "--block 32x8 --shape 32x32",
            [5, 0, 5],
            "__shared__ float t[32][33];\nt[tx][ty]",
            "t[tx][ty ^ (tx & 31)]",
        ),
        (
            "half t[8][64]; t[tx][ty*8]",
            "--block 8x4 --vector 8",
            [3, 3, 3],
            "half t[8][72]; t[tx][ty*8]",
            "half t[8][64]; t[tx][(ty*8) ^ ((tx & 7) << 3)]",
        ),
        ("tx", "", [0, 0, 0], None, None),
    ],
)
def test_the_textbook_fixes(cli, index, words, swizzle, padded, swizzled):
    report = study(cli, index, *words.split(), "--find-swizzle")
    assert (report["swizzle"], report["padded_index"], report["swizzled_index"]) == (swizzle, padded, swizzled)


def ways(addresses, size):
    """Without broadcasts, each phase of 128 bytes stands alone."""
    lanes = min(32, 128 // size)
    words = [np.unique(part[:, None] // 4 + np.arange(max(size // 4, 1))) for part in addresses.reshape(-1, lanes)]
    return max(np.bincount(part % 32).max() for part in words)


def test_random_tiles_get_the_least_padding_and_a_swizzle_that_moves_all_their_accesses_alike(cli):
    dice = random.Random(3)
    cured = 0
    for _ in range(40):
        (name, size), columns = (
            dice.choice([("half", 2), ("float", 4), ("double", 8)]),
            dice.choice([16, 32, 48, 64, 96]),
        )
        vector = dice.choice([1, 2, 16 // size])
        source = f"{name} t[32][{columns}]; x = t[tx][ty*{vector}]; t[tx][ty*{vector}] = x;"
        words = "--block", "32x2", "--vector", vector
        report = study(cli, source, *words, "--find-swizzle")

        def worst(pitch, size=size, vector=vector):
            return max(ways((LANE * pitch + y * vector) * size, size * vector) for y in range(2))

        assert report["padding"]["extra"] == next(p for p in range(vector, 99, vector) if worst(columns + p) == 1)
        assert f"t[32][{columns + report['padding']['extra']}]" in report["padded_index"]
        if report["swizzle"] is None:
            continue
        bits, base, shift = report["swizzle"]
        for warp in range(2):
            plain = LANE * columns + warp * vector
            moved = plain ^ (plain >> shift & (2**bits - 1) << base)
            assert ways(moved * size, size * vector) == 1
            for access in range(2):
                after = study(cli, report["swizzled_index"], *words, "--warp", warp, "--access", access)
                assert after["addresses"] == moved.tolist(), report["swizzled_index"]
        cured += 1
    assert cured > 25


def test_a_whole_kernel_is_fixed_at_every_access(cli):
    report = study(cli, TRANSPOSE, "--block", "32x8", "-D", "width=64", "--access", "2", "--find-swizzle")
    assert report["padded_index"] == TRANSPOSE.replace("[TILE_DIM];", "[TILE_DIM + 1];")
    assert re.findall(r"tile\[thr.*\]\]?", report["swizzled_index"].replace(" = ", "\n")) == [
        "tile[threadIdx.y+j][threadIdx.x ^ ((threadIdx.y+j) & 31)]",
        "tile[threadIdx.x][(threadIdx.y + j) ^ (threadIdx.x & 31)]",
    ]


def test_no_swizzle_is_claimed_where_none_helps(cli):
    assert study(cli, "tx*tx*tx*32", "--find-swizzle")["swizzle"] is None
    assert cli.json("layout", "--shape", "32x32", "--warp", "column", "--find-swizzle")["swizzle"] == [5, 0, 5]


@pytest.mark.parametrize(
    ("index", "words", "message"),
    [
        ("// nothing", "", "expected an index"),
        ("tx +", "", "expected a name or a number at the end"),
        ("(tx", "", "this bracket needs its )"),
        ("tx ** 2", "", "C has no **"),
        ("a[tx, ty]", "", "its own brackets"),
        ("2tx", "", "to multiply, write *"),
        ("tx * 0.5", "", "whole numbers"),
        ("threadidx.x", "", "CUDA has threadIdx"),
        ("tx * N", "", "N has no value"),
        ("32 / (tx - 3)", "", "divides by zero in thread 3"),
        ("tx * 100000 * 100000", "", "overflows an int in thread 1"),
        ("1 << tx + 1", "", "shifts 32 bits by 32 in thread 31"),
        ("a[b[tx]]", "--access 1", "depends on what is in memory"),
        ("int i = tx; if (tx) i++; a[i]", "", "i changes in a branch or a loop"),
        ("int i = 0; for (int k = 0; k < 4; k++) { a[i] = 0; if (tx) i += 2; }", "", "i changes in a branch or a loop"),
        ("int i = 0; for (int k = 0; k < 4; k++) { a[i] = 0; int j = k; i += j; }", "", "i changes in a branch"),
        ("float* a; if (tx) a += 4; a[tx]", "", "a changes in a branch or a loop"),
        ("int i = tx; f(&i); a[i]", "", "i may be changed through this address"),
        ("float *a, *b; swap(a, b); a[tx]", "", "a may be changed by this call"),
        ("void f(int& r) {} void g() { int r = 0; f(r); a[r]; }", "", "r may be changed by this call"),
        ("float* a; for (int t = 0; t < 2; ++t) { a[tx] = 0; a = b; }", "", "where a points is not followed"),
        ("char* all; float* s = (float*)(all + 2); s[tx]", "", "misaligned for its type"),
        ("#define A(i) a[i]\n__global__ void f() { A(tx) = 0; }", "", "write the access out"),
        ("#define A (A + 1)\na[A]", "", "defined by itself"),
        ("*(float4*)&a", "", "this pointer is not followed"),
        ("float* a; a = b; a[tx]", "", "where a points is not followed"),
        ("float3* p; x = p[tx];", "", "float3 is not a type that one instruction"),
        ("float4* p; x = p[tx].y;", "", "members are not followed"),
        ("x = FLOAT4(a[tx * 4]);", "", "only gives an address"),
        ("copy_async(&a[tx], 16);", "", "only gives an address"),
        ("__constant__ float f[9]; f[0]", "", "constant memory"),
        ("int i = tx;\n\ta[i +];", "", "line 2: expected a name or a number\n  a[i +];\n       ^"),
        ("while (1) a[tx];", "", "this while is not followed"),
        ("float f = tx; a[f]", "", "f is a float"),
        ("a[tx][ty]", "", "2 subscripts need a tensor"),
        ("float a[4][4]; a[tx]", "", "declared with 2 subscripts"),
        ("float a[tx]; a[0]", "", "cannot depend on the thread"),
        ("tx", "--vector 3", "1, 2, 4, 8 or 16 bytes"),
        ("tx", "--block 64x32", "1 to 1,024 threads"),
        ("tx", "--warp 1", "the block has 1 warp"),
        ("tx", "--iteration k=1", "no loop over 'k'"),
        ("tx*4", "--vector 4 --swizzle 3,0,3", "would split a load"),
        ("tx", "--swizzle 3,0,2", "by 3 or more"),
        ("(" * 300 + "tx", "", "steps deep"),
        ("tx+" * 9000, "", "characters long"),
    ],
    ids=lambda value: value[:24],
)
def test_mistakes_name_their_cause(cli, index, words, message):
    assert message in cli.error("layout", "--index", index, *words.split())


def test_the_slide_has_the_code_as_text(app, tmp_path):
    app("layout", "--index", "a[tx < 9 && tx ? tx*32 : 0]", "--find-swizzle", "-o", "a.svg")
    texts = [node.text for node in ET.parse(tmp_path / "a.svg").getroot()]
    assert {"a[tx < 9 && tx ? tx*32 : 0]", "9 wavefronts", "1 wavefront"} <= set(texts)


def test_measuring_runs_the_typed_load(app):
    plain, conflicting = (
        study(app, index, "--vector", "4", "--measure")["bandwidth"] for index in ("tx*4", "if (tx % 8) tx*32")
    )
    assert plain["model"] == pytest.approx(plain["peak"])
    assert 0 < conflicting["measured"] < plain["measured"]
    if app.device == "cuda":
        assert conflicting["shared_slowdown"] / plain["shared_slowdown"] == pytest.approx(28 / 4, rel=0.25)
