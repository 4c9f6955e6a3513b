"""What to do about a missing name, given its releases and whose code asked for it."""

import re

from torchmatrix.catalogue import bundled
from torchmatrix.explain import moves
from torchmatrix.explain.frames import module_at
from torchmatrix.explain.lifetimes import Lifetime, nearly, releases_not_asking
from torchmatrix.explain.scene import Scene
from torchmatrix.explain.symptoms import Diagnosis, Sighting
from torchmatrix.families import MOVE_WITH_TORCH, TORCH_FAMILY
from torchmatrix.releases.names import bundled_names
from torchmatrix.versions import release

_RESTART = "If a notebook or a server was running during the install, restart it."
# For a message that comes without its traceback.
_USUAL_IMPORTERS = {"triton.ops": "bitsandbytes"}


def out_of_range(
    lifetime: Lifetime, seen: Sighting, scene: Scene, *, is_named_surely: bool
) -> Diagnosis:
    """The installed release is from before the name came, or from after it went."""
    package, name = lifetime.package, lifetime.label
    span = lifetime.nearest_span(scene)
    is_too_old, is_too_new = lifetime.sides(span, scene)
    asker = seen.library if seen.library not in (package, "pip") else ""
    who = asker or (
        "The model's code" if seen.asker and seen.asker.is_from_the_hub else "This code"
    )
    specifier = span.specifier(is_too_old=is_too_old)
    pin = moves.move(scene, package, specifier)
    edit = f"Use {lifetime.moved_to} in its place." if lifetime.moved_to and is_too_new else None
    frame = seen.asker if asker else None
    own_range = frame and releases_not_asking(frame, lifetime.name, is_later=is_too_new)
    other = moves.move(scene, asker, own_range) if own_range else None
    if is_too_new:
        newer = other or (moves.upgrade(scene, asker) if asker else None)
        # An old torch is a far bigger move than a new release of its user, or an edit.
        is_heavy = MOVE_WITH_TORCH.fullmatch(package)
        fixes = [newer, pin, edit] if is_heavy else [pin, newer, edit]
        if package not in TORCH_FAMILY and MOVE_WITH_TORCH.fullmatch(package):
            fixes = [newer or upgrade_its_importer(name, scene), pin, edit]
    else:
        fixes = [pin, other]
    if asker == "torch" and package not in TORCH_FAMILY and MOVE_WITH_TORCH.fullmatch(package):
        fixes.insert(0, moves.reinstall_torch(scene))  # That brings back the release it requires.
    if unloaded := _unloaded(lifetime, seen, scene):
        fixes.append(f"If {package} is new enough already, add `import {unloaded}`.")
    if not pin:
        fixes.append(f"Install {package}{specifier}, on a Python that it has wheels for.")
    fix, *alternatives = filter(None, fixes)
    if is_too_old and is_too_new:
        title = f"{who} needs {package}{specifier}"
    elif is_too_old:
        title = f"{who} needs {package} {span.since} or later"
    else:
        title = f"{who} was written for {package} before {span.until}"
    doubt = "" if lifetime.is_known else ", as far as the index can tell"
    sides = ((f"<{span.since}", is_too_old), (f">={span.until}", is_too_new))
    installed = scene.versions.get(package)
    has = f" The log shows {package} {installed}." if installed else ""
    return Diagnosis(
        id=f"{lifetime.kind}-{'gone' if is_too_new else 'too-new'}[{lifetime.id}]",
        title=title,
        cause=f"{name} {span.in_words(package)}{doubt}.{has}",
        fix=fix,
        certain=is_named_surely and lifetime.is_known and not unloaded,
        alternatives=alternatives,
        other_causes=["The name may be of another class or package than the one in the index."],
        affected=", or ".join(f"{package} {side}" for side, is_so in sides if is_so),
        move=[f"{package}{specifier}"],
    )


def upgrade_its_importer(name: str, scene: Scene) -> str:
    """The fix when no frame shows which package asks for a name."""
    usual = (package for each, package in _USUAL_IMPORTERS.items() if name.startswith(each))
    if package := next(usual, None):
        return moves.upgrade(scene, package)
    return f"Upgrade the package that imports {name}: the last one in the whole traceback."


