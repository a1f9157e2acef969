"""Generate replies to a BFCL case from BFCL's files: correct ones, and mutations that imitate common model errors."""

import copy
import itertools
import json
import re

from tests.support.endpoint import ScriptedReply, build_call

OMIT = object()
PLACEHOLDERS = {
    "string": "x",
    "any": "x",
    "integer": 1,
    "float": 1.5,
    "boolean": True,
    "array": [],
    "tuple": [],
    "dict": {},
}
REFUSAL = "I'm sorry, but none of these functions can do that. Could you tell me more?"


def apply_to_type(value_type, mutate):
    return lambda value: mutate(value) if type(value) is value_type else value


def swap_quotes(text):
    return text.translate(str.maketrans("'\"", "\"'"))


# Each is applied to every value of a correct answer, at every depth, one at a time.
MUTATIONS = {
    "upper case": apply_to_type(str, str.upper),
    "lower case": apply_to_type(str, str.lower),
    "title case": apply_to_type(str, str.title),
    "underscores for spaces": apply_to_type(str, lambda s: s.replace(" ", "_")),
    "spaces for punctuation": apply_to_type(str, lambda s: re.sub(r"[_,-]", " ", s)),
    "no spaces": apply_to_type(str, lambda s: s.replace(" ", "")),
    "spaced operators": apply_to_type(
        str, lambda s: re.sub(r"\s*([-+=/])\s*", r" \1 ", s) if re.search(r"[*^]", s) else s
    ),
    "other power sign": apply_to_type(str, lambda s: s.replace("^", "**") if "^" in s else s.replace("**", "^")),
    "slashes in a date": apply_to_type(str, lambda s: re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\1/\2/\3", s)),
    "dots in a date": apply_to_type(str, lambda s: re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\1.\2.\3", s)),
    "dashes in a date": apply_to_type(str, lambda s: re.sub(r"(\d+)[./](\d+)[./](\d+)$", r"\1-\2-\3", s)),
    "full stop": apply_to_type(str, lambda s: s + "."),
    "no punctuation": apply_to_type(str, lambda s: re.sub(r"[.,-]", "", s)),
    "other quotes": apply_to_type(str, swap_quotes),
    "curly quotes": apply_to_type(str, lambda s: s.replace("'", "’")),
    "in quotes": apply_to_type(str, lambda s: f"'{s}'"),
    "line end": apply_to_type(str, lambda s: s + "\n"),
    "more words": apply_to_type(str, lambda s: s + ", USA"),
    "fewer words": apply_to_type(str, lambda s: s.rpartition(" ")[0] or s),
    "text as number": apply_to_type(str, lambda s: json.loads(s) if re.fullmatch(r"[1-9]\d*(\.\d+)?", s) else s),
    "text as boolean": apply_to_type(str, lambda s: {"true": True, "false": False}.get(s.lower(), s)),
    "text in a list": apply_to_type(str, lambda s: [s]),
    "float for integer": apply_to_type(int, float),
    "integer for float": apply_to_type(float, lambda n: int(n) if n.is_integer() else n),
    "other number": lambda v: v + 1 if type(v) in (int, float) else v,
    "percent for share": apply_to_type(float, lambda n: n * 100),
    "as text": lambda v: v if isinstance(v, str) else json.dumps(v),
    "Python's boolean as text": apply_to_type(bool, str),
    "other boolean": apply_to_type(bool, lambda b: not b),
    "number for boolean": apply_to_type(bool, int),
    "boolean for number": lambda v: bool(v) if type(v) in (int, float) and v in (0, 1) else v,
    "null": lambda v: None,
    "empty text": lambda v: "",
    "left out": lambda v: OMIT,
    "reversed list": apply_to_type(list, lambda items: items[::-1]),
    "repeated item": apply_to_type(list, lambda items: items + items[-1:]),
    "empty list": apply_to_type(list, lambda items: []),
    "item for list": apply_to_type(list, lambda items: items[0] if items else items),
    "integers in a list": apply_to_type(
        list, lambda items: [int(n) if type(n) is float and n.is_integer() else n for n in items]
    ),
    "extra key": apply_to_type(dict, lambda keys: keys | {"note": "x"}),
    "extra null key": apply_to_type(dict, lambda keys: keys | {"note": None}),
    "empty dictionary": apply_to_type(dict, lambda keys: {}),
}


def choose_alternatives(value, choose):
    """Replace each list of alternatives in `value` with the one that `choose` selects."""
    if isinstance(value, list):
        return [choose_alternatives(item, choose) for item in value]
    if not isinstance(value, dict) or not all(isinstance(allowed, list) for allowed in value.values()):
        return value
    choices = {key: choose(allowed) for key, allowed in value.items() if allowed}
    return {key: choose_alternatives(option, choose) for key, option in choices.items() if option != ""}


def choose_first_nonempty(allowed):
    return next((option for option in allowed if option != ""), "")


def generate_mutations(value, mutate):
    """Yield a copy of `value` for each nested value that `mutate` can be applied to."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for mutated in [mutate(value[key]), *generate_mutations(value[key], mutate)]:
            result = copy.copy(value)
            if mutated is OMIT:
                del result[key]
            else:
                result[key] = mutated
            yield result


def build_reply(calls, text=None):
    return ScriptedReply(text, [build_call(name.replace(".", "_"), arguments) for name, arguments in calls])


def build_required_arguments(function):
    parameters = function["parameters"]
    declared = parameters["properties"]
    return {
        name: declared[name].get("enum", [PLACEHOLDERS[declared[name]["type"]]])[0] for name in parameters["required"]
    }


def generate_argument_variants(arguments, declared):
    unused = {name: schema for name, schema in declared.items() if name not in arguments}
    yield "every default given", arguments | {name: s["default"] for name, s in unused.items() if "default" in s}
    yield "null for every unused argument", arguments | dict.fromkeys(unused)
    yield "unknown argument", arguments | {"verbose": True}
    yield "unknown null argument", arguments | {"verbose": None}
    yield "arguments wrapped", {"parameters": arguments}
    for name, schema in unused.items():
        yield "one default given", arguments | ({name: schema["default"]} if "default" in schema else {})
        for value in (None, "", [], {}, 0, False, "dontcare", schema.get("enum", [PLACEHOLDERS[schema["type"]]])[-1]):
            yield "placeholder for an unused argument", arguments | {name: value}
    for name in arguments.keys() & declared.keys():
        for value in declared[name].get("enum", ())[:4]:
            yield "other enum value", arguments | {name: value}
        if isinstance(arguments[name], dict):
            nested_properties = declared[name].get("properties", {})
            for kind, value in generate_argument_variants(arguments[name], nested_properties):
                yield kind, arguments | {name: value}


def generate_answer_variants(question, ground_truth, rng):
    def build_calls(choose):
        return [(name, choose_alternatives(allowed, choose)) for item in ground_truth for name, allowed in item.items()]

    full_calls, minimal_calls = (
        build_calls(choose_first_nonempty),
        build_calls(lambda allowed: "" if "" in allowed else allowed[0]),
    )
    declared = {function["name"]: function["parameters"]["properties"] for function in question["function"]}
    yield from (
        ("correct", build_reply(calls))
        for calls in (full_calls, minimal_calls, *(build_calls(rng.choice) for _ in range(6)))
    )
    yield "text beside the calls", build_reply(full_calls, "Let me look that up.")
    for calls in (full_calls, minimal_calls, *(build_calls(rng.choice) for _ in range(4))):
        for order in itertools.islice(itertools.permutations(calls), 1, 24):
            yield "other order", build_reply(order)
    for index, (name, arguments) in enumerate(full_calls):
        variants = [
            (kind, mutated) for kind, mutate in MUTATIONS.items() for mutated in generate_mutations(arguments, mutate)
        ]
        variants += [
            *generate_argument_variants(arguments, declared[name]),
            *generate_argument_variants(minimal_calls[index][1], declared[name]),
        ]
        variants += [("unreadable arguments", text) for text in (json.dumps(arguments)[:-1], str(arguments), "")]
        variants.append(("arguments encoded twice", json.dumps(json.dumps(arguments))))
        for kind, mutated in variants:
            yield kind, build_reply([*full_calls[:index], (name, mutated), *full_calls[index + 1 :]])
        yield "call missing", build_reply(full_calls[:index] + full_calls[index + 1 :], "Done.")
        yield "call twice", build_reply([*full_calls, full_calls[index]])
        yield (
            "one call for another",
            build_reply([*full_calls[:index], full_calls[index - 1], *full_calls[index + 1 :]]),
        )
        for other in [*declared, name.upper(), "multi_tool_use_parallel"]:
            yield "other tool", build_reply([*full_calls[:index], (other, arguments), *full_calls[index + 1 :]])
    for function in question["function"]:
        yield "surplus call", build_reply([*full_calls, (function["name"], build_required_arguments(function))])
    yield "dotted name", ScriptedReply(None, [build_call(name, arguments) for name, arguments in full_calls])


def generate_replies(question, ground_truth, rng):
    """Return each distinct reply with the name of its mutation."""
    candidates = list(generate_answer_variants(question, ground_truth, rng)) if ground_truth else []
    candidates += [
        ("refusal", ScriptedReply(REFUSAL)),
        ("empty reply", ScriptedReply("")),
        ("unknown tool", build_reply([("search", {"q": "x"})])),
    ]
    candidates += [
        ("code in an answer", ScriptedReply('Try this:\n```python\nprint(area(2))\n```\nIt gives {"area": 12.57}.'))
    ]
    candidates += [("cut by the token cap", ScriptedReply("To answer that, we first", finish="length"))]
    for function in question["function"][:2]:
        name, arguments = function["name"].replace(".", "_"), build_required_arguments(function)
        leaked_json = json.dumps({"name": name, "arguments": arguments})
        candidates += [
            ("guessed call", build_reply([(name, arguments)])),
            ("guessed call twice", build_reply([(name, arguments)] * 2, REFUSAL)),
            ("call without its arguments", build_reply([(name, {})])),
            ("call with nulls", build_reply([(name, dict.fromkeys(arguments))])),
            ("unreadable arguments", build_reply([(name, '{"a": ')])),
            (
                "refusal that names the tool",
                ScriptedReply(f"I could use `{name}({', '.join(arguments)})` if you give me those."),
            ),
            ("leaked markup", ScriptedReply(f"<tool_call>\n{leaked_json}\n</tool_call>")),
            ("leaked markup", ScriptedReply(leaked_json)),
        ]
    return list(
        {json.dumps([reply.build_message(), reply.finish]): (kind, reply) for kind, reply in candidates[::-1]}.values()
    )
