"""Delimited text as R, Hive and scientific programs write it."""

import random

import polars as pl
import pytest

from tests.job.support import call, job, loaded, plan_of, predictions, published, refusal, saved, table
from xgbjob.sources.formats import open_catalog
from xgbjob.sources.inputs import find_inputs
from xgbjob_api.data import Csv
from xgbjob_api.faults import Fault
from xgbjob_api.result import ColumnNaming
from xgbjob_api.spec import JobSpec

ROWS = table(120)
NAMES = ROWS.columns
CELLS = [list(map(str, row)) for row in ROWS.rows()]


def lines(rows, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in rows)


def quoted(row):
    return [f'"{cell}"' if cell[:1].isalpha() else cell for cell in row]


def named(name):
    return [[name.format(number), *row] for number, row in enumerate(CELLS, 1)]


def aligned(rows, side=">"):
    return lines(([f"{cell:{side}9}" for cell in row] for row in rows), " ")


def read(path, expected=("y",), **options):
    """The names, the rows as text, and how many of them are malformed."""
    (source,) = open_catalog(
        find_inputs(JobSpec.parse(job(path)).data).train, ColumnNaming(), Csv(**options), expected
    ).sources
    positions = range(len(source.schema.names))
    blocks = [block for split in source.sequential().splits(positions, range(source.weight)) for block in split.read()]
    rows = [list(row) for block in blocks for row in zip(*block.columns.values(), strict=True)]
    return list(source.schema.names), rows, sum(b.malformed.sum() for b in blocks if b.malformed is not None)


def all_rows(written, workers=1):
    shard, train, evaluation = loaded(written, workers)
    return train.columns, shard.counts.dropped, shard.unreadable_values, sorted(train.rows() + evaluation.rows())


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return all_rows(job(saved(tmp_path_factory.mktemp("clean") / "a.csv", ROWS)))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    published(job(saved(folder / "a.csv", ROWS), params={"n_estimators": 5}), folder / "out")
    return folder / "out", predictions(folder / "out", folder / "a.csv", folder)["prediction"].to_list()


WITH_HEADER = {
    **{f"row names, {mark!r}": lines([NAMES, *named("{}")], mark) for mark in ",;\t| \x01"},
    **{f"quoted row names, {mark!r}": lines([quoted(NAMES), *map(quoted, named('"{}"'))], mark) for mark in ",\t "},
    "row names of text": lines([quoted(NAMES), *map(quoted, named("Fiat {}, estate"))], " "),
    "row names of genes": lines([NAMES, *named("g{}")], "\t"),
    "row names under a title": "Survey\n\n" + lines([NAMES, *named("{}")]),
    "row names, joined files": lines([NAMES, *named("{}")[:70], NAMES, *named("{}")[70:]]),
    "write.csv": lines([['""', *quoted(NAMES)], *map(quoted, named('"{}"'))]),
    "ctrl-a": lines([NAMES, *CELLS], "\x01"),
    "spaces": lines([NAMES, *CELLS], " "),
    "spaces at the end too": lines([NAMES, *CELLS], " ").replace("\n", " \n"),
    "spaces and decimal commas": lines([NAMES, *CELLS], " ").replace(".", ","),
    "aligned right": aligned([NAMES, *CELLS]),
    "aligned left": aligned([NAMES, *CELLS], "<").replace("\n", "\r\n"),
    "aligned and quoted": aligned(map(quoted, [NAMES, *CELLS])),
    "printed frame": aligned([["", *NAMES], *named("{}")]),
    "fenced": "```csv\n" + lines([NAMES, *CELLS]) + "```\n",
    "markdown table": "".join(f"| {' | '.join(row)} |\n" for row in [NAMES, ["---:"] * 4, *CELLS]),
    "units": lines([NAMES, ["m/s", "h", "", "EUR"], *CELLS]),
    "units in brackets": lines([NAMES, ["[m2]", "", "-", ""], *CELLS]),
    "far below blank lines": "\n" * 200_000 + lines([NAMES]) + ",,\n" * 200_000 + lines(CELLS),
}


