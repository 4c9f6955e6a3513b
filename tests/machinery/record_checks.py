"""What the catalogue asks of its records before they have been measured."""

KINDS = {
    *("name-gone", "removed-api", "changed-default", "binary-mismatch", "install", "checkpoint"),
    *("extension-build", "jit-export-compile", "distributed", "determinism", "silent-wrong"),
}


def check_records(cases):
    for case in cases:
        assert case.has_record, case.id
        assert case.title, case.id
        assert bool(case.workaround) == bool(case.cost), case.id
    for failure in {case.failure.id: case.failure for case in cases if case.failure}.values():
        own = [case for case in cases if case.failure is failure]
        assert failure.id in [case.id for case in own], "it has no plain case"
        assert all([failure.title, failure.cause, failure.triggers]), failure.id
        assert all(source.startswith("https://") for source in failure.sources), failure.id
        assert failure.kind in KINDS, failure.id
        assert failure.move or any(case.workaround for case in own), failure.id
