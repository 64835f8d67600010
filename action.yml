name: ipwarden check
description: Judge a pull request's ServiceCIDRs, pinned ClusterIPs and ExternalNodes before they are applied
inputs:
  paths:
    description: Files and folders, one a line
    required: true
  base-ref:
    description: The revision to compare with. It must have been fetched
    default: ${{ github.event.pull_request.base.sha }}
  state:
    description: The output of `ipwarden snapshot`
  config:
    description: ipwarden's configuration
  strict:
    description: Whether warn and unchecked fail too
    default: "false"
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with: {python-version: "3.12", update-environment: false}
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/ipwarden"
        "$RUNNER_TEMP/ipwarden/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    # Inputs arrive as variables, so that none is ever read as shell.
    - shell: bash
      env:
        PATHS: ${{ inputs.paths }}
        BASE_REF: ${{ inputs.base-ref }}
        STATE: ${{ inputs.state }}
        CONFIG: ${{ inputs.config }}
        STRICT: ${{ inputs.strict }}
      run: |
        mapfile -t paths < <(grep . <<< "$PATHS")
        check=("$RUNNER_TEMP/ipwarden/bin/ipwarden" check "${paths[@]}")
        check+=(${BASE_REF:+"--base-ref=$BASE_REF"} ${STATE:+"--state=$STATE"} ${CONFIG:+"--config=$CONFIG"})
        if [ "$STRICT" = true ]; then check+=(--strict); fi
        "${check[@]}" -o markdown >> "$GITHUB_STEP_SUMMARY" 2> /dev/null || true
        "${check[@]}" -o github
