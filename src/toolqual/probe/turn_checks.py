"""Checks of `tool_choice`, `parallel_tool_calls` and the turn after a tool result."""

from toolqual.endpoint.reply import Deviation
from toolqual.host.leak_detection import detect_leaked_call
from toolqual.probe import fixes, requests
from toolqual.probe.reply_checks import report_misplaced_answers
from toolqual.probe.results import NO_CALL, Finding, ProbeExchange, ProbeStatus, report_pass
from toolqual.probe.session import ProbeMode


def _report_leak(exchange: ProbeExchange) -> Finding | None:
    if Deviation.UNPARSED_CALL not in exchange.deviations or exchange.is_truncated:
        return None
    if Deviation.ANSWER_IN_REASONING in exchange.deviations:
        return exchange.report_failure("a well-formed call was returned as reasoning", fixes.REASONING_PARSER)
    return exchange.report_failure("a well-formed call was returned as text", fixes.PARSER)


def _has_call_markup(exchange: ProbeExchange) -> bool:
    return exchange.reply is not None and detect_leaked_call(exchange.reply, exchange.request.tools) is not None


async def check_tool_choice_auto(mode: ProbeMode) -> Finding:
    exchange = await mode.fetch_exchange(requests.AUTO)
    if finding := _report_leak(exchange) or exchange.report_incomplete_reply(fixes.PARSER):
        return finding
    if exchange.calls:
        return report_pass("asked for a call, it returned one")
    return exchange.report_inconclusive(f"asked for a call, the model returned {exchange.describe_reply()}")


async def check_tool_choice_none(mode: ProbeMode) -> Finding:
    exchange = await mode.fetch_exchange(requests.NONE)
    if Deviation.CALL_UNDER_NONE in exchange.deviations:
        return exchange.report_failure(f'under "none" it returned {exchange.describe_reply()}', fixes.NONE)
    if _has_call_markup(exchange):  # servers run no tool parser under "none"
        return exchange.report_inconclusive('under "none" the model wrote a call as text')
    # A model that cannot call often writes until the token cap. Truncated text with no call still obeys the setting.
    if not exchange.text.strip() and (finding := exchange.report_incomplete_reply(fixes.PARSER)):
        return finding
    if not (await mode.fetch_exchange(requests.AUTO)).calls:
        return exchange.report_inconclusive('it returned no call, but neither did it under "auto"')
    return report_pass('the prompt that produces a call under "auto" produced none')


def _report_ignored_choice(exchange: ProbeExchange, expected_tool: str) -> Finding | None:
    if finding := _report_leak(exchange) or exchange.report_incomplete_reply(fixes.FORCED):
        return finding
    if Deviation.FORCED_CHOICE_IGNORED not in exchange.deviations:
        return None
    if exchange.reply and (exchange.reply.received.get("refusal") or exchange.reply.message.get("refusal")):
        return exchange.report_inconclusive("the model refused to answer")
    # A server that forces a call may leave its arguments unconstrained.
    if not exchange.calls and (_has_call_markup(exchange) or Deviation.OUTPUT_DROPPED in exchange.deviations):
        return exchange.report_inconclusive("the model wrote a call that the server could not parse")
    if Deviation.MISSING_CALL_NAME in exchange.deviations:
        return exchange.report_inconclusive("the call has no name to compare (see call_shape)")
    return exchange.report_failure(
        f"told to call {expected_tool}, it returned {exchange.describe_reply()}", fixes.FORCED
    )


async def check_tool_choice_named(mode: ProbeMode) -> Finding:
    finding = _report_ignored_choice(await mode.fetch_exchange(requests.NAMED), "get_time")
    return finding or report_pass("it called the named tool, though the prompt asks for another")


async def check_tool_choice_required(mode: ProbeMode) -> Finding:
    finding = _report_ignored_choice(await mode.fetch_exchange(requests.REQUIRED), "any tool")
    return finding or report_pass("it called a tool, though the prompt asks for none")


async def check_single_call(mode: ProbeMode) -> Finding:
    if (working := await mode.fetch_first_with_calls(requests.AUTO, requests.REQUIRED)) is None:
        return NO_CALL
    control_request = requests.TWO_CITIES.with_fields(**working.request.fields)
    exchange = await mode.fetch_exchange(control_request.with_fields(parallel_tool_calls=False))
    if Deviation.PARALLEL_SETTING_IGNORED in exchange.deviations:
        reason = f"with parallel_tool_calls false it returned {len(exchange.calls)} calls"
        return exchange.report_failure(reason, fixes.SINGLE_CALL)
    control = await mode.fetch_exchange(control_request)
    if exchange.is_rejected and control.error:
        return control.report_inconclusive(f"the request fails without the setting too ({control.error})")
    if finding := exchange.report_incomplete_reply(fixes.SINGLE_CALL):
        return finding
    if not exchange.calls:
        return exchange.report_inconclusive(f"asked for two calls, the model returned {exchange.describe_reply()}")
    if len(control.calls) < 2:
        return control.report_inconclusive("it returned one call, but no more without the setting")
    return report_pass("the prompt that produces several calls produced one with parallel_tool_calls false")


async def check_tool_result(mode: ProbeMode) -> Finding:
    first = await mode.fetch_first_with_calls(requests.AUTO, requests.NAMED, requests.REQUIRED)
    if first is None or first.reply is None:
        return NO_CALL
    accepted = [request for request in (requests.AUTO, requests.NONE) if (await mode.fetch_exchange(request)).reply]
    if not accepted:
        return Finding(ProbeStatus.INCONCLUSIVE, "no `tool_choice` that allows an answer was accepted")
    exchange = await mode.fetch_exchange(first.request.with_tool_results(first.reply).with_fields(**accepted[0].fields))
    if str(requests.RESULT_VALUE) in exchange.text.replace(",", ""):
        return report_pass("the answer contains the value that the tool returned")
    if Deviation.ANSWER_IN_REASONING in exchange.deviations and (finding := report_misplaced_answers(mode)):
        return finding
    if exchange.is_rejected and {Deviation.MISSING_CALL_ID, Deviation.REPEATED_CALL_ID} & {*first.deviations}:
        return exchange.report_inconclusive("the result was refused, but its call had no usable id (see call_shape)")
    padded = first.request.with_tool_results(first.reply, padded=True)
    if await mode.is_padding_dropped(exchange, padded, exchange.request.with_padded_prompt()):
        reason = "the result never reaches the model: a longer one adds no prompt token"
        return exchange.report_failure(reason, fixes.RESULT_DROPPED)
    reason = f"the result was accepted, but the model returned {exchange.describe_reply()}"
    return exchange.report_incomplete_reply(fixes.RESULT_REFUSED) or exchange.report_inconclusive(reason)
