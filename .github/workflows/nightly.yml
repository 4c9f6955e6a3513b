name: Nightly

# No pull_request trigger, so a fork's code never reaches a self-hosted runner.
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  matrix:
    # Set the repository variable to a GPU runner's label. Without it, GPU cases are "not run".
    runs-on: ${{ vars.TORCHMATRIX_RUNNER || 'ubuntu-latest' }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install .
      - run: torchmatrix run --fresh
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: report
          path: |
            reports/index.html
            reports/run.json
          retention-days: 30
