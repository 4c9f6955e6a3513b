"""Whether the user's own checkpoints load on the candidate, with the same tensors."""

import ast
import json
import os
import re
import tempfile
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from torchmatrix.check.building import BuiltStack
from torchmatrix.check.check_request import CheckRequest
from torchmatrix.check.model import Check, counted
from torchmatrix.check.project_runner import ProjectRunner
from torchmatrix.errors import InputError, TorchmatrixError
from torchmatrix.explain.explain_log import explain_failure
from torchmatrix.findings import Finding, Location, Unchecked
from torchmatrix.install.environments.model import Environment
from torchmatrix.install.preparation import workspace_of
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.project.code.model import Scan, Use
from torchmatrix.project.pins.reader import listed
from torchmatrix_probe.redaction import redact
from torchmatrix_probe.runner import variables
from torchmatrix_probe.runner.processes import describe_exit, supervise

_SWITCHED_OFF = "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"
_RUNS_PROGRAMS = re.compile(r"(os|posix|nt|subprocess)\..*|(builtins|__builtin__)\.(eval|exec)")
_ALLOWS_CLASSES = re.compile(r"torch\.serialization\.(add_)?safe_globals")


class Tensor(msgspec.Struct):
    dtype: str
    shape: list[int]
    # None for a model's weight that is not in the file, and so was made at random.
    digest: str | None
    is_buffer: bool = False


class Loaded(msgspec.Struct):
    """What became of one checkpoint on one stack."""

    tensors: dict[str, Tensor] = {}
    error: str = ""
    traceback: str = ""
    # The classes that `weights_only` refused, and what was left alone for want of trust.
    refused: list[str] = []
    unbuilt: list[str] = []
    # Why there is no answer, where the stack is not to blame.
    lost: str = ""


class Loading(msgspec.Struct, frozen=True):
    """How the project's code loads its files."""

    # None for torch's default.
    weights_only: bool | None
    # Whether some of its loads allow more than that.
    is_mixed: bool
    uses_jit_load: bool
    loads_torchscript: bool
    sets_dtype: bool

    @classmethod
    def of(cls, scan: Scan) -> "Loading":
        """Read it from the calls. Where they differ, the strictest counts."""
        calls = [use for use in scan.uses if use.kind == "call"]
        given = {_weights_only(use) for use in calls if use.name == "torch.load"}
        if _SWITCHED_OFF in os.environ or any(_SWITCHED_OFF in it for it in scan.texts.values()):
            given = {bool(each) for each in given or [None]}
        has_jit_load = any(use.name == "torch.jit.load" for use in calls)
        loaders = [use for use in calls if use.name.endswith(".from_pretrained")]
        return cls(
            weights_only=True if True in given else False if given == {False} else None,
            is_mixed=(given != {False} and not given <= {True, None})
            or any(_ALLOWS_CLASSES.fullmatch(use.name) for use in calls),
            uses_jit_load=has_jit_load or not given,
            loads_torchscript=has_jit_load or bool(given - {True}),
            sets_dtype=any({"dtype", "torch_dtype"} & {*use.keywords} for use in loaders),
        )


def _weights_only(use: Use) -> object:
    """None when the call leaves it out, and ... when it is worked out at run time."""
    for keyword in use.call.keywords if use.call else ():
        if keyword.arg == "weights_only":
            return keyword.value.value if isinstance(keyword.value, ast.Constant) else ...
    is_open = "weights_only" in use.keywords or not use.lookup.is_complete
    return False if "pickle_module" in use.keywords else ... if is_open else None


def _find(root: Path, given: str) -> Path:
    """The file or folder that --checkpoint names, from the project's folder or else from here."""
    path = next((each for each in (root / given, Path(given)) if each.exists()), None)
    if not (path and given):
        raise InputError(f"--checkpoint: {given} does not exist, in {root} or here")
    if path.is_dir() and not (path / "config.json").is_file():
        raise InputError(f"--checkpoint: the folder {given} has no config.json; name its files")
    # Not resolved: in Hugging Face's cache, only the link has the file's suffix.
    return path.absolute()


