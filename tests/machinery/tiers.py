"""Which tests `scripts/test` leaves to `scripts/test --all`.

The quick tier has to end in 3 minutes on 2 cores. It has every test that runs in pytest's own
process, and for each feature a few that start the real command, which takes seconds each time.
"""

from pathlib import Path

HERE = Path(__file__).parent
# These need a browser, Slurm or a download.
SLOW_FIXTURES = {"tab", "cluster", "actionlint", "python37"}
# Of the tests that have the `user` fixture, those in the quick tier: each file's, by the start of
# their names after `test_`. An empty start takes the whole file.
QUICK_WITH_A_USER = {
    "across_stacks": ["every_stack_reads"],
    "bisect": ["a_new_case_joins"],
    "cache": ["cleaning_deletes_only", "two_runs_at_once"],
    "cached_files": ["an_edit_in_exec"],
    "check": ["no_difference_is_green"],
    "check_resolving": ["a_pin_at_the_end"],
    "editing_the_probe": [""],
    "existing_interpreters": ["an_environment_with_no_pytest", "plain_pytest_selects"],
    "exit_zero": ["a_test_that_failed_only_once"],
    "faults": ["a_greedy_case"],
    "forks": ["a_crash_at_exit", "forked_and_fresh_verdicts_agree"],
    "gpu_hosts": ["a_gpu_with_no_kernels"],
    "grid": ["each_status"],
    "init": ["what_the_pages_command_writes"],
    "locks": ["a_run_uses_the_lock", "offline_runs"],
    "lookup": ["a_bundled_name", "another_package", "update_index"],
    "map_update": ["only_the_missing_cells"],
    "no_deps": ["a_record_expects"],
    "no_false_green": ["no_case_is_lost", "ranks_that_never_ran"],
    "output_folders": ["an_earlier_publication", "plain_pytest_refuses"],
    "private_copies": ["a_set_up_sees_no_earlier_build"],
    "project_indexes": ["an_outage_that_only"],
    "projects": ["a_source_cannot_replace"],
    "rank_imports": [""],
    "reports": ["a_stand_in_never_counts"],
    "resolution": ["partners_and_dependencies", "conda_forge_supplies", "a_build_that_never"],
    "result_cache": ["only_the_file_that_was_edited"],
    "secrets": ["a_run_and_all"],
    "sessions": ["listing_and_tags", "the_sessions_of_one", "exec_and_shell"],
    "shards": ["the_pages_shards_agree"],
    "slurm": ["with_no_slurm"],
    "suggest": ["a_stack_is_not_green"],
    "verdicts": ["whatever_a_case_does", "surprises_go_either_way", "an_absent_package"],
    "workflows": ["the_nights_of_a_repository"],
}


def is_slow(item):
    if HERE not in item.path.parents or SLOW_FIXTURES & set(item.fixturenames):
        return True
    starts = QUICK_WITH_A_USER.get(item.path.stem.removeprefix("test_"), [])
    is_chosen = item.name.removeprefix("test_").startswith(tuple(starts))
    return "user" in item.fixturenames and not is_chosen
