import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from weight_files import assert_same, listing, onnx_model, values_read, write_onnx

WEIGHT = np.random.default_rng(0).normal(size=(20, 30)).astype(np.float32)
TYPES = [number for number in TensorProto.DataType.values() if number not in (0, TensorProto.STRING)]


@pytest.mark.parametrize("raw", [True, False])
def test_every_type_reads_as_onnx_does(app, tmp_path, raw):
    tensors = []
    for number in TYPES:
        dtype = helper.tensor_dtype_to_np_dtype(number)
        array = (WEIGHT[:3, :5] * (3 + 2j if dtype.kind == "c" else 3)).astype(
            np.complex64 if dtype.kind == "c" else np.int8
        )
        array, name = array.astype(dtype), TensorProto.DataType.Name(number)
        typed = helper.make_tensor(name, number, array.shape, array)
        tensors.append(numpy_helper.from_array(array, name) if raw else typed)
    onnx.save(onnx_model(tensors), tmp_path / "a.onnx")
    wanted = {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}
    wide = {name: array if array.dtype.kind == "c" else array.astype(np.float64) for name, array in wanted.items()}
    assert_same(values_read(app, "a.onnx", dtype="c128"), wide)


def test_constants_subgraphs_and_sparse_tensors(cli, tmp_path):
    def branch(value):
        return helper.make_graph([], "branch", [], [], [numpy_helper.from_array(np.float32([value]), "inner")])

    def sparse(name, indices):
        values = numpy_helper.from_array(np.float32([5, 6]), name)
        return helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 2])

    nodes = [
        helper.make_node("Constant", [], ["matrix"], value=numpy_helper.from_array(WEIGHT, "ignored")),
        helper.make_node("Constant", [], ["ints"], value_ints=[-1, 2]),
        helper.make_node("Constant", [], ["float"], value_float=0.5),
        helper.make_node("Constant", [], ["words"], value=numpy_helper.from_array(np.array(["a"], object))),
        helper.make_node("ConstantOfShape", ["ints"], ["filled"], value=numpy_helper.from_array(np.float32([1]))),
        helper.make_node("If", ["x"], ["y"], else_branch=branch(1), then_branch=branch(2)),
    ]
    sparse_ones = [sparse("flat", [1, 2]), sparse("pairs", [[0, 1], [1, 1]])]
    onnx.save(onnx_model([], nodes, sparse_initializer=sparse_ones), tmp_path / "a.onnx")
    wanted = {"matrix": WEIGHT, "ints": [-1, 2], "float": 0.5, "inner": [1], "inner (2)": [2]}
    assert_same(values_read(cli, "a.onnx"), wanted | {"flat": [[0, 5], [6, 0]], "pairs": [[0, 5], [0, 6]]})
    assert "skipped 'words': it holds strings" in cli.run("list", "a.onnx").stderr


def test_countless_empty_sparse_values_take_no_time(cli, tmp_path):
    values, indices = (TensorProto(name="w", dims=[2**40, 0], data_type=TensorProto.INT64) for _ in range(2))
    onnx.save(onnx_model([], sparse_initializer=[helper.make_sparse_tensor(values, indices, [0])]), tmp_path / "a.onnx")
    assert cli.json("stats", "a.onnx")["tensors"][0]["count"] == 0


def test_a_lone_tensor(cli, tmp_path):
    onnx.save_tensor(numpy_helper.from_array(WEIGHT), tmp_path / "input_0.pb")
    assert_same(values_read(cli, "input_0.pb"), {"input_0": WEIGHT})


def test_too_few_values_are_never_filled_in(cli, tmp_path):
    tensor = TensorProto(name="w", dims=[4], data_type=TensorProto.INT64, int64_data=[-1, -1])
    onnx.save(onnx_model([tensor]), tmp_path / "a.onnx")
    assert "fewer values than its shape needs" in cli.error("stats", "a.onnx")


@pytest.fixture
def external(tmp_path):
    (tmp_path / "model").mkdir()
    path = tmp_path / "model/a.onnx"
    write_onnx(path, {"w": WEIGHT, "v": WEIGHT.T, "bias": WEIGHT[0]}, save_as_external_data=True, location="data")
    return path


def test_a_missing_data_file_is_named(cli, external):
    assert_same(values_read(cli, external), {"w": WEIGHT, "v": WEIGHT.T, "bias": WEIGHT[0]})
    (external.parent / "data").unlink()
    assert listing(cli, external)["w"]["damage"] == "its data file 'data' is missing"
    assert "'data' is missing" in cli.error("stats", external)
    assert_same(values_read(cli, external, "--tensor", "bias"), {"bias": WEIGHT[0]})


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_data_stays_inside_the_folder(cli, tmp_path, external, way):
    outside = (external.parent / "data").rename(tmp_path / "data")
    (external.parent / "data").symlink_to(outside)
    model = onnx.load(external, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = {
        "relative": "../data",
        "absolute": str(outside),
        "link": "data",
    }[way]
    external.write_bytes(model.SerializeToString())
    assert "outside the model's folder" in cli.error("stats", external, "--tensor", "w")


@pytest.mark.parametrize("name", ["owner/model", "owner/model@abc", "owner/model/onnx/a.onnx"])
def test_a_model_in_the_hugging_face_cache_opens_by_name(cli, tmp_path, external, name):
    repository = tmp_path / "home/hub/models--owner--model"
    for folder in ("blobs", "refs", "snapshots/abc123/onnx", "snapshots/older"):
        (repository / folder).mkdir(parents=True)
    (repository / "refs/main").write_text("abc123")
    for number, file in enumerate(sorted(external.parent.iterdir())):
        file.rename(repository / f"blobs/{number}")
        (repository / "snapshots/abc123/onnx" / file.name).symlink_to(f"../../../blobs/{number}")
    env = {"HF_HOME": str(tmp_path / "home"), "HF_HUB_CACHE": "", "HUGGINGFACE_HUB_CACHE": ""}
    cli("convert", name, "--tensor", "w", "-o", "w.npy", env=env)
    np.testing.assert_array_equal(np.load(tmp_path / "w.npy"), WEIGHT)
    assert "no such model in the Hugging Face cache" in cli.error("list", "owner/other", env=env)