@dataclass
class Checkpoints:
    """Loads each checkpoint on any number of candidates, and once on the current stack."""

    # By the names that the user gave.
    paths: Mapping[str, Path]
    is_trusted: bool
    runner: ProjectRunner
    tools: Toolbox
    _on_current: dict[Loading, dict[str, Loaded]] = field(default_factory=dict)

    @classmethod
    def of(cls, request: CheckRequest, runner: ProjectRunner, tools: Toolbox) -> "Checkpoints":
        """Those of a request, whose paths are checked to exist."""
        paths = {name: _find(runner.root, name) for name in request.checkpoints}
        return cls(paths, request.trusts_checkpoints, runner, tools)

    def add_to(
        self, check: Check, current: BuiltStack | None, candidate: BuiltStack, scan: Scan
    ) -> None:
        """Report each checkpoint that does not load, or that gives other tensors."""
        if not self.paths:
            return
        loading = Loading.of(scan)
        if current and current.environment and loading not in self._on_current:
            self._on_current[loading] = self._load_all(current, loading)
        before, after = self._on_current.get(loading, {}), self._load_all(candidate, loading)
        good = [
            len(new.tensors)
            for name, new in after.items()
            if judge(check, name, before.get(name), new, loading)
        ]
        if good:
            what = "the same on both stacks" if before else "loaded on the candidate"
            tensors = counted(sum(good), "tensor")
            check.checked.append(f"{counted(len(good), 'checkpoint')} ({tensors}, {what})")

    def _load_all(self, side: BuiltStack, loading: Loading) -> dict[str, Loaded]:
        self.tools.tell(
            f"loading {counted(len(self.paths), 'checkpoint')} on {side.plan.stack.name}"
        )
        asked = {**msgspec.structs.asdict(loading), "is_trusted": self.is_trusted}
        try:
            with self._opened(side) as (environment, folder):
                return {
                    name: load(
                        environment, {**asked, "path": str(path)}, folder, self.runner.timeout
                    )
                    for name, path in self.paths.items()
                }
        except TorchmatrixError as error:
            return dict.fromkeys(self.paths, Loaded(lost=error.message))

    @contextmanager
    def _opened(self, side: BuiltStack) -> Iterator[tuple[Environment, Path | None]]:
        """A trusted file may import the project's code, which runs only in private copies."""
        if not self.is_trusted:
            assert side.environment
            yield side.environment, None
            return
        left_in_place = (*self.runner.shared, *(path.resolve() for path in self.paths.values()))
        project = replace(self.runner.project, shared=left_in_place)
        with workspace_of(side.plan, self.tools) as own, own.set_up(project) as opened:
            yield opened.environment, opened.root


def load(
    environment: Environment, asked: Mapping[str, object], project: Path | None, limit: float
) -> Loaded:
    """Load one checkpoint in a process of its own. Only a given `project` can be imported."""
    with tempfile.TemporaryDirectory(prefix="torchmatrix-") as name:
        question, answer = Path(name, "question"), Path(name, "answer")
        question.write_text(json.dumps(asked))
        given = environment.interpreter().for_cases() | variables.private_caches(Path(name))
        given |= {"HF_HUB_OFFLINE": "1", "TRANSFORMERS_OFFLINE": "1", "TMPDIR": name}
        given["PYTHONPATH"] += f"{os.pathsep}{project / 'src'}" if project else ""
        script = ["-m", "torchmatrix_probe.scripts.read_checkpoint", str(question), str(answer)]
        ended = supervise(
            [environment.python, *script], given, cwd=project or Path(name), limit=limit
        )
        if ended.succeeded and answer.exists():
            return msgspec.json.decode(answer.read_bytes(), type=Loaded)
    if ended.timed_out:
        return Loaded(lost=f"it did not load within {limit:g} s; --timeout gives it longer")
    if ended.status in (None, -9) or ended.out_of_memory:
        return Loaded(lost="the process was killed, perhaps for lack of memory")
    error = f"the process {describe_exit(ended.status or 0)}"
    return Loaded(error=error, traceback=redact(ended.output, {}))


