"""The same rows give the same result, whatever holds them and however they were saved."""

import gzip
import sys
from decimal import Decimal
from importlib.machinery import ModuleSpec
from types import ModuleType

import dask.dataframe
import fsspec
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xgboost
from cases import fitted, records
from oracles import as_numbers, assert_close

from gpuxai import Csv, Explainer, InputError
from gpuxai.data import csv, csv_spans, parquet

LABELS = np.array(["bad", "good"])


def clean(rows, seed):
    X, score = records(rows, seed)
    X = X.round(3).assign(owner=X["loans"] % 2 == 0, y=LABELS[(score + (X["loans"] % 2 == 0) > 1.5) * 1])
    return X.assign(home=X["home"].cat.rename_categories({"flat": "NA", "house": "house, big"}))


@pytest.fixture(scope="module")
def model():
    rows = clean(500, 0)
    return xgboost.XGBClassifier(n_estimators=6, enable_categorical=True).fit(
        rows.drop(columns="y"), rows["y"] == "good"
    )


@pytest.fixture
def frame():
    return clean(90, 1)


@pytest.fixture
def assert_same(model):
    def results(table, **options):
        explainer = Explainer(model, table, "y", **options)
        curves = explainer.partial_dependence(grid_resolution=4)
        return explainer.shap_values(), explainer.permutation_importance("neg_log_loss"), curves.to_frame()

    expected = results(clean(90, 1), device="cpu")

    def check(table, **options):
        values, importance, curves = results(table, **options)
        assert (values.feature_names, values.output_names) == (expected[0].feature_names, ["good"])
        np.testing.assert_array_equal(values.data, expected[0].data)
        assert_close(values.values, expected[0].values, 1e-6)
        assert_close(importance.importances, expected[1].importances, 1e-6)
        pd.testing.assert_frame_equal(curves, expected[2], atol=1e-6)

    return check


def decimals(frame):
    exact = pa.array([Decimal(str(value)) for value in frame["income"]])
    return pa.table(frame).drop_columns("income").append_column("income", exact)


FRAMES = {
    "polars": polars.from_pandas,
    "polars with text": lambda frame: polars.from_pandas(frame.astype({"home": "string"})),
    "arrow": pa.table,
    "arrow in chunks": lambda frame: pa.concat_tables(
        [pa.table(frame[:7]), pa.table(frame[7:].reset_index(drop=True))]
    ),
    "decimals": decimals,
    "dask": lambda frame: dask.dataframe.from_pandas(frame, npartitions=4),
    "extra and reordered columns": lambda frame: frame.assign(note=object(), day=pd.Timestamp(0)).iloc[:, ::-1],
    "plain text and numbers": lambda frame: frame.astype({"home": object, "branch": float}),
    "other codes": lambda frame: frame.assign(home=frame["home"].cat.set_categories(["room", "x", "house, big", "NA"])),
    "nullable": lambda frame: frame.astype({"debt": "Float64", "loans": "Int8", "owner": "boolean", "home": "string"}),
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "numbers as categories": lambda frame: frame.astype({"loans": "category", "y": "category"}),
    "a shuffled index": lambda frame: frame.set_axis(np.random.default_rng(0).integers(9, size=len(frame))),
    "other letter case": lambda frame: frame.rename(columns=lambda name: f" {name.upper()}"),
}


@pytest.mark.parametrize("name", FRAMES)
def test_frames(name, frame, assert_same):
    assert_same(FRAMES[name](frame))


def test_y_as_values_counts_by_position(model, frame):
    expected = model.score(frame.drop(columns="y"), frame["y"] == "good")
    for y in (frame["y"].set_axis(frame.index[::-1]), list(frame["y"]), polars.Series(list(frame["y"])), frame[["y"]]):
        assert Explainer(model, frame, y).permutation_importance().baseline_score == expected


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"sample_weight": dict.fromkeys(range(90), 1.0)}, "sample_weight must be .* not a dict"),
        ({"sample_weight": set(range(90))}, "sample_weight must be .* not a set"),
        ({"y": np.array(1)}, r"y must .* shape is \(\)"),
        ({"y": np.zeros((90, 1, 1))}, r"y must .* shape is \(90, 1, 1\)"),
        ({"keep": 1.5}, "keep must be names of columns"),
    ],
)
def test_values_that_are_not_one_for_each_row(arguments, message, model, frame):
    with pytest.raises(InputError, match=message):
        Explainer(model, frame, **arguments)