def outgrown(lifetime: Lifetime, theirs: str, seen: Sighting, scene: Scene) -> Diagnosis | None:
    """The library asks a subclass, an override or an old pickle for something new of its own."""
    package, since = lifetime.package, lifetime.nearest_span(scene).since
    if not since:
        return None
    installed = scene.versions.get(package)
    if installed and release(package, installed) < release(package, since):
        return None
    callers = (each.package for each in reversed(seen.frames))
    library = next((each for each in callers if each not in ("", package, "torch")), None)
    edit = (
        f"Let {theirs} accept {lifetime.keyword}."
        if lifetime.keyword
        else "If the object was unpickled, build it afresh and load only its state_dict."
    )
    lines = [
        moves.move(scene, package, f"<{since}"),
        moves.upgrade(scene, library) if library else None,
        edit,
    ]
    fix, *alternatives = filter(None, lines)
    return Diagnosis(
        id=f"written-before[{lifetime.id}]",
        title=f"{theirs} is from before {package} {since}",
        cause=f"{lifetime.label} came in {package} {since}, and {theirs} does not have it.",
        fix=fix,
        certain=bool(lifetime.keyword) and seen.library == package,
        alternatives=alternatives,
        other_causes=[f"Files of two releases of {package} are mixed. {_RESTART}"],
        affected=f"{package} >={since}",
        move=[f"{package}<{since}"],
    )


def signature_changed(
    lifetime: Lifetime, changed_in: str, seen: Sighting, scene: Scene
) -> Diagnosis | None:
    """A call lacks an argument, because a release added that parameter or stopped passing it."""
    package, installed = lifetime.package, scene.versions.get(lifetime.package)
    if not changed_in or (installed and release(package, installed) < release(package, changed_in)):
        return None
    is_new = lifetime.releases[-1][1]
    edit = f"Pass {lifetime.keyword}." if is_new else f"Give {lifetime.keyword} a default value."
    older = moves.move(scene, package, f"<{changed_in}")
    newer = moves.upgrade(scene, seen.library) if seen.library not in ("", package) else None
    lines = [newer, edit, older] if package in TORCH_FAMILY else [older, newer, edit]
    fix, *alternatives = filter(None, lines)
    return Diagnosis(
        id=f"written-before[{lifetime.id}]",
        title=f"This code was written for {package} before {changed_in}",
        cause=f"{lifetime.label} {'came' if is_new else 'went'} in {package} {changed_in}.",
        fix=fix,
        certain=False,
        alternatives=alternatives,
        other_causes=["The argument was simply left out."],
        affected=f"{package} >={changed_in}",
        move=[f"{package}<{changed_in}"],
    )


def pickled_before_the_index(lifetime: Lifetime, cls: str) -> Diagnosis:
    """A layer lacks an attribute that its __init__ sets in every indexed release."""
    oldest = lifetime.releases[0][0]
    return Diagnosis(
        id=f"written-before[{lifetime.id}]",
        title=f"This {cls} may have been pickled by a torch before {oldest}",
        cause=f"{lifetime.name} is in every torch since {oldest}. Unpickling a whole model does "
        "not run __init__, so its layers lack the attributes that came later.",
        fix="Build the model afresh, and load only the old model's state_dict into it.",
        certain=False,
        alternatives=["Load it with the torch that saved it."],
        other_causes=[f"{cls} is a class of your own."],
    )


def should_be_there(lifetime: Lifetime, seen: Sighting, scene: Scene) -> Diagnosis:
    """The installed release should have the name, or asks itself for it."""
    package, name = lifetime.package, lifetime.label
    oldest, installed = bundled_names().releases(package)[0], scene.versions.get(package)
    is_older = installed and release(package, installed) < release(package, oldest)
    if seen.library == package:
        return mixed(package, f"{package} asks itself for {name}", scene)
    if module := _unloaded(lifetime, seen, scene):
        return _not_imported(module)
    may_be_older = is_older or (not installed and moves.installable(scene, package, [oldest]))
    if not lifetime.is_partial and may_be_older:
        smallest = moves.move(scene, package, f">={oldest}") if is_older else None
        return Diagnosis(
            id=f"{lifetime.kind}-too-new[{lifetime.id}]",
            title=f"{package} is older than {oldest}",
            cause=f"{name} is in every release of {package} since {oldest}.",
            fix=smallest or moves.upgrade(scene, package),
            certain=bool(is_older),
            alternatives=[moves.reinstall(scene, package)],
            other_causes=[f"The install is damaged, or a file of yours hides {package}."],
            move=[f"{package}>={oldest}"],
        )
    return mixed(package, f"The installed {package} should have {name}", scene)


