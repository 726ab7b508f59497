"""Passing each block of packets to the parts that read it."""

from nntrace_cli.ingest import chrome_json, systrace
from nntrace_cli.ingest.builder import TimelineBuilder
from nntrace_cli.ingest.byte_columns import text
from nntrace_cli.ingest.notes import ReadNote
from nntrace_cli.ingest.perfetto.blocks import Damage, read_packets
from nntrace_cli.ingest.perfetto.clocks import Clocks
from nntrace_cli.ingest.perfetto.columns import Messages, machine_prefix
from nntrace_cli.ingest.perfetto.ftrace import FtraceReader
from nntrace_cli.ingest.perfetto.losses import ServiceLosses
from nntrace_cli.ingest.perfetto.power import PowerReader
from nntrace_cli.ingest.perfetto.sequences import Sequences
from nntrace_cli.ingest.perfetto.track_events import TrackEventReader
from nntrace_cli.ingest.perfetto.tracks import Tracks
from nntrace_cli.ingest.stream import Stream


def read(stream: Stream, builder: TimelineBuilder) -> None:
    clocks, tracks, notes = Clocks(builder.diagnostics), Tracks(builder), builder.diagnostics
    sequences = Sequences(clocks, tracks, notes)
    ftrace, track_events = FtraceReader(builder, clocks), TrackEventReader(builder, clocks, tracks)
    losses, power = ServiceLosses(notes), PowerReader(builder, clocks)
    embedded_text: list[bytes] = []
    embedded_json: list[bytes] = []
    for packets in read_packets(stream, notes):
        if isinstance(packets, Damage):
            notes.add(ReadNote.BAD_EVENT)
            # What it says of its sequence may be damaged too, so the loss may be anybody's.
            sequences.lose_all(clocks_too=not packets.rest_was_read)
            ftrace.lose_all()
        elif len(packets):
            context = sequences.advance(packets)
            track_events.add(packets, context)
            ftrace.add(packets, context.after_loss)
            _read_process_trees(packets, builder)
            power.add(packets, context)
            losses.add(packets, context)
            for bundle in packets.parsed("chrome_events", "ChromeEventBundle", notes).values():
                embedded_text += bundle.legacy_ftrace_output
                embedded_json += [part.data for part in bundle.legacy_json_trace]

    losses.report(ftrace.machines_with_marks)
    ftrace.finish(losses)
    track_events.finish(sequences.stretches, losses.stretches_after_lost_start())
    power.finish()
    if embedded_text:
        systrace.FORMAT.read(Stream(embedded_text), builder)
    if embedded_json:
        chrome_json.read_embedded(Stream(embedded_json), builder)


def _read_process_trees(packets: Messages, builder: TimelineBuilder) -> None:
    threads = builder.kernel_threads
    for row, tree in packets.parsed("process_tree", "ProcessTree", builder.diagnostics).items():
        prefix = machine_prefix(packets.numbers("machine_id")[row])
        for process in tree.processes:
            pid = f"{prefix}{process.pid}"
            threads.pids[pid] = pid
            if process.cmdline:
                builder.process_names[pid] = text(process.cmdline[0])
        for thread in tree.threads:
            if thread.tgid:
                threads.pids[f"{prefix}{thread.tid}"] = f"{prefix}{thread.tgid}"
            if thread.name:
                threads.names[f"{prefix}{thread.tid}"] = text(thread.name)