def test_several_names_are_matched_as_loosely_as_one():
    rows = pd.DataFrame({"x": [1.0, 2, 3], "Low": [1.0, 2, 3], "High": [2.0, 4, 6]})
    explainer = Explainer(lambda rows: np.asarray(rows) * [1, 2], rows, ["low", "high"])
    assert (explainer.feature_names, explainer.output_names) == (["x"], ["low", "high"])


def test_arrays_in_any_layout():
    case = fitted("tree regression")
    array, expected = case.X.to_numpy(), case.explainer().shap_values().values
    masked = np.ma.masked_array(np.nan_to_num(array, nan=5), np.isnan(array))
    for rows in (array, np.ascontiguousarray(array), array.astype(object), array.tolist(), masked, array.astype(">f8")):
        np.testing.assert_array_equal(Explainer(case.model, rows).shap_values().values, expected)


def test_parquet_files_folders_and_globs(frame, assert_same, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "PIECE_ROWS", 20)
    frame.to_parquet(tmp_path / "whole [1].data", row_group_size=7)
    assert_same(tmp_path / "whole [1].data")
    (folder := tmp_path / "parts").mkdir()
    for at in range(11):
        frame[9 * at : 9 * at + 9].iloc[:, :: (-1) ** at].to_parquet(folder / f"part.{at}.parquet")
    (folder / "_SUCCESS").touch()
    (folder / "notes.md").write_text("not a table")
    assert_same(folder)
    assert_same(str(folder / "part.*"))


def test_folders_that_stand_for_a_column(model, frame, tmp_path):
    pq.write_to_dataset(pa.table(frame), tmp_path, ["home", "owner"])
    ours, theirs = (Explainer(model, rows, "y").shap_summary() for rows in (tmp_path, frame))
    assert_close(ours.mean_abs, theirs.mean_abs, 1e-9)


def test_through_fsspec(frame, assert_same):
    try:
        frame.to_parquet("memory://bucket/a.parquet")
        frame.to_csv("memory://bucket/b.csv.gz", index=False)
        assert_same("memory://bucket/*.parquet")
        assert_same("memory://bucket/b.csv.gz")
    finally:
        fsspec.filesystem("memory").rm("bucket", recursive=True)


def text_of(frame, **options):
    return frame.to_csv(index=False, **options)


SAVED = {
    "plain": text_of,
    "with its index": lambda frame: frame.to_csv(),
    "a byte-order mark and CRLF": lambda frame: "\ufeff" + text_of(frame, lineterminator="\r\n"),
    "semicolons and decimal commas": lambda frame: text_of(frame, sep=";", decimal=","),
    "semicolons and decimal points": lambda frame: text_of(frame, sep=";"),
    "quoted decimal commas": lambda frame: text_of(frame, decimal=","),
    "tabs": lambda frame: text_of(frame, sep="\t"),
    "everything quoted": lambda frame: text_of(frame, quoting=1),
    "empty rows": lambda frame: "\n" + text_of(frame).replace("\n", "\n\n,,,,,,,\n  \n", 9) + ",,,\n",
    "a title": lambda frame: 'Loans, by income\n"as of\ntoday",,\n\n' + text_of(frame),
    "a title in a spreadsheet": lambda frame: (
        "\ufeffsep=;\nKredite;;;;;;;\n;;;;;;;\n" + text_of(frame, sep=";", decimal=",")
    ),
    "padded names": lambda frame: text_of(frame.rename(columns=lambda name: f" {name.title()} ")),
    "padded values": lambda frame: text_of(frame, sep="|").replace("|", " | "),
    "marks for missing": lambda frame: text_of(frame, na_rep="NULL"),
    "line breaks in a note": lambda frame: text_of(frame.assign(note='a\n"b", c')),
}


@pytest.mark.filterwarnings("ignore:.*of separators alone")
@pytest.mark.parametrize("name", SAVED)
def test_csv_as_people_save_it(name, frame, assert_same, tmp_path, monkeypatch):
    monkeypatch.setattr(csv, "BLOCK_BYTES", 1000)
    (tmp_path / "rows.csv").write_bytes(SAVED[name](frame).encode())
    assert_same(tmp_path / "rows.csv")


