name: Install EZAF
description: Builds this version of EZAF and puts it on PATH, unless one is there.
runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/install.sh"'
