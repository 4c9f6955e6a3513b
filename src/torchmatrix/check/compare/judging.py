"""Walk through one test's or process's events on both stacks, and find what differs first."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from torchmatrix.check.compare import distances, layers, long_training, tokens
from torchmatrix.check.compare.distances import Gap, Ruler, Tensor, distance, percent
from torchmatrix.check.compare.model import Difference, Numbers, Stage
from torchmatrix.findings import Location
from torchmatrix_probe.compare.pairing import pair_names, pair_values
from torchmatrix_probe.compare.storage import MOST_TENSOR_BYTES, STEPS, Event

Events = Mapping[str, Event]

# A gradient this much smaller than the largest is rounding noise, as an attention key's bias's is.
_NEGLIGIBLE = 1e-3
# A difference this large is not called equal, though rounding errors may grow to it.
_TOO_NOISY = 0.25
# Fewer random elements than this can be alike by chance.
_ENOUGH_ELEMENTS = 64
_NEVER_MADE = {"backward": "backward pass", "step": "optimizer step"}


class Sides(NamedTuple):
    """One event in each run. Only `before` and `after` are always there."""

    before: Event
    after: Event
    noisy: Event
    plain_before: Event
    plain_after: Event

    def pairs(self, group: str) -> Iterator[tuple[str, Tensor, Tensor, Tensor | None]]:
        """Each tensor's name, and its description before, after and with rounding errors."""
        before, after = self.before.get(group, {}), self.after.get(group, {})
        pair = pair_values if group in ("inputs", "outputs") else pair_names
        for name, other in pair(before, after).items():
            yield name, before[name], after[other], self.noisy.get(group, {}).get(name)

    def drew_alike(self, when: str) -> bool:
        """Whether both stacks' generators were in the same state."""
        return bool(self.before.get(when) == self.after.get(when))

    @property
    def location(self) -> Location | None:
        """The project's line, as it is after any --fix."""
        return _location(self.after or self.before)


