"""ExecuTorch's ETDump."""

from nntrace_cli.ingest.etdump.events import recognises
from nntrace_cli.ingest.etdump.reader import read
from nntrace_cli.ingest.formats import Format

FORMAT = Format("etdump", recognises, read)
