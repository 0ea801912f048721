import asyncio
import time

import pytest

from clickodds.api.bodies import pour


class Transfer:
    """A quick client, and a slow disk. Either may fail at some chunk."""

    def __init__(self, client_fails=None, disk_fails=None):
        self.client_fails, self.disk_fails = client_fails, disk_fails
        self.sent, self.written, self.backlog = 0, [], 0

    async def body(self):
        for self.sent in range(100):
            if self.sent == self.client_fails:
                raise ConnectionError
            self.backlog = max(self.backlog, self.sent - len(self.written))
            yield self.sent

    def write(self, chunk):
        time.sleep(0.001)
        if chunk == self.disk_fails:
            raise OSError("full")
        self.written.append(chunk)

    def run(self):
        asyncio.run(pour(self.body(), self.write))


def test_a_slow_disk_gets_every_chunk_in_order_and_holds_the_client_back():
    (transfer := Transfer()).run()
    assert transfer.written == list(range(100)) and transfer.backlog < 20


@pytest.mark.parametrize("chunk", [0, 50, 99])
def test_a_failed_write_is_raised_and_ends_the_upload(chunk):
    with pytest.raises(OSError, match="full"):
        (transfer := Transfer(disk_fails=chunk)).run()
    assert transfer.sent < chunk + 20


def test_no_write_is_left_running_when_the_client_leaves():
    with pytest.raises(ConnectionError):
        (transfer := Transfer(client_fails=50)).run()
    assert transfer.written == list(range(50))
