"""A vLLM platform plugin that replaces only the worker, which computes tokens.

It always activates, so it needs an environment of its own. It uses internal APIs of the pinned vLLM release.
"""


def get_platform_class_name() -> str:
    return "scripted_worker.platform.ScriptedPlatform"
