"""Chrome's Trace Event Format."""

from nntrace_cli.ingest.chrome_json.document import SIGN_OF_EVENTS, START, read, read_embedded
from nntrace_cli.ingest.formats import Format

__all__ = ["FORMAT", "read_embedded"]

FORMAT = Format("chrome-json", START.match, read, confirms=SIGN_OF_EVENTS.search)
