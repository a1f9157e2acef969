"""Checks of the format of the replies received so far. They send no requests."""

from collections.abc import Iterable, Mapping

from toolqual.endpoint.reply import Deviation
from toolqual.probe import fixes, requests
from toolqual.probe.results import NO_CALL, Finding, ProbeExchange, ProbeStatus, report_pass
from toolqual.probe.session import ProbeMode
from toolqual.text import quote_value

_CALL_REASONS = {
    Deviation.ARGUMENTS_NOT_TEXT: "a call's arguments are not JSON text",
    Deviation.MISSING_CALL_ID: "a call has no id",
    Deviation.REPEATED_CALL_ID: "two calls share an id",
    Deviation.MISSING_CALL_NAME: "a call has no name",
    Deviation.CALL_SHAPE: 'a call is not a {"type": "function", "function": ...} in the list `tool_calls`',
    Deviation.STREAM_INDEX: "the deltas of a call have no index, or a wrong one",
    Deviation.STREAM_REPEATS: "the deltas of a call repeat its name or arguments",
}
_ARGUMENT_REASONS = {Deviation.EMPTY_ARGUMENTS: "a call's arguments are empty or null"}
_CONTENT_REASONS = {
    Deviation.CONTENT_NOT_TEXT: "`content` is a list of parts, not text",
    Deviation.REASONING_IN_CONTENT: "the model's reasoning is in `content`",
}
_STREAM_REASONS = {
    Deviation.STREAM_SETTING_IGNORED: "the reply ignores `stream`",
    Deviation.STREAM_UNTERMINATED: "the stream has no closing event",
}
_NO_REPLY = Finding(ProbeStatus.INCONCLUSIVE, "no request with tools was answered")
_MIN_UNPARSABLE_COUNT = 3  # fewer replies with unparsable arguments could be the model's errors
_MIN_MISPLACED_COUNT = 2


def _report_deviation(exchanges: Iterable[ProbeExchange], reasons: Mapping[Deviation, str], fix: str) -> Finding | None:
    findings = (each.report_failure(reasons[d], fix) for each in exchanges for d in each.deviations if d in reasons)
    return next(findings, None)


def check_call_shape(mode: ProbeMode) -> Finding:
    if not (with_calls := [exchange for exchange in mode.tool_exchanges if exchange.has_complete_calls]):
        return NO_CALL
    with_parameters = [each for each in with_calls if each.request.tools is not requests.NO_ARGUMENTS.tools]
    finding = _report_deviation(with_calls, _CALL_REASONS, fixes.CALL_SHAPE)
    if finding := finding or _report_deviation(with_parameters, _ARGUMENT_REASONS, fixes.CALL_SHAPE):
        return finding
    unparsable = [each for each in with_parameters if all(call.arguments is None for call in each.calls)]
    if len(unparsable) == len(with_parameters) >= _MIN_UNPARSABLE_COUNT:
        return unparsable[0].report_failure("no call's arguments are a JSON object", fixes.CALL_SHAPE)
    if unparsable:
        return unparsable[0].report_inconclusive("a call's arguments are not a JSON object, which a model can cause")
    return report_pass("every call has its own id, a type, a name and arguments as JSON text")


def check_finish_reason(mode: ProbeMode) -> Finding:
    for each in mode.tool_exchanges:
        if (
            each.reply
            and not each.is_truncated
            and {Deviation.WRONG_FINISH_REASON, Deviation.ANNOUNCED_CALL_MISSING} & {*each.deviations}
        ):
            contents, value = "calls" if each.calls else "no call", quote_value(each.reply.finish_reason)
            return each.report_failure(f"a reply with {contents} has the finish reason {value}", fixes.FINISH_REASON)
    if not any(each.reply and each.reply.finish_reason == "tool_calls" for each in mode.tool_exchanges):
        return Finding(ProbeStatus.INCONCLUSIVE, 'no reply was one that must end with "tool_calls"')
    return report_pass("every finish reason matches its reply")


def report_misplaced_answers(mode: ProbeMode) -> Finding | None:
    """A model can end one reply after its reasoning, but a wrong reasoning parser leaves no reply with text."""
    misplaced = [each for each in mode.tool_exchanges if Deviation.ANSWER_IN_REASONING in each.deviations]
    if len(misplaced) < _MIN_MISPLACED_COUNT or any(exchange.text.strip() for exchange in mode.tool_exchanges):
        return None
    return misplaced[-1].report_failure(
        "every answer is in `reasoning`, and `content` is empty", fixes.REASONING_PARSER
    )


def check_text_content(mode: ProbeMode) -> Finding:
    if finding := _report_deviation(mode.tool_exchanges, _CONTENT_REASONS, fixes.CONTENT):
        return finding
    if finding := report_misplaced_answers(mode):
        return finding
    if not any(exchange.text for exchange in mode.tool_exchanges):
        return Finding(ProbeStatus.INCONCLUSIVE, "no reply had text")
    return report_pass("`content` is text, with no reasoning in it")


def check_usage(mode: ProbeMode) -> Finding:
    for exchange in mode.tool_exchanges:
        if exchange.input_tokens is None:
            return exchange.report_failure("a reply has no token counts", fixes.USAGE)
    return report_pass("every reply has token counts") if mode.tool_exchanges else _NO_REPLY


def check_streaming(mode: ProbeMode) -> Finding:
    if rejected := mode.find_mode_specific_rejection():
        return rejected.report_failure(
            f"only this mode refuses requests with tools ({rejected.error})", fixes.STREAMING
        )
    finding = _report_deviation(mode.tool_exchanges, _STREAM_REASONS, fixes.STREAMING)
    return finding or (report_pass("every reply has the requested form") if mode.tool_exchanges else _NO_REPLY)
