"""The gateway with Mistral's tokenizer, an old and a current `openai` client, and the real model."""

import json
import subprocess
import sys

import openai
import pytest

from tests.support.gateway import ANSWER, CLOCK_TOOL, HISTORIES, QUESTION, WEATHER_TOOL, create_mock_engine, run_gateway

CONVERSATION_SCRIPT = """
import json, sys, openai
base_url, model, question, tool = sys.argv[1:]
client = openai.OpenAI(base_url=base_url, api_key="none")
messages = [{"role": "system", "content": "You are a helpful assistant."}, json.loads(question)]
request = {"model": model, "messages": messages, "tools": [json.loads(tool)], "temperature": 0, "max_tokens": 60}
first = client.chat.completions.create(**request).choices[0]
(call,) = first.message.tool_calls
messages += [first.message, {"role": "tool", "tool_call_id": call.id, "content": '{"degrees": 21}'}]
chunks = client.chat.completions.create(**request, stream=True)
answer = "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
print(json.dumps([openai.__version__, first.finish_reason, json.loads(call.function.arguments)["city"], answer]))
"""
TOKENIZER_SCRIPT = """
import json, sys
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
tokenizer = MistralTokenizer.v1()
for messages in json.load(sys.stdin):
    try:
        print(len(tokenizer.encode_chat_completion(ChatCompletionRequest.from_openai(messages)).tokens))
    except Exception as error:
        print(type(error).__name__)
"""


def run_command(*command, stdin=None):
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def create_environment(directory, *requirements):
    run_command(sys.executable, "-m", "venv", "--without-pip", directory)
    run_command(sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", directory, *requirements)
    return directory / "bin/python"


def run_conversation(python, upstream, model="m"):
    with run_gateway(upstream) as base_url:
        return json.loads(
            run_command(
                python, "-c", CONVERSATION_SCRIPT, base_url, model, json.dumps(QUESTION), json.dumps(WEATHER_TOOL)
            )
        )


@pytest.mark.integration
def test_current_client_completes_tool_conversation(endpoint):
    endpoint.handler = create_mock_engine()
    assert run_conversation(sys.executable, endpoint.url) == [openai.__version__, "tool_calls", "Oslo", ANSWER]


@pytest.mark.slow
def test_client_1_3_completes_tool_conversation(endpoint, tmp_path):
    # This release passes an argument that httpx 0.28 removed.
    python = create_environment(tmp_path, "openai==1.3.2", "httpx<0.28")
    endpoint.handler = create_mock_engine()
    assert run_conversation(python, endpoint.url) == ["1.3.2", "tool_calls", "Oslo", ANSWER]


@pytest.mark.slow
def test_mistral_v1_tokenizer_encodes_every_upstream_request(endpoint, tmp_path):
    # In a separate environment, because it caps the numpy version.
    python = create_environment(tmp_path, "mistral-common[sentencepiece]==1.13.*")
    with run_gateway(endpoint.url) as base_url, openai.OpenAI(base_url=base_url, api_key="none") as client:
        for messages in HISTORIES.values():
            for choice in ("auto", "none", "required"):
                endpoint.handler = create_mock_engine(arguments=["", {"city": 5}, {"city": "Oslo"}])
                client.chat.completions.create(
                    model="m", messages=messages, tools=[WEATHER_TOOL, CLOCK_TOOL], tool_choice=choice
                )
    chats = [HISTORIES["parallel calls"], *(body["messages"] for body in endpoint.requests)]
    original_result, *rewritten_results = run_command(python, "-c", TOKENIZER_SCRIPT, stdin=json.dumps(chats)).split()
    assert original_result == "TokenizerException"
    assert [tokens.isdigit() for tokens in rewritten_results] == [True] * len(endpoint.requests)


@pytest.mark.slow
@pytest.mark.model
def test_real_model_calls_tool_and_answers_from_result(real_model):
    _, finish, city, answer = run_conversation(sys.executable, real_model.base_url, real_model.model)
    assert (finish, city) == ("tool_calls", "Oslo")
    assert "21" in answer
