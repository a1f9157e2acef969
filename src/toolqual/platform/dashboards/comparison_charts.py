"""The charts of a comparison."""

from toolqual.comparison.case_changes import CaseGroup
from toolqual.comparison.comparison import Comparison
from toolqual.gate.decision import Decision
from toolqual.jsontext import JsonObject
from toolqual.platform.dashboards import figures
from toolqual.platform.dashboards.figures import BLUE, GRAY, GREEN, RED, build_axis, build_bar_trace, build_figure
from toolqual.platform.dashboards.views import ComparisonChart, select_chart_rates


def build_comparison_charts(comparison: Comparison) -> dict[str, JsonObject]:
    return {
        ComparisonChart.DIFFERENCE: plot_difference(comparison.decision),
        ComparisonChart.RATES: _plot_rates(comparison),
        ComparisonChart.BY_CAUSE: _plot_changes(comparison.groups["cause"], "Cases, by the cause of the failure"),
        ComparisonChart.BY_CHANGE: _plot_changes(comparison.groups["change"], "Cases, by what changed"),
    }


def _plot_changes(groups: list[CaseGroup], title: str) -> JsonObject:
    if not groups:
        return figures.build_placeholder("No case was fixed or broken.")
    broken, fixed = [group.broken for group in groups], [group.fixed for group in groups]
    traces = [build_bar_trace("Broken", broken, RED, "%{x:,}"), build_bar_trace("Fixed", fixed, GREEN, "%{x:,}")]
    yaxis = figures.build_row_axis([group.name for group in groups])
    return build_figure(traces, xaxis=figures.build_count_axis(title, broken + fixed), yaxis=yaxis)


def _plot_rates(comparison: Comparison) -> JsonObject:
    names = select_chart_rates(comparison.candidate.summary.inputs.trials)
    rates = [rate for rate in comparison.metric_table.metrics if rate.name in names and rate.candidate is not None]
    if not rates:
        return figures.build_placeholder("The candidate has no trial.")
    traces = [build_bar_trace("Candidate", [rate.candidate for rate in rates], BLUE, "%{x:.1%}")]
    if comparison.baseline:
        traces.insert(0, build_bar_trace("Baseline", [rate.baseline for rate in rates], GRAY, "%{x:.1%}"))
    title = "Rate on the paired cases" if comparison.decision.cases.paired else "Rate on each run's own cases"
    xaxis = build_axis(title, range=[0, 1.15], tickvals=[0, 0.25, 0.5, 0.75, 1], tickformat=".0%", hoverformat=".1%")
    return build_figure(traces, xaxis=xaxis, yaxis=figures.build_row_axis([rate.metric.label for rate in rates]))


def plot_difference(decision: Decision) -> JsonObject:
    if decision.difference is None or decision.interval is None:
        return figures.build_placeholder(f"<b>{decision.verdict}</b>: no paired case was judged.")
    difference, low, high, limit = (100 * x for x in (decision.difference, *decision.interval, -decision.margin))
    color = figures.VERDICT_COLORS[decision.verdict]
    padding = 0.15 * (max(high, difference, 0) - min(low, difference, limit)) or 1
    left, right = min(low, difference, limit) - padding, max(high, difference, 0) + padding
    traces = [
        {"x": [low, high], "y": [0, 0], "mode": "lines", "line": {"color": color, "width": 5}, "hoverinfo": "x"},
        {"x": [difference], "y": [0], "mode": "markers", "marker": {"color": color, "size": 16}, "hoverinfo": "x"},
    ]
    shapes = [
        {"type": "rect", "x0": left, "x1": limit, "fillcolor": RED, "opacity": 0.1, "line": {"width": 0}},
        {"type": "line", "x0": limit, "x1": limit, "line": {"color": RED, "dash": "dash", "width": 1.5}},
        {"type": "line", "x0": 0, "x1": 0, "line": {"color": GRAY, "width": 1.5}},
    ]
    title = f"<b>{decision.verdict}</b>: {difference:+.1f} points ({low:+.1f} to {high:+.1f})"
    annotations = [
        {"text": title, "xref": "paper", "x": 0.5, "y": 1, "font": {"size": 15, "color": color}},
        {"text": f"margin {limit:+g}", "x": limit, "y": 0.02, "xanchor": "right", "font": {"color": RED}},
    ]
    return build_figure(
        traces,
        showlegend=False,
        xaxis=build_axis("Change in task success, in points", range=[left, right], showgrid=False, hoverformat="+.1f"),
        yaxis={"visible": False, "range": [-1, 1.5]},
        shapes=[shape | {"yref": "paper", "y0": 0, "y1": 0.8, "layer": "below"} for shape in shapes],
        annotations=[{"showarrow": False, "yref": "paper", **annotation} for annotation in annotations],
    )
