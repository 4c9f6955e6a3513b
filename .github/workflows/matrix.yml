# Measures the stacks of the calling repository's matrix.yaml.
# On a schedule or the default branch it runs them all, and keeps the history branch and the issue.
# Anywhere else, as on a pull request, it runs the oldest and the newest, and writes nothing.
name: torchmatrix jobs

on:
  workflow_call:
    inputs:
      source:
        description: The URL from which pip installs torchmatrix. The name on PyPI is not ours.
        type: string
        required: true
      gpu-runners:
        description: One label for each kind of GPU runner, separated by commas.
        type: string
        default: ""
      require-gpu:
        description: Fail a night on which no GPU case ran.
        type: boolean
        default: false
      pages:
        description: Publish the page to GitHub Pages.
        type: boolean
        default: false

defaults:
  run:
    shell: bash

env:
  TORCHMATRIX_SOURCE: ${{ inputs.source }}
  # Another branch's run must not replace the history and the issue.
  IS_NIGHT: ${{ github.event_name == 'schedule' || (github.event_name != 'pull_request' && github.ref_name == github.event.repository.default_branch) }}

# The image is pinned, since a newer compiler or glibc changes the verdicts of old torches.
# setuptools takes a new folder for a package of the project's, unless its name starts with `_`.
# `merge` and `pages` state no permissions, and so have the caller's. If they asked for more than a
# pull request is given, GitHub would refuse to start it, even with those jobs skipped.
jobs:
  plan:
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
        run: torchmatrix plan --fresh "$WHICH" --gpu-runners "$RUNNERS" --out _reports/plan --github >> "$GITHUB_OUTPUT"
        env:
          WHICH: ${{ env.IS_NIGHT == 'true' && '--new-releases' || '--ends' }}
          RUNNERS: ${{ env.IS_NIGHT == 'true' && inputs.gpu-runners || '' }}
      - uses: actions/upload-artifact@v7
        with:
          name: plan
          path: _reports/plan/plan.json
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
          path: _reports/plan
      # The merge judges the run. A hosted runner has 14 GB of disk.
      - run: torchmatrix run --fresh --plan _reports/plan --shard "$SHARD" --disk-budget 12GB --out _reports/shard
        env:
          SHARD: ${{ matrix.shard }}
        continue-on-error: true
        timeout-minutes: 340
      - uses: actions/upload-artifact@v7
        with:
          name: shard-cpu-${{ strategy.job-index }}
          path: _reports/shard/run.json
          if-no-files-found: error
          retention-days: 7
          overwrite: true

  gpu:
    needs: plan
    # Planning can run a pull request's code, so its answer alone must not lead to these runners.
    if: github.event_name != 'pull_request' && needs.plan.outputs.gpu != '[]'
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
          path: _reports/plan
      - run: torchmatrix run --fresh --plan _reports/plan --shard "$SHARD" --disk-budget 60GB --out _reports/shard
        env:
          SHARD: ${{ matrix.shard }}
        continue-on-error: true
        timeout-minutes: 340
      - uses: actions/upload-artifact@v7
        with:
          name: shard-gpu-${{ strategy.job-index }}
          path: _reports/shard/run.json
          if-no-files-found: error
          retention-days: 7
          overwrite: true

  merge:
    needs: [plan, cpu, gpu]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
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
          path: _reports/plan
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: _reports/shards
      - run: torchmatrix history fetch _reports/history
        if: env.IS_NIGHT == 'true'
      - run: torchmatrix merge _reports/shards --plan _reports/plan --out _reports/night $HISTORY $GPU
        env:
          HISTORY: ${{ env.IS_NIGHT == 'true' && '--history=_reports/history' || '' }}
          GPU: ${{ env.IS_NIGHT == 'true' && inputs.require-gpu && '--require-gpu' || '' }}
      # A finding or an error fails the step above, and must stop none of those below.
      - run: cat _reports/night/summary.md >> "$GITHUB_STEP_SUMMARY"
        if: ${{ !cancelled() }}
      - run: torchmatrix notify _reports/night --history _reports/history
        if: ${{ !cancelled() && env.IS_NIGHT == 'true' }}
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: report
          path: |
            _reports/night/index.html
            _reports/night/feed.json
            _reports/night/junit.xml
          retention-days: 14
          overwrite: true
      - id: publish
        run: torchmatrix publish _reports/night --out _reports/history
        if: ${{ !cancelled() && env.IS_NIGHT == 'true' }}
      - id: push
        run: torchmatrix history push _reports/history
        if: ${{ !cancelled() && steps.publish.outcome == 'success' }}
      - id: site
        uses: actions/upload-pages-artifact@v5
        if: ${{ !cancelled() && steps.push.outcome == 'success' && inputs.pages }}
        with:
          name: pages-${{ github.run_attempt }}
          path: _reports/history

  pages:
    needs: merge
    if: ${{ !cancelled() && needs.merge.outputs.site == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
        with:
          artifact_name: ${{ needs.merge.outputs.artifact }}
