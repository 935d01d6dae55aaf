"""An erasure in a child process, which is killed once it has worked for so long."""

import signal
import time

from sediment_assets.erase.erasing import Work
from tests.erase.scene import run


def erasure(_, arguments, seconds):
    """Gives the CPU seconds from just before its first write. The timer's signal ends the process where it stands."""
    record, started = Work.record, []

    def timed(work):
        started.append(time.process_time())
        signal.setitimer(signal.ITIMER_PROF, seconds)
        record(work)

    Work.record = timed
    run(*arguments)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return time.process_time() - started[0]
