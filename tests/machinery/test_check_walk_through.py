"""The first example of docs/check.md prints what the page shows."""

import manual
from in_process import typed


def test_each_line_that_the_page_shows_is_printed_in_that_order(user):
    user.write("requirements.txt", manual.blocks("check.md", "text")[0])
    user.write("train.py", manual.blocks("check.md", "python")[0])
    answer = typed(user, *manual.commands("check.md")[0])
    printed = answer.stdout.splitlines()
    for line in manual.blocks("check.md", "console")[0].splitlines():
        if line.strip() != "...":
            assert line in printed
            printed = printed[printed.index(line) + 1 :]
    assert answer.code == 1
