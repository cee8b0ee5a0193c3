"""The stream on which HiCache loads does only the work that was waited for."""

from types import SimpleNamespace

import torch

from graphgate_cpu.kernels import late_stream


def test_work_is_done_in_order_and_only_up_to_the_event_that_is_waited_for():
    done = []
    event = SimpleNamespace()
    stream = late_stream.LateStream()
    with torch.cpu.stream(stream):
        late_stream.launch(lambda: done.append("first"))
        late_stream.record(event)
        late_stream.launch(lambda: done.append("second"))
    late_stream.launch(lambda: done.append("on another stream"))
    late_stream.wait(event)
    assert done == ["on another stream", "first"]
    stream.synchronize()
    assert done[2:] == ["second"]
