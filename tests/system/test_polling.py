from unittest.mock import Mock

import pytest

from toolqual.system.polling import retry_call, wait_until


def test_wait_until_returns_first_truthy_result():
    assert wait_until(Mock(side_effect=[None, 0, "ready"]), interval_s=0) == "ready"


def test_wait_until_with_zero_timeout_calls_once_and_returns_none():
    condition = Mock(return_value=False)

    assert wait_until(condition, timeout_s=0) is None
    assert condition.call_count == 1


def test_retry_call_returns_first_success():
    assert retry_call(Mock(side_effect=[OSError, "done"]), [0, 0]) == "done"


def test_retry_call_raises_last_error_after_all_delays():
    with pytest.raises(KeyError):
        retry_call(Mock(side_effect=[OSError, OSError, KeyError]), [0, 0])


def test_retry_call_raises_non_retryable_error_immediately():
    with pytest.raises(KeyError):
        retry_call(Mock(side_effect=[KeyError, "done"]), [0], lambda error: isinstance(error, OSError))
