name: caulk
description: Scan for known vulnerabilities, or fix them and open a proven pull request
inputs:
  command:
    description: scan, or fix
    default: scan
  path:
    description: The directory to work on
    default: .
  flags:
    description: More flags, split at white space
    default: ""
  token:
    description: For fix --pr. A pull request from the workflow's own token starts no CI.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        CAULK_COMMAND: ${{ inputs.command }}
        CAULK_PATH: ${{ inputs.path }}
        CAULK_FLAGS: ${{ inputs.flags }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: '"$GITHUB_ACTION_PATH/run.sh"'
