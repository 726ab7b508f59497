"""The entry point, and the one place where errors become exit codes."""

import gc
import os
import pkgutil
import signal
import sys
import traceback
from importlib import import_module

import click

from nntrace_cli import __version__
from nntrace_cli.cli import commands
from nntrace_cli.cli.console import prepare_streams, print_error, print_remark
from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.forking import NO_HELPER_THREADS
from nntrace_cli.support.memory import reuse_freed_memory

_CANNOT_RUN = 2
_INTERRUPTED = 130
_PIPE_CLOSED = 141


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            raise SystemExit(_INTERRUPTED) from None
        except BrokenPipeError:
            raise SystemExit(_PIPE_CLOSED) from None
        except MemoryError:
            print_error("out of memory. Record a shorter trace, or use a machine with more.")
        except OSError as error:
            print_error(f"{error.filename or 'cannot write the output'}: {error.strerror or error}.")
        except NntraceError as error:
            print_error(str(error))
        except click.ClickException, click.exceptions.Exit, click.Abort:
            raise
        except Exception:  # Python would exit 1, which means that a budget is exceeded
            for line in [
                *traceback.format_exc().splitlines(),
                "nntrace: this is a fault of nntrace. Please report it.",
            ]:
                print_remark(line)
        raise SystemExit(_CANNOT_RUN)


@click.group(
    cls=_Commands,
    commands=[
        import_module(f"{commands.__name__}.{each.name}").command for each in pkgutil.iter_modules(commands.__path__)
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="nntrace")
def main() -> None:
    """Where the time went in a neural network trace, what changed, and whether the build may ship.

    It reads systrace and atrace text, Perfetto traces, Chrome JSON and runtimes' own profiles, compressed or not.

    \b
    Examples:
      nntrace stats trace.html
      nntrace diff before.json after.json
      nntrace check runs/ --budget nntrace.toml --baseline baseline.json
    """


def run() -> None:
    gc.set_threshold(200_000)  # a command makes no cycles worth the collector's passes
    for name in NO_HELPER_THREADS.keys() - os.environ.keys():
        os.putenv(name, NO_HELPER_THREADS[name])  # not in `os.environ`, which the commands of `nntrace run` get
    reuse_freed_memory()
    sys.setswitchinterval(1e-4)  # a thread that returns from a numpy kernel should not wait long for the GIL
    prepare_streams()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that partial files and workers are cleaned up
    try:
        main(prog_name="nntrace", windows_expand_args=False)  # a quoted glob is one argument, and nntrace expands it
    finally:
        gc.freeze()  # Python's last collection takes longer than reading a small trace
        try:
            sys.stdout.flush()
        except OSError:  # the pipe is closed or the disk is full, and Python would complain again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
