"""Run every check in both modes, and write probe.json."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import uvloop

from toolqual.errors import InputError, ToolqualError
from toolqual.probe import argument_checks, reply_checks, requests, turn_checks
from toolqual.probe.results import MODE_NAMES, PROBE_FILE, Finding, ProbeCheckResult, ProbeRecord, ProbeStatus
from toolqual.probe.session import ProbeMode, ProbeSession, ProbeSettings
from toolqual.system.files import dump_indented_json, lock_directory, replace_file

# By name in probe.json. Checks that share tools are adjacent, for the engine's prefix cache.
_REQUEST_CHECKS = {
    "tool_choice_auto": turn_checks.check_tool_choice_auto,
    "tool_choice_none": turn_checks.check_tool_choice_none,
    "tool_choice_named": turn_checks.check_tool_choice_named,
    "tool_choice_required": turn_checks.check_tool_choice_required,
    "single_call": turn_checks.check_single_call,
    "tool_result": turn_checks.check_tool_result,
    "no_arguments": argument_checks.check_no_arguments,
    "nested_schema": argument_checks.check_nested_schema,
    "schema_reference": argument_checks.check_schema_reference,
    "unicode": argument_checks.check_unicode,
}
_REPLY_CHECKS = {
    "call_shape": reply_checks.check_call_shape,
    "finish_reason": reply_checks.check_finish_reason,
    "text_content": reply_checks.check_text_content,
    "usage": reply_checks.check_usage,
    "streaming": reply_checks.check_streaming,
}
CHECK_NAMES = (*_REQUEST_CHECKS, *_REPLY_CHECKS)
_NOT_RUN = Finding(ProbeStatus.INCONCLUSIVE, "the probe stopped before it")

type ProbeProgress = Callable[[Sequence[str], int], None]


def run_probe(settings: ProbeSettings, directory: Path, progress: ProbeProgress = lambda *_: None) -> ProbeRecord:
    """Probe an endpoint.

    Args:
        settings: The endpoint and the token cap.
        directory: Receives probe.json, with secrets redacted.
        progress: Called before each check that sends requests, with the completed names and the number of such checks.

    Returns:
        The record, not redacted.

    Raises:
        InputError: The key, the model or the base URL is wrong.
    """
    with lock_directory(directory):
        (directory / PROBE_FILE).unlink(missing_ok=True)  # so that a failed probe leaves no stale record
        record = uvloop.run(_run_checks(settings, progress))
        replace_file(directory / PROBE_FILE, [dump_indented_json(settings.create_redactor().redact_value(record))])
    return record


async def _run_checks(settings: ProbeSettings, progress: ProbeProgress) -> ProbeRecord:
    findings = {name: dict.fromkeys(MODE_NAMES, _NOT_RUN) for name in CHECK_NAMES}
    create_endpoint, cap, stop_reason = replace(settings, retries=0).create_endpoint, settings.max_tokens, ""
    async with create_endpoint(token_cap=cap) as plain, create_endpoint(stream=True, token_cap=cap) as streamed:
        session = ProbeSession(settings, {False: plain, True: streamed})
        modes = [ProbeMode(session, stream) for stream in MODE_NAMES]
        try:
            for index, (name, check) in enumerate(_REQUEST_CHECKS.items()):
                progress(CHECK_NAMES[:index], len(_REQUEST_CHECKS))
                for mode in modes:
                    findings[name][mode.stream] = await check(mode)
            has_reply = any(mode.tool_exchanges for mode in modes)
            if not has_reply and (error := (await modes[0].fetch_exchange(requests.NO_TOOLS)).error):
                stop_reason = f"A request without tools failed too ({error}). Check the server and --max-tokens."
        except InputError:
            raise
        except ToolqualError as error:
            stop_reason = str(error)
    for mode in modes:
        for name, by_mode in findings.items():
            finding = _REPLY_CHECKS[name](mode) if name in _REPLY_CHECKS else by_mode[mode.stream]
            by_mode[mode.stream] = _discount_rejection(name, finding, mode)
    checks = {name: ProbeCheckResult.from_findings(by_mode) for name, by_mode in findings.items()}
    status, reason = _summarize_checks(checks, stop_reason)
    inputs, request_count = settings.build_inputs(), plain.request_count + streamed.request_count
    return ProbeRecord(status=status, reason=reason, inputs=inputs, requests=request_count, checks=checks)


def _discount_rejection(name: str, finding: Finding, mode: ProbeMode) -> Finding:
    """Make a failure inconclusive if the other exchanges show that its rejection is not specific to the check."""
    if finding.status is not ProbeStatus.FAIL or (exchange := finding.exchange) is None or not exchange.is_rejected:
        return finding
    if mode.session.last_success is None:
        return exchange.report_inconclusive(f"{finding.reason}, but so was every other")
    if mode.session.is_flaky and not exchange.is_bad_request:
        return exchange.report_inconclusive(f"{finding.reason}, but other requests failed intermittently too")
    if name != "streaming" and mode.find_mode_specific_rejection():
        return exchange.report_inconclusive(f"{finding.reason}, but so was every other in this mode (see streaming)")
    return finding


def _summarize_checks(checks: dict[str, ProbeCheckResult], stop_reason: str) -> tuple[ProbeStatus, str]:
    if failed_names := [name for name, check in checks.items() if check.status is ProbeStatus.FAIL]:
        return ProbeStatus.FAIL, f"Failed: {', '.join(failed_names)}. {stop_reason}".strip()
    if stop_reason:
        return ProbeStatus.INCONCLUSIVE, stop_reason
    if not any(checks[name].status is ProbeStatus.PASS for name in _REQUEST_CHECKS):
        return ProbeStatus.INCONCLUSIVE, "No check of tool calling was conclusive. Each one's reason says why."
    return ProbeStatus.PASS, "No check failed."
