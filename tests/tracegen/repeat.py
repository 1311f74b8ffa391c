"""One long recording from the ftrace events of a short one."""

import struct
from collections.abc import Iterator

from tracegen import container, ftrace, proto


def ftrace_results(htrace: bytes) -> Iterator[bytes]:
    """The TracePluginResult of each ftrace record in the first section."""
    (end,) = struct.unpack_from("<Q", htrace, 8)
    offset = container.HEADER_SIZE
    while offset < end:
        (size,) = struct.unpack_from("<I", htrace, offset)
        record = proto.message("ProfilerPluginData").FromString(htrace[offset + 4 : offset + 4 + size])
        if record.name == ftrace.PLUGIN.encode():
            yield record.data
        offset += 4 + size


def repeated(htrace: bytes, times: int) -> bytes:
    """Each round follows the one before. Other sections, such as a profile, are kept once."""
    results = [proto.message("TracePluginResult").FromString(data) for data in ftrace_results(htrace)]
    events = [event for result in results for page in result.ftrace_cpu_detail for event in page.event]
    length = max(event.timestamp for event in events) - min(event.timestamp for event in events) + 1
    records = []
    for _ in range(times):
        records += [container.record(ftrace.PLUGIN, result.SerializeToString()) for result in results]
        for event in events:
            event.timestamp += length
    return container.htrace(*records) + htrace[struct.unpack_from("<Q", htrace, 8)[0] :]
