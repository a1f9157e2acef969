import pytest

from toolqual.endpoint.reply import Reply
from toolqual.host.leak_detection import LeakKind, detect_leaked_call

ARGUMENTS = '{"city": "Oslo"}'
CALL = f'{{"name": "weather", "arguments": {ARGUMENTS}}}'
LLAMA_CALL = CALL.replace("arguments", "parameters")
HERMES_CALL = f"<tool_call>\n{CALL}\n</tool_call>"
DSML_CALL = '<｜DSML｜invoke name="weather"><｜DSML｜parameter name="city">Oslo</｜DSML｜parameter></｜DSML｜invoke>'
GEMMA_CALL = 'call:weather{city:<|"|>Os}lo<|"|>}'
QWEN_CALL = "<tool_call>\n<function=weather>\n<parameter=city>\nOslo\n</parameter>\n</function>\n</tool_call>"

WELL_FORMED = {
    "Hermes": f"I will check.\n{HERMES_CALL}\n{HERMES_CALL}\nDone.",
    "Hermes, unclosed": f"<tool_call>{CALL}",
    "LongCat": f"<longcat_tool_call>{CALL}</longcat_tool_call>",
    "GigaChat": f"function call<|role_sep|>\n{CALL}",
    "LM Studio": f"[TOOL_REQUEST]{CALL}[END_TOOL_REQUEST]",
    "Granite 3": f"<|tool_call|>[{CALL}]",
    "Jamba": f"<tool_calls>[{CALL}, {CALL}]</tool_calls>",
    "Nemotron": f"<TOOLCALL>[{CALL}]</TOOLCALL>",
    "Phi": f"functools[{CALL}]",
    "older Mistral": f"[TOOL_CALLS] [{CALL}]",
    "Mistral": f"[TOOL_CALLS]weather[ARGS]{ARGUMENTS}[TOOL_CALLS]weather{ARGUMENTS}",
    "Llama 3": f"<|python_tag|>{LLAMA_CALL}; {LLAMA_CALL}<|eom_id|>",
    "Llama 3 function tag": f"<function=weather>{ARGUMENTS}</function>",
    "Llama 4": '<|python_start|>[weather(city="Oslo")]<|python_end|>',
    "Pythonic": '[weather(city="Oslo"), weather(city="Lima")]',
    "LFM": '<|tool_call_start|>[weather(city="Oslo")]<|tool_call_end|>',
    "OLMo": '<function_calls>weather(city="Oslo")\nweather(city="Lima")</function_calls>',
    "InternLM": f"<|action_start|><|plugin|>\n{LLAMA_CALL}<|action_end|>",
    "Command": f'<|START_ACTION|>[{{"tool_name": "weather", "parameters": {ARGUMENTS}}}]<|END_ACTION|>',
    "Inkling": f"weather<|content_invoke_tool_json|>{CALL.replace('arguments', 'args')}<|end_message|>",
    "Apertus": f'<|tools_prefix|>[{{"weather": {ARGUMENTS}}}]<|tools_suffix|>',
    "Harmony": f"<|channel|>commentary to=functions.weather <|constrain|>json<|message|>{ARGUMENTS}<|call|>",
    "Kimi K2": f"<|tool_call_begin|>functions.weather:0<|tool_call_argument_begin|>{ARGUMENTS}<|tool_call_end|>",
    "Kimi K3": '<|open|>tools<|sep|><|open|>call tool="weather" index="1"<|sep|>'
    '<|open|>argument key="city" type="string"<|sep|>Oslo<|close|>argument<|sep|><|close|>call<|sep|>',
    "DeepSeek V3": f"<｜tool▁call▁begin｜>function<｜tool▁sep｜>weather\n```json\n{ARGUMENTS}\n```",
    "DeepSeek V3.1": f"<｜tool▁call▁begin｜>weather<｜tool▁sep｜>{ARGUMENTS}<｜tool▁call▁end｜>",
    "DeepSeek V4": f"<｜DSML｜tool_calls>{DSML_CALL}</｜DSML｜tool_calls>",
    "DeepSeek V4.1": f"<｜DSML｜calls>{DSML_CALL}".replace("DSML｜", "DSML｜ "),
    "MiniMax M2": '<minimax:tool_call><invoke name="weather"></invoke></minimax:tool_call>',
    "MiniMax M3": '<tool_call><invoke name="weather"><city>Oslo</city></invoke>'.replace("<", "]<]minimax[>[<"),
    "Muse": '<atem:function_calls><atem:invoke name="weather"></atem:invoke></atem:function_calls>',
    "Qwen3 Coder": QWEN_CALL,
    "Seed": QWEN_CALL.replace("tool_call", "seed:tool_call"),
    "MiniCPM": '<function name="weather"><param name="city">Oslo</param></function>',
    "GLM": "<tool_call>weather\n<arg_key>city</arg_key>\n<arg_value>Oslo</arg_value>\n</tool_call>",
    "Hunyuan": "<tool_calls:a><tool_call:a>weather<tool_sep:a></tool_call:a></tool_calls:a>",
    "Gemma 3": "```tool_code\nprint(default_api.weather(city='Oslo'))\n```",
    "Gemma 4": f"<|tool_call>{GEMMA_CALL}<tool_call|>",
    "FunctionGemma": "<start_function_call>call:weather{city:<escape>Oslo<escape>}<end_function_call>",
}
MALFORMED = {
    "surplus brace": f"<tool_call>{CALL}}}</tool_call>",
    "missing brace": f"<tool_call>{CALL[:-1]}</tool_call>",
    "list of calls": f"<tool_call>[{CALL}]</tool_call>",
    "two calls in one tag": f"<tool_call>{CALL}{CALL}</tool_call>",
    "second call malformed": HERMES_CALL + HERMES_CALL.replace('"Oslo"', "Lima"),
    "parameters for arguments": f"<tool_call>{LLAMA_CALL}</tool_call>",
    "no arguments key": '<tool_call>{"name": "weather"}</tool_call>',
    "not JSON": "<tool_call>\nweather in Oslo please\n</tool_call>",
    "only a closing tag": f"{CALL}</tool_call>",
    "tag with attributes": '<tool_call id="1">{"name": "weather"',
    "no tags": CALL,
    "no tags, surplus brace": CALL + "}",
    "no tags, invalid JSON": CALL.replace('"Oslo"', "Oslo"),
    "two code blocks": f"```json\n{LLAMA_CALL}\n```\n" * 2,
    "ReAct": '{"action": "weather", "action_input": {}}',
    "wrapped": f'{{"tool_call": {CALL}}}',
    "Mistral, surplus brace": f"[TOOL_CALLS]weather[ARGS]{ARGUMENTS}}}",
    "Mistral, no opener": f"weather[ARGS]{ARGUMENTS}",
    "DSML, no wrapper": DSML_CALL,
    "DSML, doubled bars": "<｜｜DSML｜｜tool_calls>weather(city=...)",
    "Gemma, no opener": GEMMA_CALL,
    "Gemma, surplus brace": f"<|tool_call>{GEMMA_CALL}}}<tool_call|>",
    "Qwen3 Coder, unclosed parameter": QWEN_CALL.replace("</parameter>", ""),
    "GLM, no opener": "weather<arg_key>city</arg_key><arg_value>Oslo</arg_value>",
}
NOT_CALLS = [
    "Hermes wraps each call in `<tool_call>` and `</tool_call>`; Mistral uses `[TOOL_CALLS]`.",
    '{"name": "Ada", "arguments": 2}',
    '{"name": "weather", "description": "Get the weather.", "parameters": {}}',
    f"{CALL} is what I would send.",
    "```python\nweather()\n```",
    "[1, 2]",
    "On call: weather {tomorrow}, recall:a{1}",
]


def detect_leak(text, tools=("weather",)):
    return detect_leaked_call(Reply(text=text), tools)


@pytest.mark.parametrize("name", WELL_FORMED)
def test_call_in_known_format_is_well_formed_only_for_offered_tool(name):
    assert detect_leak(WELL_FORMED[name]) is LeakKind.WELL_FORMED
    assert detect_leak(WELL_FORMED[name], ["clock"]) is not LeakKind.WELL_FORMED


@pytest.mark.parametrize("name", MALFORMED)
def test_call_that_parser_would_reject_is_malformed(name):
    assert detect_leak(MALFORMED[name]) is LeakKind.MALFORMED


@pytest.mark.parametrize("text", NOT_CALLS)
def test_text_that_resembles_call_is_no_leak(text):
    assert detect_leak(text) is None
