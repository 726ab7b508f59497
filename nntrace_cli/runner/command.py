"""Running the user's command once, and leaving nothing of it behind."""

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from nntrace_cli.support.errors import NntraceError
from nntrace_cli.support.files import PathLike

type Command = str | Sequence[PathLike]  # a line for the shell, or a program and its arguments

PLACEHOLDER = "{trace}"
_VARIABLE = "NNTRACE_TRACE"
_QUOTED = re.compile(
    r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|\{trace}""" if os.name == "posix" else r'"[^"]*"|\{trace}', re.DOTALL
)
_LOG_TAIL_BYTES = 300


def check_command(command: Command) -> None:
    if not any(PLACEHOLDER in os.fspath(word) for word in ([command] if isinstance(command, str) else command)):
        raise NntraceError(f"the command {command!r} has no {PLACEHOLDER}. Put that where it takes the trace's path.")


def _shell_line(command: str) -> str:
    """The path goes in through a variable, so that the shell never reads it as code, in or out of quotes."""
    variable = f"${{{_VARIABLE}}}" if os.name == "posix" else f"%{_VARIABLE}%"
    by_quote = {'"': variable, "'": f"""'"{variable}"'"""}
    return _QUOTED.sub(lambda match: match[0].replace(PLACEHOLDER, by_quote.get(match[0][0], f'"{variable}"')), command)


def run_once(command: Command, trace: Path, log: Path, timeout_s: float | None) -> None:
    trace = trace.absolute()
    if os.name != "posix" or shlex.quote(str(trace)) == str(trace) or not _may_be_read_again(command):
        return _run(command, str(trace), log, timeout_s)
    with tempfile.TemporaryDirectory() as folder:  # for a path that holds nothing special to any shell
        (link := Path(folder, "traces")).symlink_to(trace.parent)
        return _run(command, str(link / trace.name), log, timeout_s)


def _may_be_read_again(command: Command) -> bool:
    """As in `sh -c 'bench {trace}'`, where no quoting of ours would reach the inner shell."""
    words = _QUOTED.findall(command) if isinstance(command, str) else [os.fspath(each) for each in command]
    return any(PLACEHOLDER in word and len(word.split()) > 1 for word in words)


def _run(command: Command, path: str, log: Path, timeout_s: float | None) -> None:
    is_line = isinstance(command, str)
    words = (
        _shell_line(command)
        if isinstance(command, str)
        else [os.fspath(each).replace(PLACEHOLDER, path) for each in command]
    )
    with log.open("wb") as output:
        try:
            process = subprocess.Popen(
                words,
                shell=is_line,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=os.environ | {_VARIABLE: path},
                start_new_session=True,
            )
        except OSError as error:
            raise NntraceError(f"cannot run {words[0]!r}: {error.strerror}. Check the command.") from error
        try:
            code = process.wait(timeout_s)
        except subprocess.TimeoutExpired:
            raise failure(f"was stopped after {timeout_s:g} s", log) from None
        finally:
            _stop_all(process)
    if code:
        raise failure(f"exited with {code}" if code > 0 else f"was killed by signal {-code}", log)


def _stop_all(process: subprocess.Popen[bytes]) -> None:
    """Its descendants, and on POSIX the rest of its session, which holds those whose parent has gone."""
    others: list[psutil.Process] = []
    with suppress(psutil.Error):
        others += psutil.Process(process.pid).children(recursive=True) if process.returncode is None else []
    for pid in psutil.pids() if os.name == "posix" else ():
        with suppress(OSError, psutil.Error):
            others += [psutil.Process(pid)] if os.getsid(pid) == process.pid else []
    process.kill()
    for each in others:
        with suppress(psutil.Error):
            each.kill()
    process.wait()


def failure(what: str, log: Path) -> NntraceError:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - _LOG_TAIL_BYTES, 0))
        lines = file.read().decode(errors="replace").strip().splitlines()
    return NntraceError(
        f"the command {what}" + (f", after writing {lines[-1]!r}. See {log}." if lines else ", and printed nothing.")
    )
