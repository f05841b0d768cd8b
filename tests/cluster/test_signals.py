import signal

import pytest

from hankelspan.cluster.signals import interrupts_deferred


def test_a_deferred_ctrl_c_arrives_after_its_block():
    done = []

    def submit():
        with interrupts_deferred():
            signal.raise_signal(signal.SIGINT)
            done.append("tracked")

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            submit()
    finally:
        signal.signal(signal.SIGINT, before)
    assert done == ["tracked"]
