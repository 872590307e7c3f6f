"""Writes the chart's Grafana dashboards with Grafana's own SDK: `make generate`."""

from pathlib import Path

from grafana_foundation_sdk.builders import bargauge, common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import BarGaugeDisplayMode, BigValueColorMode, VizOrientation
from grafana_foundation_sdk.models.dashboard import DataSourceRef, FieldColorModeId, VariableRefresh

FOLDER = Path(__file__).resolve().parents[1] / "charts/xgbjob/files/dashboards"
SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")
JOB = 'namespace="$namespace", name="$name"'

Panel = stat.Panel | bargauge.Panel | timeseries.Panel


def _with_query(panel: Panel, title: str, unit: str, query: prometheus.Dataquery) -> Panel:
    colours = dashboard.FieldColor().mode(FieldColorModeId.PALETTE_CLASSIC)
    return panel.title(title).unit(unit).datasource(SOURCE).color_scheme(colours).with_target(query.ref_id("A"))


def _last() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["lastNotNull"])


def stat_panel(title: str, expression: str, unit: str = "short") -> Panel:
    panel = stat.Panel().span(6).height(4).reduce_options(_last()).color_mode(BigValueColorMode.NONE)
    return _with_query(panel, title, unit, prometheus.Dataquery().expr(expression).instant())


def bar_gauge(title: str, expression: str, legend: str, unit: str = "short") -> Panel:
    panel = bargauge.Panel().span(8).height(8).min(0).reduce_options(_last())
    panel = panel.orientation(VizOrientation.HORIZONTAL).display_mode(BarGaugeDisplayMode.BASIC)
    return _with_query(panel, title, unit, prometheus.Dataquery().expr(expression).legend_format(legend).instant())


def time_series(title: str, expression: str, legend: str, unit: str = "short") -> Panel:
    panel = timeseries.Panel().span(8).height(8).legend(common.VizLegendOptions().show_legend(True))
    return _with_query(panel, title, unit, prometheus.Dataquery().expr(expression).legend_format(legend).range())


def _board(name: str, title: str, since: str, variables: dict[str, str], panels: list[Panel]) -> dashboard.Dashboard:
    board = dashboard.Dashboard(title).uid(f"xgbjob-{name}").tags(["xgbjob"]).time(since, "now").refresh("1m")
    board.with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
    for variable, query in variables.items():
        selector = dashboard.QueryVariable(variable).datasource(SOURCE).query(query)
        board.with_variable(selector.refresh(VariableRefresh.ON_TIME_RANGE_CHANGED))
    for number, panel in enumerate(panels, start=1):
        board.with_panel(panel.id(number))
    return board


def _quantile(quantile: float, histogram: str, window: str) -> str:
    return f"histogram_quantile({quantile}, sum by (le) (rate({histogram}_bucket[{window}])))"


def fleet() -> dashboard.Dashboard:
    gpu_hours = "increase(xgbjob_gpu_seconds_total[$__range]) / 3600"
    ages = "time() - max by (namespace, name) (xgbjob_model_accepted_timestamp_seconds)"
    panels = [
        stat_panel("Jobs", "sum(xgbjob_job_phase) or vector(0)"),
        stat_panel("Failed or refused", 'sum(xgbjob_job_phase{phase="Failed"}) or vector(0)'),
        stat_panel("GPU hours", f"sum({gpu_hours})"),
        stat_panel("Operator leaders", "sum(xgbjob_operator_leader) or vector(0)"),
        time_series("Jobs by phase", "sum by (phase) (xgbjob_job_phase)", "{{phase}}"),
        bar_gauge("Runs by outcome", "round(sum by (outcome) (increase(xgbjob_runs_total[$__range])))", "{{outcome}}"),
        bar_gauge("GPU hours by namespace", f"topk(10, sum by (namespace) ({gpu_hours}))", "{{namespace}}"),
        time_series("Wait for executors", _quantile(0.9, "xgbjob_attempt_wait_seconds", "1h"), "90th percentile", "s"),
        time_series("Run duration", _quantile(0.9, "xgbjob_run_duration_seconds", "1h"), "90th percentile", "s"),
        bar_gauge("Oldest models", f"topk(10, {ages})", "{{namespace}}/{{name}}", "s"),
        time_series(
            "Operator: reconcile duration",
            _quantile(0.99, "xgbjob_reconcile_duration_seconds", "$__rate_interval"),
            "99th percentile",
            "s",
        ),
        time_series(
            "Operator: reconcile errors", "sum(rate(xgbjob_reconcile_errors_total[$__rate_interval]))", "errors", "ops"
        ),
        time_series(
            "Operator: memory",
            "process_resident_memory_bytes and on (job, instance) xgbjob_operator_leader",
            "{{instance}}",
            "bytes",
        ),
    ]
    return _board("fleet", "xgbjob: fleet", "now-24h", {}, panels)


def model() -> dashboard.Dashboard:
    variables = {
        "namespace": "label_values(xgbjob_job_phase, namespace)",
        "name": 'label_values(xgbjob_job_phase{namespace="$namespace"}, name)',
    }
    stages = f'max by (stage) (xgbjob_model_stage_seconds{{{JOB}, stage!="total"}})'
    peak_memory = f"max(xgbjob_model_peak_memory_bytes{{{JOB}}})"
    progress = f"max(xgbjob_run_progress_ratio{{{JOB}}})"
    panels = [
        stat_panel("Age of the model", f"time() - max(xgbjob_model_accepted_timestamp_seconds{{{JOB}}})", "s"),
        stat_panel("Since it was last checked", f"time() - max(xgbjob_job_checked_timestamp_seconds{{{JOB}}})", "s"),
        stat_panel("Duration of its run", f'max(xgbjob_model_stage_seconds{{{JOB}, stage="total"}})', "s"),
        stat_panel("GPU hours over all runs", f"max(xgbjob_gpu_seconds_total{{{JOB}}}) / 3600"),
        time_series(
            "RMSE and other losses across runs",
            f'max by (metric) (xgbjob_model_metric{{{JOB}, metric=~"rmse|mae|logloss"}})',
            "{{metric}}",
        ),
        time_series(
            "Scores across runs",
            f'max by (metric) (xgbjob_model_metric{{{JOB}, metric!~"rmse|mae|logloss"}})',
            "{{metric}}",
        ),
        time_series("Rows", f"max by (set) (xgbjob_model_rows{{{JOB}}})", "{{set}}"),
        bar_gauge("Time by stage", stages, "{{stage}}", "s").span(12),
        time_series("Peak memory of a worker", peak_memory, "peak", "bytes").span(12),
        time_series("Progress of the current stage", progress, "done", "percentunit").span(12),
        time_series("Phase", f"max by (phase) (xgbjob_job_phase{{{JOB}}})", "{{phase}}").fill_opacity(60).span(12),
    ]
    return _board("model", "xgbjob: model", "now-30d", variables, panels)


def generated_files() -> dict[Path, str]:
    encoder, boards = JSONEncoder(sort_keys=True, indent=1), [fleet().build(), model().build()]
    return {FOLDER / f"{board.uid}.json": encoder.encode(board) + "\n" for board in boards}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for path, content in generated_files().items():
        path.write_text(content, encoding="utf-8")
