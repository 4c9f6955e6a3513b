"""One rank's process, watched from outside so that its death or silence can be reported."""

import json
import os
import platform
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from torchmatrix.doctor.launch import Place
from torchmatrix.doctor.model import Rank
from torchmatrix.doctor.script_process import ScriptProcess
from torchmatrix_probe.run_files import write_whole
from torchmatrix_probe.runner.events import shorten
from torchmatrix_probe.scripts.collectives import PLAN, STAGES


class RankProcess(ScriptProcess):
    def __init__(
        self,
        python: Path,
        place: Place,
        timeout: float,
        gpus_asked_for: int,
        given: Mapping[str, str] = os.environ,
    ) -> None:
        # torch's own limit is the longer: its error names no rank.
        limit = min(4 * timeout + 60, 86_400)
        super().__init__(python, ["collectives", str(limit)], {**given, **place.variables})
        self._new = Rank(place.rank, "waiting", host=platform.node(), gpus_asked_for=gpus_asked_for)

    def begin(self, backend: str, token: str) -> None:
        """Let the rank start its rendezvous."""
        write_whole(self.folder / PLAN, json.dumps({"backend": backend, "token": token}).encode())

    def look(self) -> Rank:
        """Return the rank's present state."""
        has_ended, rank = self.has_ended(), self._new
        for event in self.events():
            if event["event"] in STAGES:
                rank = replace(rank, stage=event["event"], **event.get("facts", {}))
            elif "errors" in event:
                detail = shorten(event["detail"], 6000)
                return replace(rank, state="failed", error=event["message"], detail=detail)
        if rank.stage == "done":
            return replace(rank, state="done")
        if has_ended:
            how, last_words = self.ending()
            return replace(rank, state="died", error=how, detail=last_words)
        return replace(rank, waiting_in=self.waiting_in(), detail=shorten(self.stack(), 6000))
