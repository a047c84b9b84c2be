name: feedstock-tool lint
description: Checks conda recipes in every variant, and annotates the pull request.

inputs:
  paths:
    description: Feedstocks, recipes or folders, one on each line. By default feedstocks/, or else the checkout.
    default: ""
  changed-since:
    description: A commit to check build numbers against. The checkout must hold it, as with fetch-depth 0.
    default: ""

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@a26af69be951a213d495a4c3e4e4022e16d87065 # v5.6.0
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install feedstock-tool
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/feedstock-tool"
        "$RUNNER_TEMP/feedstock-tool/bin/python" -m pip install --quiet "$GITHUB_ACTION_PATH"
    - name: Lint
      shell: bash
      env:
        PATHS: ${{ inputs.paths }}
        CHANGED_SINCE: ${{ inputs.changed-since }}
      run: |
        paths=()
        while read -r path; do
          if [[ -n "$path" ]]; then paths+=("$path"); fi
        done <<<"$PATHS"
        "$RUNNER_TEMP/feedstock-tool/bin/feedstock-tool" lint --output-format github \
          ${CHANGED_SINCE:+"--changed-since=$CHANGED_SINCE"} -- "${paths[@]}"
