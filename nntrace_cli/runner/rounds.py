"""Recording one build's repeats, or two builds in pairs of changing order."""

import secrets
from collections.abc import Callable
from pathlib import Path

from nntrace_cli.analysis.compare.pair_names import pair_name
from nntrace_cli.model.profile import Profile
from nntrace_cli.runner.command import PLACEHOLDER, Command, check_command, failure, run_once
from nntrace_cli.support.errors import NO_INFERENCES, NntraceError

LOGS = ".logs"  # hidden, so that no command takes them for traces


class Rounds:
    """`commands` has one for "new", and may have one for "base". `read` gives the profiles of one process's files."""

    def __init__(
        self,
        commands: dict[str, Command],
        folder: Path,
        timeout_s: float | None,
        read: Callable[[list[Path]], list[Profile]],
    ) -> None:
        self._commands, self.folder, self._timeout_s, self._read = commands, folder, timeout_s, read
        self.profiles: dict[str, list[Profile]] = {"base": [], "new": []}
        self.count, self._id = 0, secrets.token_hex(4)
        for command in commands.values():
            check_command(command)
        if any(each.is_file() and LOGS not in each.relative_to(folder).parts for each in folder.rglob("*")):
            raise NntraceError(
                f"{folder}: it holds files, which must not mix with new traces. Name another folder, or delete it."
            )
        for name in (*commands, LOGS):
            (folder / name).mkdir(parents=True, exist_ok=True)

    def record(self) -> None:
        """One more round. A steady drift then favours each build in turn."""
        self.count += 1
        name = pair_name(self._id, self.count) if len(self._commands) > 1 else f"trace-{self.count:03}"
        for build in sorted(self._commands, reverse=self.count % 2 == 0):
            try:
                self.profiles[build] += self._record(build, name)
            except BaseException as error:
                for each in self._written(build, name):  # it may be half written, and would spoil the folder
                    each.replace(self.folder / LOGS / f"{build}-{self._id}-{each.name}")
                if isinstance(error, NntraceError):
                    raise NntraceError(f"{build} build, repeat {self.count}: {error}") from None
                raise

    def _record(self, build: str, name: str) -> list[Profile]:
        log = self.folder / LOGS / f"{build}-{self.count:03}.log"
        run_once(self._commands[build], self.folder / build / f"{name}.json", log, self._timeout_s)
        if not (files := self._written(build, name)):
            raise failure(f"wrote no trace at {PLACEHOLDER}", log)
        profiles = self._read(files)
        if not all(each.models for each in profiles):
            raise NntraceError(NO_INFERENCES)
        return profiles

    def _written(self, build: str, name: str) -> list[Path]:
        """A profiler may take the path for a folder, or for the start of its own file's name."""
        return sorted((self.folder / build).glob(f"{name}*"))