def test_compressed_encoded_and_several_csv_files(frame, assert_same, tmp_path, client):
    (tmp_path / "1.CSV.GZ").write_bytes(gzip.compress(text_of(frame[:50]).encode()))
    (tmp_path / "2.csv").write_text(text_of(frame[50:], sep=";", decimal=","))
    (tmp_path / "3.csv").write_text(text_of(frame[:0]))
    assert_same(tmp_path)
    assert_same(tmp_path, client=client)
    for encoding in ("utf-16", "cp1252"):
        (path := tmp_path / "encoded.txt").write_bytes(text_of(frame.assign(note="é"), sep=":").encode(encoding))
        assert_same(Csv(path, sep=":", encoding=encoding))
        with pytest.raises(InputError, match="is not utf-8 text. Name its encoding"):
            assert_same(path)


def row_sums(rows):
    return np.asarray(rows, float).sum(axis=1)


@pytest.mark.parametrize(
    "text, names",
    [
        (",a,b\n0,1.5,2\n1,3,4\n", ["a", "b"]),
        (",0,1\n0,1.5,2\n1,3,4\n", ["0", "1"]),
        ("Sales,\n2019,2020\n1.5,2\n3,4\n", ["2019", "2020"]),
        ("0,1\n1.5,2.0\n3.0,4.0\n", ["0", "1"]),
        ("age,2019\n1.5,2\n3,4\n", ["age", "2019"]),
    ],
)
def test_the_header_is_found_for_a_model_without_names(text, names, tmp_path):
    (tmp_path / "rows.csv").write_text(text)
    values = Explainer(row_sums, tmp_path / "rows.csv").shap_values()
    assert values.feature_names == names
    np.testing.assert_array_equal(values.data, [[1.5, 2], [3, 4]])


@pytest.mark.parametrize(
    "text", ["size,male\n1,male\n2,female\n", "colour,shape\nred,round\nblue,flat\n", "0,1,2\n0,1,1\n1,0,0\n"]
)
def test_a_header_that_is_unlike_its_rows_is_kept(text, tmp_path):
    (tmp_path / "rows.csv").write_text(text)
    explainer = Explainer(lambda rows: np.zeros(len(rows)), tmp_path / "rows.csv")
    assert (explainer.feature_names, explainer.n_rows) == (text.split()[0].split(","), 2)


HEADERLESS = [
    "1.5,2\n3,4\n",
    '"1,5",2\n3,4\n',
    "1,5;2\n3;4\n",
    "1,5;2\n3,5;4\n",
    "7,2\n3,4\n",
    "7\n3\n",
    "0\n3\n",
    "1,2\n3.5,4.5\n",
    "0,1,2\n3,4,5\n",
    "2019,2020\n2015,2021\n",
    "1,red,0.5\n2,red,3\n",
    "1.5,red\n2,blue\n",
    "0,red\n1,blue\n",
    "NA,red\n2,blue\n",
    "true,red\nfalse,blue\n",
    "red,round\nblue,flat\nred,long\n",
    "2024-01-31,red\n2024-02-01,blue\n",
    "1,,red,flat\n2,tall,blue,round\n3,short,green,long\n",
]


@pytest.mark.parametrize("text", HEADERLESS)
def test_a_first_row_is_not_lost_as_a_header(text, tmp_path):
    (tmp_path / "rows.csv").write_text(text)
    with pytest.raises(InputError, match="rows.csv' has no header"):
        Explainer(row_sums, tmp_path / "rows.csv")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("missing", ['""', "NA"])
@pytest.mark.parametrize("ended", [True, False])
def test_one_column_keeps_its_missing_values(ended, missing, end, tmp_path, monkeypatch):
    monkeypatch.setattr(csv, "BLOCK_BYTES", 31)
    monkeypatch.setattr(csv_spans, "SPAN_BYTES", 100)
    lines = ["", "x", *[missing, "1.5", missing] * 40]
    (tmp_path / "rows.csv").write_bytes((end.join(lines) + end * ended).encode())
    values = Explainer(lambda rows: rows["x"].fillna(0), tmp_path / "rows.csv").shap_values()
    np.testing.assert_array_equal(values.data[:, 0], [np.nan, 1.5, np.nan] * 40)


