"""Check that an endpoint follows its API's tool-calling contract, plain and streamed, in about two dozen requests.

A check fails only if the endpoint is the cause. A model's choice, truncation or an outage makes it inconclusive.
"""
