"""What a merged run says of its hosts, and of why they ran no GPU case."""

from msgspec.structs import replace

from made_up import HOST, run, stack
from torchmatrix.report.facts import disputes
from torchmatrix.report.table import arrange
from torchmatrix.results.gpus import without_a_gpu_case
from torchmatrix.results.merging import merge_runs
from torchmatrix.results.model import Cell, Row
from torchmatrix.results.origins import Origins
from torchmatrix_probe.records.reasons import Reason


def in_two_containers(first, second):
    """They have one host name, and differ in their glibc."""
    runs = [
        replace(run(stack("a", Cell("import", verdict, ""))), id=run_id, host=host)
        for run_id, verdict, host in (
            ("1", first, HOST),
            ("2", second, replace(HOST, glibc="2.41")),
        )
    ]
    return merge_runs(runs)


def test_containers_with_one_name_are_two_hosts():
    merged = in_two_containers("pass", "crash")
    assert [host.glibc for host in Origins(merged).hosts] == ["2.36", "2.41"]
    [(_, _, said)] = disputes(arrange([merged]))
    assert "crash on host 2 (Linux x86_64, glibc 2.41" in said
    assert "pass on host 1 (Linux x86_64, glibc 2.36" in said


def test_a_pass_in_one_container_does_not_clear_an_error_in_the_other():
    [cell] = in_two_containers("error", "pass").stacks[0].cases
    assert [other.verdict for other in cell.others] == ["error"]


def why_no_gpu_case(*cells):
    rows = [Row(cell.id, gpus=1) for cell in cells]
    return without_a_gpu_case(run(stack("a", *cells, tags=["gpu"]), rows=rows))["a"]


def test_the_reason_for_no_gpu_case_does_not_depend_on_its_wording():
    absent = Cell("a", "not run", "GPUtil is not installed", reason=Reason.NO_PACKAGE)
    no_device = Cell("b", "not run", "no device", reason=Reason.NO_GPU)
    assert why_no_gpu_case(absent, no_device) == "no device"


def test_a_run_that_stored_no_reasons_gives_the_commonest_message():
    messages = {"a": "timm is not installed", "b": "needs a GPU", "c": "needs a GPU"}
    cells = [Cell(case_id, "not run", message) for case_id, message in messages.items()]
    assert why_no_gpu_case(*cells) == "needs a GPU"
