"""Time two ways of doing a job side by side, and print the ratio as a Markdown table row."""

import subprocess
import sys
import time
import warnings

from threadpoolctl import threadpool_limits

import fvax


def seconds(work, repeats=5, clock=time.process_time):
    """The best of `repeats` runs. One BLAS thread, and CPU time by default."""
    best = float("inf")
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", fvax.FvaxWarning)
        for _ in range(repeats):
            start = clock()
            work()
            best = min(best, clock() - start)
    return best


def heading(title):
    fvax.set_progress(False)
    print(f"\n### {title}\n")
    print("| Work | fvax | Against | Its time | Ratio | Floor | Goal | Meets |")
    print("|---|---|---|---|---|---|---|---|", flush=True)


def faster(work, ours, against, theirs, floor=None, goal=None):
    """A row for how many times as fast fvax is; larger is better."""
    ratio = theirs / ours
    _row(work, ours, against, theirs, f"{ratio:.3g}x as fast", floor, goal, lambda x: ratio >= x)


def costs(work, ours, against, theirs, floor=None, goal=None):
    """A row for how many times as long fvax takes; smaller is better."""
    ratio = ours / theirs
    _row(work, ours, against, theirs, f"{ratio:.2f}x the time", floor, goal, lambda x: ratio <= x)


def peak_gigabytes(code):
    """Run `code` in a fresh interpreter, and give its peak resident memory (Linux)."""
    report = "\nprint(*[line for line in open('/proc/self/status') if 'VmHWM' in line])"
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", code + report],
        capture_output=True,
        text=True,
        check=True,
    )
    return int(done.stdout.split()[-2]) * 1024 / 1e9


def _row(work, ours, against, theirs, ratio, floor, goal, meets):
    verdict = (
        "goal"
        if goal and meets(goal)
        else ""
        if not floor
        else "floor"
        if meets(floor)
        else "**no**"
    )
    marks = [f"{mark:g}x" if mark else "" for mark in (floor, goal)]
    cells = [work, _duration(ours), against, _duration(theirs), ratio, *marks, verdict]
    print("| " + " | ".join(cells) + " |", flush=True)


def _duration(time_taken):
    return f"{time_taken:.3g} s" if time_taken >= 1 else f"{time_taken * 1e3:.3g} ms"
