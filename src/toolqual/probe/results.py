"""The probe's results: exchanges, the finding of a check in one mode, and the record in probe.json."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self

from toolqual.endpoint.errors import EndpointError, EndpointErrorKind, requires_responses_api
from toolqual.endpoint.reply import Call, Deviation, Reply
from toolqual.errors import ExitCode
from toolqual.jsontext import JsonObject
from toolqual.probe import fixes
from toolqual.probe.requests import ProbeRequest
from toolqual.text import quote_value

PROBE_FILE = "probe.json"
MODE_NAMES = {False: "plain", True: "streamed"}  # by the value of `stream`


class ProbeStatus(StrEnum):
    """In order from worst to best."""

    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    PASS = "pass"


@dataclass(slots=True, kw_only=True)
class ProbeExchange:
    """A request with its `reply` or its `error`."""

    request: ProbeRequest
    stream: bool
    body: JsonObject
    reply: Reply | None = None
    error: EndpointError | None = None
    is_rejected: bool = False  # `error` is specific to this request, not an outage
    is_truncated: bool = False  # the reply reached the token cap

    @property
    def is_bad_request(self) -> bool:
        return self.error is not None and self.error.is_bad_request

    @property
    def calls(self) -> list[Call]:
        return self.reply.calls if self.reply else []

    @property
    def has_complete_calls(self) -> bool:
        return bool(self.calls) and not self.is_truncated

    @property
    def text(self) -> str:
        return self.reply.text if self.reply else ""

    @property
    def deviations(self) -> list[Deviation]:
        return self.reply.deviations if self.reply else []

    @property
    def input_tokens(self) -> int | None:
        return self.reply.usage.input_tokens if self.reply and self.reply.usage else None

    def describe_reply(self) -> str:
        if self.calls:
            return "a call to " + ", ".join(quote_value(call.name, 80) for call in self.calls[:3])
        return f"the text {quote_value(self.text, 80)}" if self.text.strip() else "nothing"

    def to_json(self) -> JsonObject:
        if (reply := self.reply) is None:
            return {"request": self.body, "error": str(self.error)}
        response = {"message": reply.received, "finish_reason": reply.finish_reason, "usage": reply.usage}
        return {"request": self.body, "response": response}

    def report_failure(self, reason: str, fix: str) -> Finding:
        return Finding(ProbeStatus.FAIL, reason, self, fix)

    def report_inconclusive(self, reason: str) -> Finding:
        return Finding(ProbeStatus.INCONCLUSIVE, reason, self)

    def report_incomplete_reply(self, rejection_fix: str) -> Finding | None:
        """Return None if there is a complete reply."""
        if self.is_rejected:
            fix = fixes.RESPONSES_API if requires_responses_api(str(self.error)) else rejection_fix
            return self.report_failure(f"the request was refused ({self.error})", fix)
        if self.error and self.error.kind is EndpointErrorKind.REJECTED_CALL:
            return self.report_inconclusive(f"the server rejected the model's output ({self.error})")
        if self.is_truncated or (self.error and self.error.kind is EndpointErrorKind.TOKEN_CAP):
            return self.report_inconclusive("the token cap truncated the reply (raise --max-tokens)")
        if self.error:
            return self.report_inconclusive(f"there was no reply ({self.error})")
        return None


@dataclass(frozen=True, slots=True)
class Finding:
    """A check's result in one mode. `reason` is a clause with no full stop."""

    status: ProbeStatus
    reason: str
    exchange: ProbeExchange | None = None
    fix: str | None = None


NO_CALL = Finding(ProbeStatus.INCONCLUSIVE, "no `tool_choice` produced a call to test it with")


def report_pass(reason: str) -> Finding:
    return Finding(ProbeStatus.PASS, reason)


@dataclass(frozen=True, slots=True, kw_only=True)
class ProbeCheckResult:
    """The worse of a check's two findings, and the status in each mode."""

    status: ProbeStatus
    reason: str
    modes: dict[str, ProbeStatus]
    fix: str | None
    exchange: JsonObject | None

    @classmethod
    def from_findings(cls, findings: Mapping[bool, Finding]) -> Self:
        modes = {MODE_NAMES[stream]: finding.status for stream, finding in findings.items()}
        stream, worst = min(findings.items(), key=lambda item: list(ProbeStatus).index(item[1].status))
        reason = worst.reason if len(set(modes.values())) == 1 else f"when {MODE_NAMES[stream]}, {worst.reason}"
        exchange = worst.exchange.to_json() if worst.exchange else None
        sentence = f"{reason[0].upper()}{reason[1:]}."
        return cls(status=worst.status, reason=sentence, modes=modes, fix=worst.fix, exchange=exchange)


@dataclass(frozen=True, slots=True, kw_only=True)
class ProbeRecord:
    format: int = field(default=1, init=False)
    status: ProbeStatus
    reason: str
    inputs: JsonObject
    requests: int
    checks: dict[str, ProbeCheckResult]

    @property
    def exit_code(self) -> ExitCode:
        exit_codes = {ProbeStatus.PASS: ExitCode.SUCCESS, ProbeStatus.FAIL: ExitCode.FAILURE}
        return exit_codes.get(self.status, ExitCode.INCONCLUSIVE)