@pytest.mark.parametrize("layout", WITH_HEADER)
def test_a_layout_trains_and_scores_as_the_plain_file_does(layout, clean, model, tmp_path):
    path = saved(tmp_path / "a.txt", WITH_HEADER[layout])
    assert all_rows(job(path), workers=2) == clean
    assert predictions(model[0], path, tmp_path)["prediction"].to_list() == model[1]


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize(
    ("text", "delimiter"),
    [(lines(CELLS, "\x01"), "\x01"), (lines(CELLS, " "), " "), (aligned(CELLS), " ")],
    ids=["ctrl-a", "spaces", "aligned"],
)
def test_a_delimiter_is_sniffed_or_set_with_no_header(text, delimiter, given, clean, tmp_path):
    options = {"columns": NAMES, **({"delimiter": delimiter, "header": False} if given else {})}
    assert all_rows(job(saved(tmp_path / "000000_0", text), {"csv": options})) == clean


def test_hive_has_its_own_null_and_no_quotes(tmp_path):
    rows = [["\\N", '"Best" buy, ever', "1"], ["2", "\\N", "3"], ["4", '5" pipe', "6"]]
    path, columns = saved(tmp_path / "a", lines(rows * 20, "\x01")), ["x", "note", "y"]
    shard, *_ = loaded(job(path, {"csv": {"columns": columns}, "filter": "x is null or note is not null"}))
    assert shard.signature.features[1].categories == ['"Best" buy, ever', '5" pipe']
    assert (shard.counts.dropped_by, shard.unreadable_values) == ({"filter": 20}, {})


@pytest.mark.parametrize(
    "header",
    ["a,b,c", "a,b", "x,n", "a,b,c,d,e,f", "data", "n,colour,y", "x,n,colour"],
)
def test_named_columns_replace_a_header_of_any_length(header, tmp_path):
    path = saved(tmp_path / "a.csv", f"{header}\n{lines(CELLS)}")
    for options in ({}, {"header": True}):
        assert read(path, columns=NAMES, **options) == (NAMES, CELLS, 0)


@pytest.mark.parametrize("first", ["", '"",'])
@pytest.mark.parametrize("columns", [["row", *NAMES], NAMES, ["a", "b", "c", "d"]])
def test_named_columns_may_name_the_row_names_or_not(first, columns, tmp_path):
    names, rows, _ = read(saved(tmp_path / "a.csv", first + lines([NAMES, *named("{}")])), columns=columns)
    assert (names[1:], rows) == (columns[-4:], named("{}"))


def test_a_short_header_that_fits_the_named_columns_at_both_ends_is_refused(tmp_path):
    path = saved(tmp_path / "a.csv", lines([NAMES, *named("{}")]))
    assert "one name short" in refusal(read, path, columns=[*NAMES, "label"])


@pytest.mark.parametrize(
    "text",
    [
        lines([NAMES[:3], *CELLS]).replace("colour", "y", 1),
        "id when y\n" + "".join(f"{n} 2024-01-02 10:{n:02} 3\n" for n in range(50)),
        '"id" "when" "y"\n' + "".join(f'"k{n}" 2024-01-02 10:{n:02} 3\n' for n in range(50)),
        "n,y\n" + "1,2,5\n" * 50,
    ],
    ids=["fractions", "dates with times", "quoted, with times", "repeats"],
)
def test_a_surplus_field_is_no_row_name_unless_it_can_be_one(text, tmp_path):
    assert "more fields" in refusal(loaded, job(saved(tmp_path / "a.csv", text)))


def test_files_with_one_header_may_differ_below_it(tmp_path):
    texts = [lines([NAMES, *CELLS]), WITH_HEADER["row names, ','"], WITH_HEADER["units"], lines([NAMES, *CELLS])]
    for number, text in enumerate(texts):
        saved(tmp_path / f"in/{number}.csv", text)
    _, dropped, unreadable, rows = all_rows(job(tmp_path / "in"))
    assert (dropped, unreadable, len(rows), len(set(rows))) == (0, {}, 480, 120)


