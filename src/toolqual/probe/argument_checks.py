"""Checks that schemas reach the model, and arguments reach the client, unchanged."""

import json
import re

from toolqual.endpoint.reply import Deviation
from toolqual.host import Host
from toolqual.probe import fixes, requests
from toolqual.probe.requests import NON_ASCII
from toolqual.probe.results import NO_CALL, Finding, ProbeExchange, report_pass
from toolqual.probe.session import ProbeMode
from toolqual.text import quote_value

_MULTIBYTE = [character for character in NON_ASCII if not character.isascii()]
# UTF-8 decoded with a single-byte codec, and JSON escaped twice.
_CORRUPTIONS = {each.encode().decode(codec, "replace") for each in _MULTIBYTE for codec in ("latin-1", "cp1252")}
_CORRUPTIONS |= {json.dumps(character).strip('"') for character in _MULTIBYTE}
_STRIPPED = re.compile("".join("[?\ufffd]*" if c in _MULTIBYTE else " ?" if c == " " else c for c in NON_ASCII))


def _report_missing_call(exchange: ProbeExchange, fix: str) -> Finding | None:
    finding = exchange.report_incomplete_reply(fix)
    if finding or (exchange.calls and exchange.calls[0].name in exchange.request.tools):
        return finding
    return exchange.report_inconclusive(f"instead of the call to test, it returned {exchange.describe_reply()}")


def _find_schema_violation(exchange: ProbeExchange) -> str | None:
    return Host(exchange.request.tools).review(exchange.calls[0]).detail


async def check_no_arguments(mode: ProbeMode) -> Finding:
    if (exchange := await mode.force_call(requests.NO_ARGUMENTS)) is None:
        return NO_CALL
    if finding := _report_missing_call(exchange, fixes.NO_ARGUMENTS):
        return finding
    if Deviation.EMPTY_ARGUMENTS in exchange.deviations:
        return exchange.report_failure('the arguments were empty or null, not "{}"', fixes.NO_ARGUMENTS)
    if exchange.calls[0].arguments != {}:
        return exchange.report_inconclusive("the model passed arguments to a tool that has no parameters")
    return report_pass('a tool without parameters was called with "{}"')


async def check_nested_schema(mode: ProbeMode) -> Finding:
    """An endpoint guarantees valid arguments only under `strict`."""
    exchange = await mode.force_call(requests.build_nested_request(strict=True))
    if not (is_strict := exchange is not None and not exchange.is_rejected):
        exchange = await mode.force_call(requests.build_nested_request(strict=False))
    if exchange is None:
        return NO_CALL
    if finding := _report_missing_call(exchange, fixes.NESTED):
        return finding
    if (violation := _find_schema_violation(exchange)) is None:
        return report_pass("the arguments satisfy a schema with objects in an array in an object")
    flat = await mode.fetch_first_with_calls(requests.AUTO, requests.NAMED, requests.REQUIRED)
    if flat and (flat.calls[0].arguments is None or Deviation.EMPTY_ARGUMENTS in flat.deviations):
        return exchange.report_inconclusive("the arguments of a flat schema are lost too (see call_shape)")
    if is_strict:
        return exchange.report_failure(
            f"it accepted a strict schema, yet the arguments violate it ({violation})", fixes.NESTED
        )
    return exchange.report_inconclusive(f"it refuses `strict`, and the model violated the schema ({violation})")


async def check_schema_reference(mode: ProbeMode) -> Finding:
    if (exchange := await mode.force_call(requests.build_reference_request())) is None:
        return NO_CALL
    finding = _report_missing_call(exchange, fixes.REFERENCE)
    if finding is None and _find_schema_violation(exchange) is None:
        return report_pass("the arguments contain a value that only the `$ref` leads to")
    # Some servers count only the tokens of the messages, so the control pads a description instead of the prompt.
    padded = requests.build_reference_request(padded=True)
    if await mode.is_padding_dropped(exchange, padded, exchange.request.with_padded_description()):
        return exchange.report_failure(
            "`$ref` never reaches the model: a longer one adds no prompt token", fixes.REFERENCE
        )
    return finding or exchange.report_inconclusive("the model chose a value that the `$ref` does not allow")


def _get_text_argument(exchange: ProbeExchange | None) -> str:
    arguments = exchange.calls[0].arguments if exchange and exchange.calls else None
    return str((arguments or {}).get("text", ""))


async def check_unicode(mode: ProbeMode) -> Finding:
    if (exchange := await mode.force_call(requests.UNICODE)) is None:
        return NO_CALL
    if finding := _report_missing_call(exchange, fixes.UNICODE):
        return finding
    if NON_ASCII in (text := _get_text_argument(exchange)):
        return report_pass("characters of two, three and four bytes were returned intact")
    is_corrupted = any(corruption in text for corruption in _CORRUPTIONS) or _STRIPPED.fullmatch(text) is not None
    if not is_corrupted and "\ufffd" in text:
        # A small model can generate invalid UTF-8 itself, but would then do so in both modes.
        is_corrupted = NON_ASCII in _get_text_argument(await mode.other_mode.force_call(requests.UNICODE))
    if is_corrupted:
        return exchange.report_failure(f"{quote_value(NON_ASCII)} was returned as {quote_value(text)}", fixes.UNICODE)
    return exchange.report_inconclusive(f"the model chose to write {quote_value(text)}")
