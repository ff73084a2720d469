"""Starts a Celery worker, and calls it in the way that MODE names."""

import os
import subprocess
import sys
import time
from datetime import datetime, timedelta, timezone

from celery_tasks import GATE, MODE, NAME, SCRATCH, add, app, arrival, fail, flaky, gated

NODE = f"worker@{NAME}"
PATIENCE = 120
A, B = os.environ["AMQP_URL_A"], os.environ["AMQP_URL_B"]


def results_and_retries():
    print("results:", *(result.get() for result in [add.delay(n, n) for n in range(5)]))
    print("chain:", (add.s(1, 2) | add.s(3) | add.s(4))().get())
    print("error:", repr(fail.delay().get(propagate=False)))
    print("retries:", flaky.delay().get())


def ask():
    return app.control.inspect([NODE], timeout=PATIENCE, limit=1)


def remote_control():
    print("ping:", ask().ping()[NODE]["ok"])
    app.control.add_consumer(f"{NAME}.extra", destination=[NODE], reply=True, timeout=PATIENCE)
    print("added queue:", add.apply_async((20, 22), queue=f"{NAME}.extra").get())


def classic():
    results_and_retries()
    due = datetime.now(timezone.utc) + timedelta(seconds=2)
    print("eta:", "early" if arrival.apply_async(eta=due).get()[0] < due.timestamp() else "not early")
    remote_control()


def future():
    # The worker holds these unacked. They outnumber its prefetch, so it must be able to raise that.
    for _ in range(5):
        arrival.apply_async(countdown=3600)
    print("behind future tasks:", add.delay(1, 1).get(), "with", len(ask().scheduled()[NODE]), "scheduled")


def quorum():
    results_and_retries()
    sent = time.time()
    arrived, hops = arrival.apply_async(countdown=5).get()
    print("ladder:", *sorted(hops), "early" if arrived < sent + 5 else "not early")
    remote_control()


def failover():
    quick = [gated.delay(number, False) for number in range(20)]
    held = [gated.delay(number, True) for number in range(20, 60)]
    done = [result.get(interval=0.05) for result in quick]
    input("kill A\n")
    GATE.touch()
    late = [gated.delay(number, False) for number in range(60, 100)]
    done += [result.get(interval=0.05) for result in held + late]
    print("completed:", len(set(done)), "of 100")
    print("redelivered:", "some" if (SCRATCH / "redelivered").exists() else "none")


caller_url, worker_url = (f"{A};{B}", f"{A};{B}") if MODE == "failover" else (A, B)
app.conf.broker_url = caller_url
worker = subprocess.Popen(
    [sys.executable, "-m", "celery", "--app=celery_tasks", f"--broker={worker_url}", "worker"]
    + [f"--hostname={NODE}", "--concurrency=2", "--task-events", "--loglevel=INFO"],
    cwd=os.path.dirname(__file__),
    stdin=subprocess.DEVNULL,
    stdout=sys.stderr,
)
{"classic": classic, "future": future, "quorum": quorum, "failover": failover}[MODE]()
# A worker that has just reconnected may not be listening for commands yet.
if MODE == "failover":
    worker.terminate()
else:
    app.control.shutdown(destination=[NODE])
print("worker exit:", worker.wait())
