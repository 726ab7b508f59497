"""A module's number can go to another when a layer is added."""

from nntrace_cli.analysis.compare.matching import module_places
from nntrace_cli.analysis.operator_groups import module_test
from nntrace_cli.analysis.repeats import Repeats
from nntrace_cli.support.errors import UnmeasurableError


def require_same_modules(pattern: str, base: Repeats, new: Repeats) -> None:
    before, after = (module_places({each.module for each in side.repeats[0].figures}) for side in (base, new))
    test, path_now = module_test(pattern), {place: path for path, place in after.items()}
    for path, place in before.items():
        if test(path) and not test(path_now.get(place, path)):
            raise UnmeasurableError(
                f"the baseline's {path} is now {path_now[place]}, as the model has changed. Save a new baseline."
            )
