"""Print a probe's record: a line for each check, then each failure's exchange and likely fix."""

from collections.abc import Sequence
from pathlib import Path

from rich.text import Text

from toolqual.probe.results import PROBE_FILE, ProbeRecord, ProbeStatus
from toolqual.probe.runner import CHECK_NAMES
from toolqual.redaction import Redactor
from toolqual.report.terminal import create_console
from toolqual.text import escape_unprintable, quote_value

_STYLES = {ProbeStatus.PASS: "green", ProbeStatus.FAIL: "red", ProbeStatus.INCONCLUSIVE: "yellow"}
_MAX_JSON_WIDTH = 700


def print_progress(completed_names: Sequence[str], total: int) -> None:
    index = len(completed_names)
    create_console(stderr=True).print(f"Probing {CHECK_NAMES[index]} ({index + 1} of {total})", style="dim")


def print_probe(record: ProbeRecord, directory: Path, redactor: Redactor) -> None:
    def sanitize_text(text: str) -> str:
        return escape_unprintable(redactor.redact_text(text))

    console, name_width = create_console(), max(map(len, record.checks))
    console.print(sanitize_text(f"\n{record.inputs['model']} at {record.inputs['base_url']}"), style="bold")
    for name, check in record.checks.items():
        status = (f"{check.status.upper():12} ", _STYLES[check.status])
        console.print(Text.assemble(status, (f"{name:{name_width}} ", "bold"), sanitize_text(check.reason)))
    for name, check in record.checks.items():
        if check.status is ProbeStatus.FAIL and (exchange := check.exchange):
            tool_names = [tool["function"]["name"] for tool in exchange["request"]["tools"]]
            sent = quote_value(exchange["request"] | {"tools": tool_names}, _MAX_JSON_WIDTH)
            received = exchange.get("error") or quote_value(exchange["response"], _MAX_JSON_WIDTH)
            console.print(f"\n{name}", style="bold red")
            for label, text in (("Sent:", sent), ("Received:", received), ("Likely fix:", check.fix)):
                console.print(sanitize_text(f"  {label:11} {text}"))
    console.print(sanitize_text(f"\n{record.reason}"), style=_STYLES[record.status])
    console.print(sanitize_text(f"Record of {record.requests} requests: {(directory / PROBE_FILE).resolve()}"))
