"""Chrome's Trace Event Format."""

from nntrace_cli.ingest.chrome_json.document import read, read_embedded, recognises
from nntrace_cli.ingest.formats import Format

__all__ = ["FORMAT", "read_embedded"]

FORMAT = Format("chrome-json", recognises, read)
