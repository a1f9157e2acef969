"""Send requests to a model, and normalise each API's response into one `Reply`.

Each API is a package with the modules `endpoint`, `request`, `response` and `stream`. To add one, subclass
`base.RemoteEndpoint`, and register it in `apis` and in `settings.ENDPOINT_CLASSES`.
"""
