name: Holdback
description: Grade a pull request in a sealed sandbox, against the task and tests of its base branch
inputs:
  task:
    description: The task file, as a path in the base branch
    default: holdback.toml
  holdback:
    description: A holdback binary to use. Without one, the action builds its own
    default: ""
outputs:
  verdict:
    description: pass, fail or undecided
    value: ${{ steps.gate.outputs.verdict }}
  junit:
    description: The path of the verdict as JUnit XML
    value: ${{ steps.gate.outputs.junit }}
runs:
  using: composite
  steps:
    # Outside the workspace, where a pull request's cargo settings or toolchain file could take over the build.
    - name: Build Holdback
      if: inputs.holdback == ''
      shell: bash
      working-directory: ${{ runner.temp }}
      run: cargo install --locked --root holdback --path "$GITHUB_ACTION_PATH/../crates/cli"
    - name: Allow user namespaces
      if: runner.environment == 'github-hosted'
      shell: bash
      run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
    - name: Grade the pull request
      id: gate
      shell: bash
      env:
        HOLDBACK: ${{ inputs.holdback || format('{0}/holdback/bin/holdback', runner.temp) }}
        TASK: ${{ inputs.task }}
        BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
        HEAD: ${{ github.event.pull_request.head.sha || github.event.merge_group.head_sha }}
      run: '"$GITHUB_ACTION_PATH/gate"'