@dataclass
class Judge:
    """Compares `before` with `after`. The other runs tell what is random and what is rounding."""

    ruler: Ruler
    before: Events
    after: Events
    noisy: Events = field(default_factory=dict)
    plain_before: Events = field(default_factory=dict)
    plain_after: Events = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._found = Numbers()
        # False once the stacks have drawn different random numbers between two events.
        self._is_in_step = True
        # Whether a generation went another way by chance, so that all it leads to may.
        self._has_parted = False
        self._has_run_a_model = self._follows_the_loss = False
        # A result is as exact as the coarsest dtype in its model, and a loss as that in any.
        self._rulers: dict[str, Ruler] = {}
        self._for_training = self.ruler
        # The models seen so far, and whether any had to be given the current stack's weights.
        self._models: set[str] = set()
        self._has_replaced_weights = False
        # The weights that a backward pass has shown on both stacks.
        self._shared_weights: set[str] = set()
        self._failed_models: set[str] = set()
        self._unseeded_loaders: set[str] = set()
        # By model, what would account for another output: a difference, or words for a doubt.
        self._suspects: dict[str, Difference | str] = {}

    def judge(self) -> Numbers:
        """Judge every event, apart from those that follow from a difference."""
        others = (self.after, self.noisy, self.plain_before, self.plain_after)
        judges = {
            "loader": self._loader,
            "batch": self._batch,
            "backward": self._backward,
            "step": self._step,
        }
        for key, event in self.before.items():
            if event["kind"] in ("loss", "order"):
                continue
            sides = Sides(event, *(each.get(key, {}) for each in others))
            if event["kind"] == "rates":
                self._rates(sides)
                continue
            if not sides.after:
                if event.get("is_needed") and self._found.is_clean:
                    what = _NEVER_MADE.get(event["kind"], f"call of {event['name']}")
                    self._doubt(sides, f"the candidate did not make this {what}")
                continue
            self._is_in_step &= sides.drew_alike("draws_before")
            if judges.get(event["kind"], self._call)(sides):
                self._found.equal[event["kind"]] = self._found.equal.get(event["kind"], 0) + 1
        stopped = [
            e for k, e in self.plain_before.items() if e.get("is_needed") and k not in self.before
        ]
        if stopped and self._found.is_clean:
            why = "with another seed and no dropout, the current stack did not get this far"
            self._found.doubts.append((why, _location(stopped[0])))
        if self._found.is_clean:
            self._later_losses()
        self._found.plots.losses = [_losses(self.before), _losses(self.after)]
        return self._found

    @property
    def _trains_alike(self) -> bool:
        """Whether the steps that were not recorded had the same data on both stacks."""
        return self._is_in_step and not self._found.passed_over

    def _later_losses(self) -> None:
        tolerance = self._for_training.tolerance({"dtype": "float32"}, is_trained=True)
        runs = [self.before, self.after, self.noisy]
        if found := long_training.first_other_loss(runs, tolerance, self._trains_alike):
            message = f"the first steps are the same, but {found[1]}"
            self._found.differences.append(
                Difference("training", "loss", message, _location(found[0]))
            )
        elif not self._trains_alike and len(_losses(self.before)) > STEPS:
            self._pass_over(f"training after step {STEPS}")

    def _rates(self, sides: Sides) -> None:
        """A schedule is exact, unless it follows the loss: then the noise moves it too."""
        was, now, again = ((each or sides.before)["rates"] for each in sides[:3])
        self._follows_the_loss |= again != was
        allowed = self.ruler.given or 1e-6
        pairs = zip(was, now, strict=False)
        is_same = all(math.isclose(a, b, rel_tol=allowed, abs_tol=1e-12) for a, b in pairs)
        if not (is_same or self._follows_the_loss) and self._found.is_clean:
            message = f"step {sides.before['count'] + 1} has the learning rates {now}, not {was}"
            self._found.differences.append(
                Difference(
                    "optimizer", "optimizer", message, sides.location, certain=self._trains_alike
                )
            )

    def _loader(self, sides: Sides) -> bool:
        was, now = sides.before.get("length"), sides.after.get("length")
        if was != now and self._found.is_clean and not self._has_parted:
            message = f"the DataLoader's data set has {now} items, where it had {was}"
            if sides.plain_before.get("length", was) == was:
                self._add(sides, "data", "input", message, is_settled=True)
        if not sides.drew_alike("draws_after"):
            self._unseeded_loaders.add(sides.before["key"])
        return False

    def _batch(self, sides: Sides) -> bool:
        if not self._found.is_clean:
            return False
        is_seeded = sides.before["key"].rpartition(" batch")[0] not in self._unseeded_loaders
        where = f"batch {sides.before['count'] + 1} of the DataLoader"
        difference, is_usable = self._data(
            sides, where, is_seeded and sides.drew_alike("draws_after")
        )
        self._found.differences += [difference] if difference else []
        return is_usable and not difference and bool(sides.before["inputs"])

    def _data(self, sides: Sides, where: str, drew_alike: bool) -> tuple[Difference | None, bool]:
        """The first real difference in the data, and whether what is random was made the same."""
        event, is_usable = sides.before, True
        for name, before, after, noisy in sides.pairs("inputs"):
            # Data that a model gave has the model's errors.
            is_trained = bool(event["updates"]) and event["kind"] != "batch"
            gap = self.ruler.gap(before, after, noisy, is_trained=is_trained)
            if not gap:
                continue
            if distances.is_pixel_rounding(before, gap):
                is_usable &= bool(after.get("is_replayed"))
                self._pass_over("the last bit of 8-bit pixels, which the stacks round differently")
                continue
            is_certain: bool | None = True
            if gap.is_noise or self._has_parted:
                is_certain = None
            elif before.get("is_random") and gap.kind != "dtype":
                is_certain = self._is_more_than_chance(sides, name, after, drew_alike)
            if is_certain is None:
                is_usable &= bool(after.get("is_replayed")) or (
                    gap.size < _TOO_NOISY and gap.is_noise
                )
                self._pass_over("random inputs (both stacks were given the same ones)")
                continue
            what = f"item {name}" if name.isdigit() else name
            what = "" if len(event["inputs"]) == 1 and name.isdigit() else f"{what} of "
            message = f"the data differs: {what}{where} {gap.words}"
            if not is_certain:
                message += ". It is random, but both stacks had the same seed"
            difference = Difference("data", "input", message, sides.location, certain=is_certain)
            is_given = not (before.get("is_random") or self._has_run_a_model)
            difference.is_settled = is_given or gap.kind == "dtype"
            # A mask in another form is no difference, if the model makes the same of it.
            if gap.kind != "shape" or event["kind"] == "batch":
                return difference, True
            self._suspects.setdefault(event["model"], difference)
        return None, is_usable

    def _is_more_than_chance(
        self, sides: Sides, name: str, after: Tensor, drew_alike: bool
    ) -> bool | None:
        """For random data that differs: True if surely, False if perhaps, and None if not."""
        before = sides.before["inputs"][name]
        reseeded = sides.plain_before.get("inputs", {}).get(name)
        again = sides.noisy.get("inputs", {}).get(name)
        if distances.is_another_scale(before, after):
            return True
        has_drifted = sides.before["updates"] >= STEPS and sides.before["kind"] != "batch"
        if has_drifted or not drew_alike or (again and self.ruler.gap(before, again)):
            return None
        size, by_chance = distance(before, after), distance(before, reseeded or before) or math.inf
        if size < by_chance / 2 < math.inf and math.prod(before["shape"]) >= _ENOUGH_ELEMENTS:
            return True
        if not self._is_in_step:
            return None
        return not (size == by_chance or 0.8 < size / by_chance < 1.25)

    def _call(self, sides: Sides) -> bool:
        event, found = sides.before, self._found
        model, name = event["model"], event["name"]
        inner = [each["output"] for each in event.get("layers", {}).values()]
        seen = [*inner, *event["inputs"].values(), *event["outputs"].values()]
        seen += [each for each in event.get("weights", {}).values() if "is_a_buffer" not in each]
        self._rulers[model] = self._rulers.get(model, self.ruler).after(seen)
        self._for_training = self._for_training.after(seen)
        is_downstream = not found.is_clean
        if model in self._failed_models or (is_downstream and event["updates"]):
            self._add_effects(sides)
            return False
        data, is_usable = self._data(
            sides, f"the input of {name}", sides.drew_alike("draws_before")
        )
        if data and is_downstream:
            self._add_effects(sides)
            return False
        self._has_run_a_model |= event["kind"] != "transform"
        difference = data or self._weights(sides) or self._outputs(sides, is_usable)
        if not found.plots.layers or (difference and not found.differences):
            found.plots.layers = layers.by_layer(event, sides.after, self._rulers[model])
            found.plots.model = name
        if isinstance(difference, Difference):
            found.differences.append(difference)
            self._add_effects(sides)
        elif difference and not is_downstream:
            self._doubt(sides, f"{name} could not be compared: {difference}")
        self._failed_models |= {model} if difference else set()
        return not difference and any(sides.pairs("outputs"))

    def _weights(self, sides: Sides) -> Difference | None:
        event, differing = sides.before, []
        unpaired = {n for n, each in event.get("weights", {}).items() if each.get("is_random")}
        # A model that is new after some training may be a copy made before weights were replaced.
        is_new = event["model"] not in self._models
        is_alike = self._trains_alike and not (is_new and self._has_replaced_weights)
        self._models.add(event["model"])
        for name, before, after, noisy in sides.pairs("weights"):
            gap = self.ruler.gap(before, after)
            if not gap or after.get("is_replayed"):
                unpaired.discard(name)
            if gap and before.get("is_random") and gap.kind != "dtype":
                size, place = gap.size, name.rpartition(".")[0] or event["name"]
                gap = self._as_loaded(sides, name, before, after, gap)
                self._has_replaced_weights |= not event["updates"]
                what = f"{name} of {event['name']}"
                if not gap and event["updates"] and not (is_new and 1 < size < math.inf):
                    ruler = self._for_training
                    if late := long_training.trained_gap(ruler, before, after, noisy, is_alike):
                        message = f"after {event['updates']:,} updates, {what} {late.words}"
                        return Difference("training", place, message, sides.location)
                elif not gap and before["shape"][1:] and distances.is_another_scale(before, after):
                    sizes = distances.typical(after), distances.typical(before)
                    message = "{} starts at random with values near {:.2g}, and did near {:.2g}"
                    message = message.format(what, *sizes)
                    return Difference(
                        "training", place, message, sides.location, certain=False, is_settled=True
                    )
            if gap:
                differing.append((before.get("is_a_buffer") or gap.kind == "shape", name, gap))
        if unpaired:
            self._suspects[event["model"]] = (
                f"its random weights, such as {min(unpaired)}, were renamed or reshaped, or "
                f"are beyond the {MOST_TENSOR_BYTES // 10**9} GB that is kept"
            )
        if not differing:
            return None
        # Buffers and layouts change between releases, so they count only if the output does.
        is_only_suspect, name, gap = min(differing, key=lambda each: bool(each[0]))
        more = f". In all, {len(differing):,} of its tensors differ" if differing[1:] else ""
        message = f"the weights as loaded differ: {name} of {event['name']} {gap.words}{more}"
        stage: Stage = "dtype" if gap.kind == "dtype" else "weights"
        place = name.rpartition(".")[0] or event["name"]
        difference = Difference(
            stage, place, message, sides.location, is_settled=not is_only_suspect
        )
        if is_only_suspect:
            self._suspects.setdefault(event["model"], difference)
        return None if is_only_suspect else difference

    def _as_loaded(
        self, sides: Sides, name: str, before: Tensor, after: Tensor, gap: Gap
    ) -> Gap | None:
        """Random weights may differ, unless only one of the stacks took them from a file."""
        if before["was_saved"] and sides.after["has_saved"] and not after["was_saved"]:
            return Gap(gap.kind, f"is not what was saved, and {gap.words}")
        first = sides.plain_after.get("weights", {}).get(name)
        is_fixed = first and first["sketch"] == after["sketch"] and distances.norm(after)
        is_new = not (before["was_saved"] or sides.before["updates"] or "is_a_buffer" in before)
        if (
            is_fixed
            and is_new
            and len(after["shape"]) > 1
            and name in sides.plain_before["weights"]
        ):
            return Gap(gap.kind, "is the same with any seed, where it was random")
        return None

    def _outputs(self, sides: Sides, is_usable: bool) -> Difference | str | None:
        """The difference, or words for why the outputs cannot be compared, or None if equal."""
        event, is_trained = sides.before, bool(sides.before["updates"])
        pairs = list(sides.pairs("outputs"))
        if is_generation := "tokens" in event and "tokens" in sides.after:
            own, other, noisy = ((each.get("steps") or [None])[0] for each in sides[:3])
            pairs = [("logits", own, other, noisy)] if own and other else []
        elif event["outputs"] and not pairs:
            return "its outputs have nothing in common"
        ruler = self._rulers[event["model"]]
        gaps = [(name, ruler.gap(a, b, c, is_trained=is_trained)) for name, a, b, c in pairs]
        real = [(name, gap) for name, gap in gaps if gap and not gap.is_noise]
        if real and not is_usable:
            return "its inputs differ by chance or by rounding, and could not be made the same"
        if real and event["model"] in self._suspects:
            return self._suspects[event["model"]]
        draws_alike = sides.drew_alike("draws_after") or is_generation
        if real and not draws_alike and real[0][1].kind != "dtype":
            return "it draws random numbers, and in another way on each stack"
        if real:
            return self._in_a_layer(sides, *real[0])
        if any(gap and gap.size > _TOO_NOISY for _, gap in gaps):
            return "its output changes as much between two runs on the current stack"
        paired = {name for name, *_ in pairs}
        lost = [name for name in event["outputs"] if name not in paired and "." not in name]
        if lost and not is_generation:
            message = f"{event['name']} no longer returns its output {lost[0]}"
            return Difference("layer", event["name"], message, sides.location, certain=False)
        rates = [each.get("dropout") for each in (sides.after, event)]
        if None not in rates and rates[0] != rates[1]:
            message = "{} applies dropout at the rates {}, where they were {}"
            message = message.format(event["name"], *rates)
            return Difference("layer", event["name"], message, sides.location, is_settled=True)
        return self._generation(sides) if is_generation and is_usable else None

    def _in_a_layer(self, sides: Sides, output: str, gap: Gap) -> Difference:
        name = sides.before["name"]
        if sides.before["kind"] == "transform":
            message = f"the data differs: what {name} makes of the same input {gap.words}"
            return Difference("data", "input", message, sides.location, name)
        origin = layers.first_that_differs(
            sides.before, sides.after, sides.noisy, self._rulers[sides.before["model"]]
        )
        stage: Stage = "dtype" if (origin.gap if origin else gap).kind == "dtype" else "layer"
        if not origin:
            what = "the output" if output == "0" else f"the output {output}"
            message = f"from the same input and weights, {what} of {name} {gap.words}"
            return Difference(stage, name, message, sides.location, name)
        layer, location = origin.layer, _location(origin.layer) or sides.location
        called = f"{origin.path} ({layer['name']})"
        if origin.caller is None:
            message = f"the first layer that differs is {called}: its output {origin.gap.words}"
            return Difference(stage, origin.path, message, location, layer["name"])
        kind = sides.before["layers"].get(origin.caller, {}).get("name", name)
        caller = f"{origin.caller} ({kind})" if origin.caller else name
        message = (
            f"the first layer that differs is {caller}: what it gives {called} {origin.gap.words}"
        )
        return Difference(stage, origin.caller or name, message, location, kind)

    def _generation(self, sides: Sides) -> Difference | None:
        parting = tokens.why_they_part(
            sides.before, sides.after, sides.noisy, self._rulers[sides.before["model"]]
        )
        if parting and parting.cause == "real":
            message = f"{sides.before['name']}.generate {parting.words}"
            return Difference("generate", "generate", message, sides.location, "generate")
        if parting:
            self._has_parted = True
            is_a_tie = parting.cause == "tie"
            self._pass_over("tokens after a tie within rounding" if is_a_tie else "sampled tokens")
        return None

    def _add_effects(self, sides: Sides) -> None:
        """Say what the last difference does to a model's results, once for each kind of result."""
        if not self._found.differences or sides.before["kind"] == "transform":
            return
        effects, told = self._found.differences[-1].effects, []
        if "tokens" in sides.before:
            is_own = self._found.differences[-1].stage == "generate"
            if is_own or "probabilities" not in sides.before:
                told = tokens.as_text(sides.before, sides.after)
        else:
            for name, before, after, _ in sides.pairs("outputs"):
                size, what = distance(before, after), "output" if name.isdigit() else name
                what = f"the {what} of {sides.before['name']}"
                if (
                    self._rulers[sides.before["model"]].tolerance(before) < size < math.inf
                    and not told
                ):
                    told = [f"as a result, {what} differs by {percent(size)}"]
        if told and not any(each[:6] == told[0][:6] for each in effects):
            effects += told

    def _backward(self, sides: Sides) -> bool:
        if not self._found.is_clean:
            return False
        for _, before, after, noisy in sides.pairs("outputs"):
            gap = self._for_training.gap(
                before, after, noisy, is_trained=bool(sides.before["updates"])
            )
            if gap and not gap.is_noise:
                message = f"the loss that backward() is given {gap.words}"
                self._add_unless_random(sides, gap, "loss", message)
                return False
        self._shared_weights |= sides.before["gradients"].keys() & sides.after["gradients"].keys()
        return self._gradients(sides, "the loss is the same, but the gradient")

    def _gradients(self, sides: Sides, start: str) -> bool:
        floor, differing, is_too_noisy = _floor(sides.before), [], False
        # A backward pass comes to the last layer first.
        for name, before, after, noisy in reversed(list(sides.pairs("gradients"))):
            if before or after:
                nothing = distances.zeros_like(before or after)
                noisy = noisy or (nothing if name in sides.noisy.get("gradients", ()) else None)
                gap = self._for_training.gap(
                    before or nothing, after or nothing, noisy, is_trained=True, floor=floor
                )
                if gap and gap.kind != "shape" and not gap.is_noise:
                    differing.append((name, gap))
                elif gap and gap.is_noise and gap.size > 2 * _TOO_NOISY and before:
                    is_too_noisy |= distances.typical(before) > 100 * floor
        if is_too_noisy and not differing:
            self._doubt(sides, "the gradients change as much between two runs on the current stack")
        if differing:
            name, gap = differing[0]
            more = f". In all, {len(differing):,} gradients differ" if differing[1:] else ""
            message = f"{start} of {_weight(name)} {gap.words}{more}"
            path = name.partition(" ")[0]
            place = path.rpartition(".")[0] or path or "gradient"
            self._add_unless_random(sides, gap, place, message)
        return not (differing or is_too_noisy)

    def _step(self, sides: Sides) -> bool:
        event = sides.before
        start = "when the optimizer steps, the gradient"
        if not (self._found.is_clean and self._gradients(sides, start)):
            return False
        kinds = dict.fromkeys(each["name"] for each in (event, sides.after))
        step = f"step {event['count'] + 1} of {', now '.join(kinds)}"
        own, others = event["gradients"], sides.after["gradients"]
        for name in sorted((own.keys() ^ others.keys()) & self._shared_weights):
            if own.get(name) or others.get(name):
                message = f"{step} updates {_weight(name)} on only one of the stacks"
                self._add(sides, "optimizer", "optimizer", message, is_settled=True)
                return False
        for name, before, after, _ in sides.pairs("options"):
            for option in sorted(before.keys() & after.keys()):
                was, now = before[option], after[option]
                is_close = isinstance(was, float) and isinstance(now, float)
                if was != now and not (
                    is_close and math.isclose(was, now, rel_tol=self._for_training.given or 1e-6)
                ):
                    message = f"{step} has {option}={now} for {_weight(name)}, where it had {was}"
                    self._add(sides, "optimizer", "optimizer", message, is_settled=True)
                    return False
        floor, updates = _floor(event), [_updates(each) for each in sides[:3]]
        for name, other in pair_names(updates[0], updates[1]).items():
            gradient = event["gradients"].get(name)
            # Adam takes a full step along a gradient that is only noise.
            if gradient and 0 < distances.typical(gradient) < floor:
                continue
            tolerance = self._for_training.tolerance(updates[0][name], is_trained=True) or 1.0
            least = 4 * distances.rounding(event["after"][name]) / tolerance
            changes = updates[0][name], updates[1][other], updates[2].get(name)
            gap = self._for_training.gap(*changes, is_trained=True, floor=least)
            if gap and gap.kind != "shape" and not gap.is_noise:
                if gradient and not sides.after["gradients"].get(other):
                    message = f"{step} skips {_weight(name)}, whose gradient is None and was zero"
                    self._add(sides, "no gradient", "optimizer", message, is_settled=True)
                    return False
                change = f"a change to {_weight(name)} that {gap.words}"
                message = f"from the same gradient, {step} makes {change}"
                self._add(sides, "optimizer", "optimizer", message)
                return False
        return True

    def _add(
        self, sides: Sides, stage: Stage, place: str, message: str, is_settled: bool = False
    ) -> None:
        subject = sides.before["name"]
        self._found.differences.append(
            Difference(stage, place, message, sides.location, subject, is_settled=is_settled)
        )

    def _add_unless_random(self, sides: Sides, gap: Gap, place: str, message: str) -> None:
        """Random targets reach a loss without passing through anything that is recorded."""
        if (self._is_in_step and not self._has_parted) or gap.is_scaled:
            self._add(sides, "gradient", place, message)
        else:
            self._doubt(sides, f"{message}; but the stacks drew other random numbers before it")

    def _doubt(self, sides: Sides, why: str) -> None:
        self._found.doubts.append((why, sides.location))

    def _pass_over(self, what: str) -> None:
        self._found.passed_over += [] if what in self._found.passed_over else [what]


def _location(event: Event) -> Location | None:
    return Location(event["file"], event["line"]) if event["file"] else None


def _weight(name: str) -> str:
    """The probe names a tensor "path number", or " shape number" if it is no model's."""
    return name.partition(" ")[0] or f"a tensor of the shape{name.rpartition(' ')[0]}"


def _floor(event: Event) -> float:
    gradients = filter(None, event["gradients"].values())
    return _NEGLIGIBLE * max(map(distances.typical, gradients), default=0.0)


def _updates(event: Event) -> dict[str, Tensor]:
    starts = event.get("before", {})
    return {
        name: distances.change(starts[name], after)
        for name, after in event.get("after", {}).items()
        if starts.get(name) and starts[name]["shape"] == after["shape"]
    }


def _losses(events: Events) -> list[float]:
    """The losses from the first line that calls backward(), up to one that is not finite."""
    losses = [each for each in events.values() if each["kind"] == "loss"]
    values = [each["value"] for each in losses if _location(each) == _location(losses[0])]
    return values[: next((at for at, it in enumerate(values) if not math.isfinite(it)), None)]