@pytest.mark.parametrize("text, row", [("x\n\n1\n", 1), ("x\r\n1\r\n\r\n2\r\n", 2), ("x\n" + "1\n" * 98 + "\n", 99)])
def test_an_empty_line_in_one_column_is_in_doubt(text, row, tmp_path, monkeypatch):
    monkeypatch.setattr(csv_spans, "SPAN_BYTES", 50)
    (tmp_path / "rows.csv").write_bytes(text.encode())
    with pytest.raises(InputError, match=f"empty line at data row {row} could be a missing value"):
        Explainer(row_sums, tmp_path / "rows.csv")


def test_rows_of_separators_alone_are_left_out_with_a_warning(tmp_path):
    (tmp_path / "rows.csv").write_text("a,b\n1,2\n,\n\nNA,\n,\n")
    with pytest.warns(UserWarning, match="has 2 rows of separators alone"):
        assert Explainer(lambda rows: np.zeros(len(rows)), tmp_path / "rows.csv").n_rows == 2


def test_an_empty_path_is_not_the_current_folder(model, frame, tmp_path, monkeypatch):
    frame.to_parquet(tmp_path / "rows.parquet")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="must name a file"):
        Explainer(model, "", "y")


def with_cell(frame, name, row, value, **options):
    frame = frame.astype({name: object})
    frame.loc[row, name] = value
    return text_of(frame, **options)


REFUSED = [
    (
        lambda f: with_cell(f, "debt", 70, "52312.68_"),
        r"'debt' has '52312.68_' in row 70 \(data row 71 of .*not a number",
    ),
    (lambda f: with_cell(f, "debt", 3, "1,234.5"), "'debt' has '1,234.5' in row 3.*without thousands separators"),
    (
        lambda f: with_cell(f, "loans", 3, "1.234", sep=";", decimal=","),
        "'loans' has '1.234' in row 3.*taken to be ','",
    ),
    (lambda f: with_cell(f, "y", 5, ""), "target 'y' has no value in row 5"),
    (lambda f: with_cell(f, "y", 5, "unsure"), "3 labels 'bad', 'good', 'unsure'"),
    (lambda f: text_of(f.drop(columns="debt")), "rows.csv', split at ',', has no column 'debt'"),
    (lambda f: text_of(f.rename(columns={"debt": "Debt"}).assign(DEBT=1)), "several columns that could be 'debt'"),
    (lambda f: text_of(pd.concat([f, f["debt"]], axis=1)), "several columns that could be 'debt'"),
    (lambda f: text_of(f) + "1,2\n", "rows.csv' cannot be read.*Expected 8 columns, got 2"),
    (lambda f: text_of(f, header=False), "has no column"),
    (lambda f: text_of(f[:0]), "has no rows"),
    (lambda f: "\n", "is empty"),
]


@pytest.mark.parametrize("write, message", REFUSED)
def test_a_bad_csv_file_names_its_cause(write, message, model, frame, tmp_path):
    (tmp_path / "rows.csv").write_text(write(frame))
    with pytest.raises(InputError, match=message):
        Explainer(model, tmp_path / "rows.csv", "y").shap_values()


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda f: f.assign(debt=pd.Timestamp(0)), "'debt' has the type timestamp"),
        (lambda f: f.assign(debt=[1.5] * 89 + ["?"]), r"'debt' has '\?' in row 89"),
        (lambda f: f.assign(home=1), "'home' has 1 in row 0, but the model knows only 'NA'"),
        (lambda f: pd.concat([f, f["debt"]], axis=1), "repeats a column's name"),
        (lambda f: f[:0], "has no rows"),
    ],
)
def test_a_bad_frame_names_its_cause(change, message, model, frame):
    with pytest.raises(InputError, match=message):
        Explainer(model, change(frame), "y")


def test_a_bad_file_in_a_folder_is_named(model, frame, tmp_path):
    frame.to_parquet(tmp_path / "a.parquet")
    frame.drop(columns="debt").to_parquet(tmp_path / "b.parquet")
    with pytest.raises(InputError, match="b.parquet' has no column 'debt'"):
        Explainer(model, tmp_path).shap_values()
    (tmp_path / "b.parquet").write_bytes((tmp_path / "a.parquet").read_bytes()[:-9])
    with pytest.raises(InputError, match="b.parquet' cannot be read"):
        Explainer(model, tmp_path)


