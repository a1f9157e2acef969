"""Answer a question through the tools that manifests/troubleshooting.yaml qualifies.

    python examples/troubleshoot.py http://127.0.0.1:8000/v1 MODEL "Which Python does the sandbox run?"

It reads its sandbox from SANDBOX_OWNER, SANDBOX_PROJECT and SANDBOX_RUN_UUID, and prompts before it stops an operation.
"""

import asyncio
import os
import sys
from pathlib import Path

from toolqual.endpoint.chat import ChatEndpoint
from toolqual.errors import InputError
from toolqual.host import converse
from toolqual.jsontext import JsonObject
from toolqual.messages import Message
from toolqual.tools.troubleshooting import Scope, host_for, read, write

FIXTURES_DIRECTORY = Path(__file__).parents[1] / "manifests" / "fixtures"
PROMPT = "You help to troubleshoot machine-learning runs. If a call is refused or fails, say so and do not guess."


def confirm_cancellation(arguments: JsonObject) -> bool:
    print(f"Stop operation {arguments['operation_id']}? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() == "y"


async def answer_question(base_url: str, model: str, question: str) -> str:
    sandbox = read.Sandbox.from_environment()
    scope = Scope(owner=sandbox.owner, project=sandbox.project, whole_project=True)
    host = host_for(
        read.inspect_python_runtime(sandbox),
        read.fixture_statistic(read.read_fixtures(FIXTURES_DIRECTORY)),
        read.operation_status(scope),
        write.cancel_operation(scope, write.Policy(cancel_operation=confirm_cancellation)),
    )
    messages: list[Message] = [{"role": "system", "content": PROMPT}, {"role": "user", "content": question}]
    async with ChatEndpoint(base_url, model, api_key=os.environ.get("OPENAI_API_KEY")) as endpoint:
        conversation = await converse(endpoint, host, messages)
    for receipt in (receipt for turn in conversation.turns for receipt in turn.receipts):
        print(f"{receipt.tool}: {receipt.content} {receipt.note or ''}", file=sys.stderr)
    if conversation.answer is None:
        sys.exit(f"No answer: {conversation.failure.message if conversation.failure else conversation.ending}")
    return conversation.answer


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    try:
        print(asyncio.run(answer_question(*sys.argv[1:])))
    except InputError as error:
        sys.exit(str(error))
