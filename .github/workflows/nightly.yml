# Measures the stacks of matrix.yaml every night. Its repository variable:
#   TORCHMATRIX_RUNNER  one label for each kind of GPU runner, separated by commas
name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions: {}

concurrency: torchmatrix-nightly

jobs:
  night:
    uses: ./.github/workflows/matrix.yml
    permissions:
      contents: write # The history branch.
      issues: write
    with:
      source: "file:."
      gpu-runners: ${{ vars.TORCHMATRIX_RUNNER }}
      require-gpu: true