def never_existed(
    name: str, package: str, seen: Sighting, scene: Scene, *, is_shadowed: bool
) -> Diagnosis:
    """No release has it, or the module that was imported is not the package's."""
    top, releases = name.partition(".")[0], bundled_names().releases(package)
    if is_shadowed:
        is_inside = seen.library == package or bool(module_at(seen["path"]))
        rename = f"Rename any file or folder of yours that is called {top}.py or {top}."
        return Diagnosis(
            id=f"shadowed[{top}]",
            title=f"{top} is only half imported, or is not the installed package",
            cause=f"This is not a matter of versions. A file of yours hides {top} or a module "
            "that it imports, or an earlier import of it failed in the same process.",
            fix=moves.reinstall(scene, package) if is_inside else rename,
            certain=False,
            alternatives=[rename, _RESTART],
        )
    installed = scene.versions.get(package)
    if seen.library == package:
        return mixed(package, f"{package} asks itself for {name}", scene)
    if installed and release(package, installed) > release(package, releases[-1]):
        unknown = f"{package} {installed} is newer than the index. {bundled.how_to_update()}"
    else:
        unknown = f"It is from a fork or a nightly, or from before {package} {releases[0]}."
    if seen.library:  # A published package has no such typo.
        return Diagnosis(
            id=f"never-existed[{name}]",
            title=f"{seen.library} was written for a {package} that is not in the index",
            cause=f"None of {package} {releases[0]} to {releases[-1]} has {name}.",
            fix=moves.upgrade(scene, seen.library),
            certain=False,
            other_causes=[unknown],
        )
    parent, _, bare = name.rpartition(".")
    view = bundled_names().at({package: installed or releases[-1]})
    meant = re.search(r"Did you mean: '(\w+)'", seen.after[:400])
    siblings = view.members(found) if (found := view.find(parent)).state == "found" else []
    close = nearly(bare, siblings) or next(iter(bundled_names().owners(package, bare)), None)
    typo = f"Write {close or (meant and meant[1])} in its place, if that is what was meant."
    if not close:
        return of_no_release(name, package, scene, typo if meant else None)
    return Diagnosis(
        id=f"never-existed[{name}]",
        title=f"No release of {package} has {name}",
        cause=f"It is in none of {package} {releases[0]} to {releases[-1]}, so it is probably a "
        "typo, and not a matter of versions.",
        fix=typo,
        certain=False,
        other_causes=[unknown],
    )


def of_no_release(what: str, package: str, scene: Scene, typo: str | None = None) -> Diagnosis:
    """No indexed release has it, and it is no slip for anything that one has."""
    releases = bundled_names().releases(package)
    kinds = "a fork or a Git commit"
    if package == "transformers":
        kinds = f"a fork, a Git commit or a release before {releases[0]}"
    fork = f"Install the {package} that this project ships or requires, which may be {kinds}."
    # The index starts long after the first release of these, and forks of them are rare.
    older = f"Install the {package} that this code was written for, from before {releases[0]}."
    lines = [older, fork] if package in TORCH_FAMILY else [fork]
    return Diagnosis(
        id=f"never-existed[{what}]",
        title=f"This code was written for a {package} that is not in the index",
        cause=f"None of {package} {releases[0]} to {releases[-1]} has {what}.",
        fix=lines[0],
        certain=False,
        alternatives=[*lines[1:], typo, moves.upgrade(scene, package)],
        other_causes=[f"The name is misspelled, or a file of yours hides {package}."],
    )


def _unloaded(lifetime: Lifetime, seen: Sighting, scene: Scene) -> str:
    """The submodule that was asked for as an attribute, if it has to be imported first."""
    package = lifetime.package
    view = bundled_names().at(
        {package: scene.versions.get(package) or bundled_names().releases(package)[-1]}
    )
    return view.find(lifetime.name).unloaded if "has no attribute" in seen.found[0] else ""


def _not_imported(module: str) -> Diagnosis:
    return Diagnosis(
        id=f"not-imported[{module}]",
        title=f"{module} was not imported",
        cause="It exists, but importing its parent does not load it.",
        fix=f"import {module}",
        certain=False,
    )


def mixed(package: str, sign: str, scene: Scene) -> Diagnosis:
    """Files of two releases are in use, of which `sign` is the evidence."""
    return Diagnosis(
        id=f"mixed-install[{package}]",
        title=f"The install of {package} is mixed or damaged",
        cause=f"{sign}, so files of two releases may be in use. {_RESTART}",
        fix=moves.reinstall(scene, package),
        certain=False,
    )
