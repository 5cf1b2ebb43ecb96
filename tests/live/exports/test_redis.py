"""Each format's real reader finds the costs of a real recording."""

from support.consumers import export_readers as readers
from support.consumers.export_readers import FORMATS, chart_costs, expect, reported, slack_of
from support.servers import busy_redis


def test_redis(stackout, export, launch, attach, scratch):
    server = busy_redis(launch, scratch, "-t", "set,lpush,lpop")
    recorder = attach("-p", server.pid, "-a", "waits")
    recorder.wait_for_samples()
    recording = recorder.stop()
    server.kill()
    samples = recording.summary["samples"]
    own = {name: (own, 0) for name, (own, _) in reported(stackout, recording.path).items()}
    for form in [*FORMATS, "chrome"]:
        path = export(recording.path, form)
        found = FORMATS[form](path) if form in FORMATS else chart_costs(*readers.speedscope(path))
        # Functions of one name in two modules are one to some readers, so their totals differ.
        expect({name: (own, 0) for name, (own, _) in found.items()}, own, slack_of(form, samples))
