# Keeps the index, the grid and the map up to date. docs/knowledge.md has the settings it needs.
name: Map

on:
  schedule:
    - cron: "43 4 * * *"
  workflow_dispatch:

permissions: {}

concurrency: torchmatrix-map

defaults:
  run:
    shell: bash

env:
  PIP_DISABLE_PIP_VERSION_CHECK: "1"

jobs:
  # It runs code that was released hours ago, so it can write to nothing.
  measure:
    # Another branch's run would replace the pull request and the site.
    if: github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch
    # The image is pinned, since a newer compiler or glibc changes the verdicts of old torches.
    runs-on: ubuntu-24.04
    timeout-minutes: 355
    permissions:
      contents: read
    outputs:
      archive: ${{ steps.archive.outcome }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # With the pull request's branch.
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install .
      # A hosted runner has 14 GB of disk.
      - run: torchmatrix night --resume --disk-budget 12GB
      # A finding, or work that is left, fails the step above and must stop none of those below.
      - run: cat reports/night/summary.md >> "$GITHUB_STEP_SUMMARY"
        if: ${{ !cancelled() }}
      - id: archive
        uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: knowledge
          path: reports/night/knowledge.zip
          if-no-files-found: error
          retention-days: 7
          overwrite: true

  propose:
    needs: measure
    if: ${{ !cancelled() && needs.measure.outputs.archive == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      pull-requests: write
    outputs:
      site: ${{ steps.site.outcome }}
      # Pages refuses a name that an earlier attempt has used too.
      artifact: pages-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install .
      - uses: actions/download-artifact@v7
        with:
          name: knowledge
          path: reports/night
      - run: torchmatrix propose
        env:
          GITHUB_TOKEN: ${{ github.token }}
      # The site is there once the archive has passed its checks, whatever GitHub then answers.
      - id: site
        uses: actions/upload-pages-artifact@v5
        if: ${{ !cancelled() && vars.TORCHMATRIX_PAGES != 'false' }}
        with:
          name: pages-${{ github.run_attempt }}
          path: reports/site

  pages:
    needs: propose
    if: ${{ !cancelled() && needs.propose.outputs.site == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
        with:
          artifact_name: ${{ needs.propose.outputs.artifact }}
