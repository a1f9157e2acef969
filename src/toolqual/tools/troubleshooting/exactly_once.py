"""Start exactly one run for an idempotency key, even if requests are lost, delayed, repeated or concurrent.

Polyaxon has no idempotent create, so creating and starting are separate steps:

1. A candidate run is created pending approval. Any number may exist, and none starts.
2. A claim names one candidate. It is an entry in the project's artifact registry, named after the key, and the
   server's database enforces unique names.
3. The claimed run is approved, which is idempotent. The others are stopped.

Approving the oldest candidate would need no claim, but it is unsafe: a run is timestamped before it is committed, so
an older one can appear after a newer one has been chosen.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from toolqual import jsontext
from toolqual.host import ErrorKind, ToolError
from toolqual.polyaxon_client.errors import fetch_optional, get_http_status
from toolqual.system.polling import retry_call
from toolqual.tools.troubleshooting.access import AUTH_FAILURE_STATUSES, Scope, translate_errors

_KEY_FIELD = "toolqual_submission"
_RETRY_DELAYS_S = (0.2, 1.0)
_TRANSIENT_ERRORS = (ErrorKind.TIMEOUT, ErrorKind.UNAVAILABLE)


class IdempotentSubmission:
    """`already_existed` is whether a claim or candidate was found before this submission sent a create request."""

    def __init__(self, client: Any, scope: Scope, key: str, build_content: Callable[[], str]) -> None:
        self._runs, self._registry = client.runs_v1, client.projects_v1
        self._scope, self._project = scope, (scope.owner, scope.project)
        self._key, self._build_content = key, build_content
        self.already_existed = self._may_have_created = False

    def start(self, retry_timeout_s: float) -> Any:
        """Return the run, retrying transient errors for up to `retry_timeout_s`. Raises ToolError."""
        deadline = time.monotonic() + retry_timeout_s

        def should_retry(error: Exception) -> bool:
            return isinstance(error, ToolError) and error.kind in _TRANSIENT_ERRORS and time.monotonic() <= deadline

        try:
            return retry_call(self._attempt_start, _RETRY_DELAYS_S, should_retry)
        except ToolError as error:
            if error.kind in _TRANSIENT_ERRORS and (self._may_have_created or self.already_existed):
                # `unavailable` would tell the model that the call had no effect.
                raise ToolError(ErrorKind.TIMEOUT, note=f"{error.note}; the run may exist") from error
            raise

    def _attempt_start(self) -> Any:
        uuid = self._get_claimed_uuid() or self._claim_run(self._get_or_create_candidate())
        with translate_errors("starting the run"):
            self._runs.approve_run(*self._project, uuid)
            run = self._runs.get_run(*self._project, uuid)
        # An unclaimed candidate never starts, so failing to stop it does not fail the submission.
        with suppress(ToolError), translate_errors("stopping unclaimed candidates"):
            for candidate in self._list_candidates():
                if candidate.uuid != uuid and candidate.status == "created" and candidate.pending == "approval":
                    self._runs.stop_run(*self._project, candidate.uuid)
        return run

    def _get_claimed_uuid(self) -> str | None:
        with translate_errors("reading the claim"):
            claim = fetch_optional(lambda: self._registry.get_version(*self._project, "artifact", self._key))
            if claim is None:
                return None
            self.already_existed |= not self._may_have_created
            return str(jsontext.loads(claim.content)["run"])

    def _list_candidates(self) -> list[Any]:
        query = f"meta_info.{_KEY_FIELD}:{self._key}"
        runs = self._runs.list_runs(*self._project, query=query, sort="created_at", limit=100).results
        return [run for run in runs or () if (run.meta_info or {}).get(_KEY_FIELD) == self._key]

    def _get_or_create_candidate(self) -> str:
        with translate_errors("listing the candidate runs"):
            candidates = self._list_candidates()
        if candidates:
            self.already_existed |= not self._may_have_created
            return str(candidates[0].uuid)
        meta_info, content = self._scope.meta_info | {_KEY_FIELD: self._key}, self._build_content()
        body = {"name": "submitted-evaluation", "content": content, "pending": "approval", "meta_info": meta_info}
        had_created, self._may_have_created = self._may_have_created, True
        with translate_errors("creating the run"):
            try:
                return str(self._runs.create_run(*self._project, body).uuid)
            except Exception as error:
                if get_http_status(error) in AUTH_FAILURE_STATUSES:  # this request certainly created no run
                    self._may_have_created = had_created
                raise

    def _claim_run(self, uuid: str) -> str:
        # The entry does not link to the run, since a linked entry is deleted with it.
        entry = {
            "name": self._key,
            "description": "Keeps a repeated submission from starting a second run.",
            "content": jsontext.dumps({"run": uuid}).decode(),
        }
        with translate_errors("claiming the run"):
            try:
                self._registry.create_version(*self._project, "artifact", entry)
            except Exception as error:
                if get_http_status(error) == 400 and (claimed_uuid := self._get_claimed_uuid()):
                    return claimed_uuid
                raise
        return uuid
