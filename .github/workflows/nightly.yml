# Measures the stacks of matrix.yaml every night. Repository variables:
#   TORCHMATRIX_RUNNER  one label for each kind of GPU runner, parted by commas
#   TORCHMATRIX_PAGES   whether to publish to Pages: true or false
name: Nightly

# Never add a pull request's trigger: it would run a fork's code on the GPU runners.
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions: {}

concurrency: torchmatrix-nightly

defaults:
  run:
    shell: bash

env:
  # Always a URL. The name on PyPI is not this project's.
  TORCHMATRIX_SOURCE: "file:."

# The image is pinned, since a newer compiler or glibc changes the verdicts of old torches.
jobs:
  plan:
    # Another branch's run would replace the history and the issue.
    if: github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    outputs:
      cpu: ${{ steps.plan.outputs.cpu }}
      gpu: ${{ steps.plan.outputs.gpu }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install "torchmatrix @ ${TORCHMATRIX_SOURCE:?}"
      - id: plan
        run: torchmatrix plan --fresh --new-releases --gpu-runners "$RUNNERS" --out reports/plan --github >> "$GITHUB_OUTPUT"
        env:
          RUNNERS: ${{ vars.TORCHMATRIX_RUNNER }}
      - uses: actions/upload-artifact@v7
        with:
          name: plan
          path: reports/plan/plan.json
          retention-days: 7
          overwrite: true

  cpu:
    needs: plan
    if: needs.plan.outputs.cpu != '[]'
    runs-on: ubuntu-24.04
    timeout-minutes: 355
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.cpu) }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install "torchmatrix @ ${TORCHMATRIX_SOURCE:?}"
      - uses: actions/download-artifact@v7
        with:
          name: plan
          path: reports/plan
      # The merge judges the night. A hosted runner has 14 GB of disk.
      - run: torchmatrix run --fresh --plan reports/plan --shard "$SHARD" --disk-budget 12GB --out reports/shard
        env:
          SHARD: ${{ matrix.shard }}
        continue-on-error: true
        timeout-minutes: 340
      - uses: actions/upload-artifact@v7
        with:
          name: shard-cpu-${{ strategy.job-index }}
          path: reports/shard/run.json
          if-no-files-found: error
          retention-days: 7
          overwrite: true

  gpu:
    needs: plan
    if: needs.plan.outputs.gpu != '[]'
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 355
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.gpu) }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      # A self-hosted runner still has last night's, under the same version number.
      - run: python -m pip install --force-reinstall "torchmatrix @ ${TORCHMATRIX_SOURCE:?}"
      - uses: actions/download-artifact@v7
        with:
          name: plan
          path: reports/plan
      - run: torchmatrix run --fresh --plan reports/plan --shard "$SHARD" --disk-budget 60GB --out reports/shard
        env:
          SHARD: ${{ matrix.shard }}
        continue-on-error: true
        timeout-minutes: 340
      - uses: actions/upload-artifact@v7
        with:
          name: shard-gpu-${{ strategy.job-index }}
          path: reports/shard/run.json
          if-no-files-found: error
          retention-days: 7
          overwrite: true

  merge:
    needs: [plan, cpu, gpu]
    if: ${{ !cancelled() && needs.plan.result != 'skipped' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write # The history branch.
      issues: write
    outputs:
      site: ${{ steps.site.outcome }}
      # Pages refuses a name that an earlier attempt has used too.
      artifact: pages-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install "torchmatrix @ ${TORCHMATRIX_SOURCE:?}"
      - uses: actions/download-artifact@v7
        with:
          name: plan
          path: reports/plan
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: reports/shards
      - run: torchmatrix history fetch reports/history
      - run: torchmatrix merge reports/shards --plan reports/plan --history reports/history --require-gpu --out reports/night
      # A finding or an error fails the step above, and must stop none of those below.
      - run: cat reports/night/summary.md >> "$GITHUB_STEP_SUMMARY"
        if: ${{ !cancelled() }}
      - run: torchmatrix notify reports/night --history reports/history
        if: ${{ !cancelled() }}
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: report
          path: |
            reports/night/index.html
            reports/night/feed.json
            reports/night/junit.xml
          retention-days: 14
          overwrite: true
      - id: publish
        run: torchmatrix publish reports/night --out reports/history
        if: ${{ !cancelled() }}
      - id: push
        run: torchmatrix history push reports/history
        if: ${{ !cancelled() && steps.publish.outcome == 'success' }}
      - id: site
        uses: actions/upload-pages-artifact@v5
        if: ${{ !cancelled() && steps.push.outcome == 'success' && vars.TORCHMATRIX_PAGES != 'false' }}
        with:
          name: pages-${{ github.run_attempt }}
          path: reports/history

  pages:
    needs: merge
    if: ${{ !cancelled() && needs.merge.outputs.site == 'success' }}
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
          artifact_name: ${{ needs.merge.outputs.artifact }}