def test_a_file_that_changes_is_noticed(model, frame, tmp_path):
    (path := tmp_path / "rows.csv").write_text(text_of(frame))
    explainer = Explainer(model, path)
    path.write_text(text_of(frame[:50]))
    with pytest.raises(InputError, match="changed while it was being read"):
        explainer.shap_values()


def test_cupy_rows_stay_on_the_device(emulated_gpu):
    case, cupy = fitted("xgboost binary"), emulated_gpu.xp
    rows = np.tile(as_numbers(case.X), (100, 1))
    explainer = Explainer(case.model, cupy.asarray(rows), cupy.asarray(np.tile(case.y, 100)))
    cupy.bytes_to_host = 0
    mean_abs = explainer.shap_interaction_summary().mean_abs
    assert cupy.bytes_to_host < rows.nbytes  # its plots' 2,000 rows, and totals
    assert_close(mean_abs, case.explainer(device="cpu").shap_interaction_summary().mean_abs, 1e-6)


@pytest.fixture
def mock_cudf(emulated_gpu, monkeypatch):
    """pandas, with the few calls that we make of cuDF giving device arrays."""

    class Series(pd.Series):
        _constructor = property(lambda self: Series)

        def to_cupy(self, na_value):
            return emulated_gpu.xp.asarray(pd.Series(self).to_numpy(na_value=na_value))

        def to_arrow(self):
            return pa.array(pd.Series(self))

        def factorize(self):
            codes, labels = pd.Series(self).factorize()
            return emulated_gpu.xp.asarray(codes), Series(labels)

    class DataFrame(pd.DataFrame):
        _constructor = property(lambda self: DataFrame)
        _constructor_sliced = Series

    def read_parquet(path, columns, row_groups, filesystem, **options):
        module.reads += 1
        return DataFrame(pq.ParquetFile(path, filesystem=filesystem).read_row_groups(row_groups, columns).to_pandas())

    module = ModuleType("cudf")
    vars(module).update(Series=Series, DataFrame=DataFrame, read_parquet=read_parquet, reads=0)
    module.__spec__ = ModuleSpec("cudf", None)
    monkeypatch.setitem(sys.modules, "cudf", module)
    return module


def test_the_cudf_path_with_a_mock(mock_cudf, frame, assert_same, tmp_path):
    assert_same(mock_cudf.DataFrame(frame), device="cuda")
    frame.to_parquet(tmp_path / "rows.parquet")
    assert_same(tmp_path / "rows.parquet", device="cpu")
    assert not mock_cudf.reads
    assert_same(tmp_path / "rows.parquet", device="cuda")
    assert mock_cudf.reads


@pytest.mark.gpu
def test_cudf_and_dask_cudf(frame, assert_same, tmp_path):
    cudf, dask_cudf = pytest.importorskip("cudf"), pytest.importorskip("dask_cudf")
    frame.to_parquet(tmp_path / "rows.parquet")
    for table in (cudf.from_pandas(frame), dask_cudf.from_cudf(cudf.from_pandas(frame), 3), tmp_path / "rows.parquet"):
        assert_same(table, device="cuda")


@pytest.mark.parametrize("name, encoding", [("rows.csv", "utf-8"), ("rows.csv.gz", "utf-8"), ("rows.csv", "utf-16")])
def test_a_quote_left_open_in_the_last_column_drops_no_row(tmp_path, name, encoding):
    text = ('a,note\n1,ok\n2,"oops\n' + "3,ok\n" * 998).encode(encoding)
    (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    with pytest.raises(InputError, match="quote that is never closed, in data row 2"):
        Explainer(lambda rows: rows["a"], Csv(tmp_path / name, encoding=encoding))


def test_a_float32_table_is_kept_as_it_is_and_no_other_loses_digits(place):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3))).add_prefix("x")
    model, narrow = xgboost.XGBRegressor(n_estimators=3).fit(wide, wide.prod(axis=1)), wide.astype(np.float32)
    for X in (narrow, narrow.to_numpy(), narrow.assign(x2=wide["x2"]), wide):
        np.testing.assert_array_equal(Explainer(model, X, **place).shap_values().data, X)
    kept, widened = (Explainer(model, X).shap_values() for X in (narrow, narrow.astype(float)))
    assert (kept.data.dtype, widened.data.dtype) == (np.float32, np.float64)
    np.testing.assert_array_equal(kept.values, widened.values)
    np.testing.assert_array_equal(kept.feature_values(slice(None), 1), widened.data[:, 1], strict=True)
