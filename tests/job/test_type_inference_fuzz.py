"""Whatever a column holds, a job reads every row or names a fault."""

import os

import polars as pl
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.job.support import job, loaded, saved
from xgbjob_api.faults import Fault

ROWS = 40
TOKENS = [
    *("", " ", "0", "1", "-0", "007", "7", "7.0", "1,5", "1,234", "1.234,5", "-999", "-999.00", "1e999", "1e38", "5%"),
    *(
        "inf",
        "-Infinity",
        "nan",
        "NA",
        "t",
        "F",
        "yes",
        "No",
        "TRUE",
        "false",
        "a",
        "7B",
        "oops",
        "٣",
        "²",
        "$3",
        "(4)",
    ),
    *("20230401", "20230402.0", "20230231", "99991231", "00000000", "2023-04-01", "01/02/2023", "13/02/2023", "12:30"),
    *("2023-04-01T01:00:00+05:30", "9999-12-31 23:59:59-99:99", "2023-04-01 01:00Z", "2023-04-01 01:00+٠٢"),
    *(str(n) for n in (2**24 + 1, 2**40, 2**40 + 1, 2**53 + 1, -(2**63), 2**64 - 1, 2**127 - 1, 1 - 2**127, 10**45)),
]
POOLS = st.one_of(
    st.lists(st.sampled_from(TOKENS) | st.none(), min_size=1, max_size=4).map(lambda v: pl.Series(v, dtype=str)),
    st.lists(st.text("0123456789.,-+e: tfyn/", max_size=10), min_size=1, max_size=4).map(pl.Series),
    st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(20230101, 20230131), min_size=1, max_size=4).map(pl.Series),
    st.lists(st.floats(), min_size=1, max_size=4).map(pl.Series),
    st.lists(st.booleans(), min_size=1, max_size=2).map(pl.Series),
    st.lists(st.dates(), min_size=1, max_size=2).map(pl.Series),
    st.lists(st.datetimes(), min_size=1, max_size=2).map(pl.Series),
)
ROLES = [
    {},
    {"categorical": ["k"]},
    {"label": "k"},
    {"weight": "k"},
    {"split": {"key": ["k"]}},
    {"split": {"after": {"column": "k", "value": 20230115}}},
    *({"filter": sql} for sql in ("k is not null", "k <> 1", "k not in ('t', '007')", "k or x > 3")),
    {"derive": {"z": "coalesce(k, k)"}, "categorical": ["k"]},
    {"derive": {"z": "k * 2"}},
]


@settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "100")),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    st.lists(st.tuples(POOLS, st.sampled_from(["csv", "parquet"])), min_size=1, max_size=2),
    st.sampled_from(ROLES),
    st.lists(st.sampled_from(TOKENS), max_size=2),
    st.sampled_from(["regression", "classification"]),
)
def test_no_column_gives_a_traceback_or_loses_a_row(tmp_path_factory, files, role, null_values, task):
    folder = tmp_path_factory.mktemp("fuzz")
    for number, (pool, suffix) in enumerate(files):
        rows = range(ROWS)
        frame = pl.DataFrame({"x": [row / 8 for row in rows], "k": pool[[row % len(pool) for row in rows]]})
        saved(folder / f"{number}.{suffix}", frame.with_columns(y=pl.Series([row % 3 for row in rows])))
    try:
        counts = loaded(job(folder, role | {"csv": {"nullValues": null_values}}, task=task))[0].counts
        outcome = counts.train + counts.evaluation + counts.dropped
    except Fault as fault:
        outcome = fault.exit_status
    assert outcome in (ROWS * len(files), 2)
