"""One private environment for all the runs on a stack, since making one copies gigabytes."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from torchmatrix.install.environments.workspaces import Workspace
from torchmatrix.install.planning import Plan


class KeptWorkspaces:
    """Hands a workspace out again, as long as no run has changed what is installed in it."""

    def __init__(self) -> None:
        self._held: ExitStack | None = None
        self._kept: list[tuple[Plan, Workspace, ExitStack]] = []
        self._changed: set[Path] = set()

    @contextmanager
    def keeping(self) -> Iterator[None]:
        """Keep the workspaces that are opened in this block until it ends."""
        try:
            with ExitStack() as self._held:
                yield
        finally:
            self._held, self._kept, self._changed = None, [], set()

    @contextmanager
    def of(
        self, plan: Plan, open_one: Callable[[], AbstractContextManager[Workspace]]
    ) -> Iterator[Workspace]:
        """The plan's workspace: the one that was kept, or else a new one."""
        kept = next((each for each in self._kept if each[0] is plan), None)
        self._kept = [each for each in self._kept if each is not kept]
        closing = kept[2] if kept else ExitStack()
        with closing:
            own = kept[1] if kept else closing.enter_context(open_one())
            yield own
            if self._held and own.environment.prefix not in self._changed:
                self._kept.append((plan, own, self._held.enter_context(closing.pop_all())))

    @contextmanager
    def watching(self, own: Workspace) -> Iterator[None]:
        """Notice whether the block installs, edits or removes anything."""
        before = _files(own.environment.prefix)
        yield
        if _files(own.environment.prefix) != before:
            self._changed.add(own.environment.prefix)


def _files(prefix: Path) -> dict[str, int]:
    """When each file was last changed, apart from bytecode."""
    paths = (
        os.path.join(folder, name)
        for folder, _, names in os.walk(prefix)
        for name in names
        if "__pycache__" not in folder
    )
    return {path: os.lstat(path).st_mtime_ns for path in paths}
