"""Graceful shutdown on termination signals."""

import signal


def interrupt_on_signals(*, include_sighup: bool) -> None:
    """Raise KeyboardInterrupt on the first SIGINT or SIGTERM, and on SIGHUP if `include_sighup` is set."""
    signal_numbers = [signal.SIGINT, signal.SIGTERM]
    # nohup sets SIGHUP to SIG_IGN, which must stay in effect.
    if include_sighup and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal_numbers.append(signal.SIGHUP)

    def interrupt_once(*_: object) -> None:
        # A second signal must not interrupt the cleanup.
        for signal_number in signal_numbers:
            signal.signal(signal_number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for signal_number in signal_numbers:
        signal.signal(signal_number, interrupt_once)