def judge(check: Check, name: str, old: Loaded | None, new: Loaded, loading: Loading) -> bool:
    """Add what is wrong with one checkpoint to the answer, and say whether all is well."""
    sides = [new, old] if old else [new]
    own_id, place = f"checkpoint[{name}]", Location(name)
    if new.error and old and old.error:
        why = f"it loads on neither stack: {_first_line(old.error)}"
    elif new.error:
        failure = _cause(name, new, check.candidate, is_whole=bool(old and old.tensors))
        is_certain = not (new.refused and loading.is_mixed) and not (old and old.lost)
        _add_break(
            check, replace(failure, message=f"{name} does not load: {failure.message}"), is_certain
        )
        return False
    elif lost := next((side.lost for side in sides if side.lost), ""):
        why = lost
    elif unbuilt := sorted({each for side in sides for each in side.unbuilt}):
        why = (
            f"it holds {listed(unbuilt, 3)}, so a full load would run code from the file. "
            "If you trust it, add --trust-checkpoints"
        )
    elif old and old.error:
        check.fixes.append(_cause(name, old, check.current, is_whole=True))
        why = "it loads only on the candidate, so its tensors were not compared"
    else:
        found = _difference(old.tensors, new.tensors) if old else None
        if found:
            check.breaks.append(replace(found, id=f"checkpoint-differs[{name}]", location=place))
        return not found
    check.unchecked.append(Unchecked(own_id, why, location=place))
    return False


def _cause(name: str, loaded: Loaded, versions: Mapping[str, str], *, is_whole: bool) -> Finding:
    """The failure to load, with the cause and the fix that `explain` gives for it.

    A file that loads on another stack `is_whole`, which rules out damage as the cause.
    """
    said = _first_line(loaded.error)
    found = Finding(
        f"checkpoint[{name}]", said, kind="checkpoint", evidence="measured", location=Location(name)
    )
    if not (match := explain_failure(loaded.error, loaded.traceback, versions)):
        return found
    found = replace(found, fix=match.fix, other_fixes=match.alternatives, detail=match.summary)
    if programs := list(filter(_RUNS_PROGRAMS.fullmatch, loaded.refused)):
        fix = f"Find out where it came from: loading it in full calls {listed(programs)}."
        found = replace(found, fix=fix, other_fixes=())
    if not (match.certain or is_whole):
        return found
    holds = f". It holds {listed(loaded.refused, 4)}" if loaded.refused else ""
    return replace(found, id=match.id, message=match.title + holds, detail=said)


def _first_line(error: str) -> str:
    return textwrap.shorten(re.sub(r"\x1b\[\d*m", "", error).partition("\n")[0], 200)


def _add_break(check: Check, failure: Finding, is_certain: bool) -> None:
    """If one line of the code was to review for this very failure, the file settles it."""
    same = [each for each in check.breaks if each.id == failure.id and each.kind != "checkpoint"]
    if len(same) == 1 and not same[0].certain and failure.fix in same[0].advice:
        check.breaks.remove(same[0])
        failure = replace(failure, kind=same[0].kind, location=same[0].location, trigger="project")
    check.breaks.append(replace(failure, certain=is_certain))


def _difference(old: Mapping[str, Tensor], new: Mapping[str, Tensor]) -> Finding | None:
    """The most serious way in which the tensors differ."""
    both = [name for name in old if name in new]

    def finding(names: list[str], how: str, fix: str, certain: bool = True) -> Finding:
        message = f"{len(names):,} of its {counted(len(old), 'tensor')} {how}: {listed(names, 2)}"
        return Finding("", message, fix, "checkpoint", evidence="measured", certain=certain)

    convert = "Load it on the current stack, save it again as a plain state dict, and check that."
    made_up = [name for name, it in new.items() if not it.digest]
    if names := [name for name in made_up if name not in old or old[name].digest]:
        return finding(names, "would be initialised at random, and not read from it", convert)
    if names := [name for name in both if old[name].shape != new[name].shape]:
        was, now = old[names[0]].shape, new[names[0]].shape
        return finding(names, f"would change shape, as from {was} to {now}", convert)
    if names := [name for name in both if old[name].dtype != new[name].dtype]:
        before, after = old[names[0]].dtype, new[names[0]].dtype
        fix = f"To keep it, pass torch_dtype=torch.{before} to from_pretrained."
        return finding(names, f"would load as {after}, and not as {before}", fix)
    if names := [n for n in both if old[n].digest and old[n].digest != new[n].digest]:
        return finding(names, "would have other values", convert)
    # A model's buffers, such as position_ids, come and go with the releases.
    if names := [name for name, it in old.items() if name not in new and not it.is_buffer]:
        fix = "Check the code that names these weights, such as LoRA targets and frozen layers."
        return finding(names, "would be renamed or dropped", fix, certain=False)
    return None
