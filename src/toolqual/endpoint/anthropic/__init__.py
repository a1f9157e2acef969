"""Anthropic's Messages API, translated to and from Chat Completions form."""