def test_two_spaces_are_an_empty_field_unless_they_align(tmp_path):
    rows = [[x if number % 3 else "", n, "", y] for number, (x, n, _, y) in enumerate(CELLS)]
    expected = [[cell or None for cell in row] for row in rows]
    assert read(saved(tmp_path / "a.txt", lines([NAMES, *rows], " "))) == (NAMES, expected, 0)
    assert read(saved(tmp_path / "b.txt", lines(rows, " ")), columns=NAMES) == (NAMES, expected, 0)
    gap = saved(tmp_path / "c.txt", aligned([NAMES, *CELLS, ["1", "", "red", "2"]]))
    assert "which is missing" in refusal(read, gap)


def test_one_column_of_words_is_not_cut_at_its_spaces(tmp_path):
    towns = [["New York"], ["San Jose"]] * 5
    assert read(saved(tmp_path / "a.csv", lines([["home town"], *towns])), ["home town"])[1] == towns
    assert read(saved(tmp_path / "b.csv", lines(towns)), columns=["town"])[1] == towns


@pytest.mark.parametrize("first", ["oops,oops,red", "unknown,unknown,mauve", "NA,,mauve", "oops,,", "one,,mauve"])
def test_a_first_row_of_faulty_values_is_no_row_of_units(first, model, tmp_path):
    path = saved(tmp_path / "a.csv", f"x,n,colour\n{first}\n" + lines(row[:3] for row in CELLS))
    assert call("predict", model[0], path, "--output", tmp_path / "out.csv") == 0
    assert pl.read_csv(tmp_path / "out.csv", infer_schema=False).height == 121


def test_a_misspelt_label_is_named_in_a_file_of_spaces(tmp_path):
    path = saved(tmp_path / "a.txt", WITH_HEADER["spaces"])
    assert "did you mean 'colour'" in refusal(plan_of, job(path, {"label": "color"}))


def generated(seed):
    """A table in a random layout, with its names, its rows, and the options that it needs."""
    draw = random.Random(seed)
    words = ["red", "b c", "x,y", "p;q", 'a"b', "l\nm", "é", "1|2", "", "it's", "10:30"]
    makers = [lambda: str(draw.randint(-9, 999)), lambda: f"{draw.gauss(0, 9):.2f}", lambda: draw.choice(words)]
    columns = [*draw.choices(makers, k=draw.randint(1, 6)), makers[1]]
    names = [*(f"c{at}" for at in range(len(columns) - 1)), "y"]
    rows = [[make() for make in columns] for _ in range(draw.choice([3, 10, 150]))]
    mark, has_header, all_text = draw.choice(",;\t| \x01"), draw.random() < 0.8, draw.random() < 0.5

    def written(cell):
        is_plain = not set(cell) & {mark, '"', "\n"} and not (all_text and cell in words)
        return cell if is_plain else '"' + cell.replace('"', '""') + '"'

    has_row_names = has_header and draw.random() < 0.3
    rows = [[str(number + 1)] * has_row_names + row for number, row in enumerate(rows)]
    text = [mark.join(map(written, row)) + "\n" * draw.choice([1] * 9 + [2]) for row in [names] * has_header + rows]
    top = draw.choice(["", "", "\ufeff", "\n", "Export\n\n" * has_header])
    return top + "".join(text), [""] * has_row_names + names, rows, {} if has_header else {"columns": names}


@pytest.mark.parametrize("seed", range(150))
def test_a_generated_table_is_read_whole(seed, tmp_path):
    text, names, rows, options = generated(seed)
    found, cells, malformed = read(saved(tmp_path / "a.csv", text), **options)
    assert (found, [[cell or "" for cell in row] for row in cells], malformed) == (names, rows, 0)


@pytest.mark.parametrize("seed", range(150))
def test_a_damaged_table_is_read_or_refused(seed, tmp_path):
    draw, (text, _, rows, options) = random.Random(-seed), generated(seed)
    data = bytearray(text.encode())
    for _ in range(draw.randint(1, 3)):
        at = draw.randrange(len(data))
        data[at : at + draw.randint(0, 2)] = draw.choice([b"", b"\n", b"\r", b"\\", b" ", b",", b"\0", b"\xff", b"\t"])
    try:
        outcome = len(read(saved(tmp_path / "a.csv", bytes(data)), **options)[1])
    except Fault as fault:
        outcome = fault
    assert outcome.exit_status == 2 if isinstance(outcome, Fault) else outcome >= len(rows) - 3
