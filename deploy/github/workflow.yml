# Copy this to .github/workflows/ezaf.yml, and replace OWNER/ezaf and COMMIT with where EZAF is.
# It needs the secret ANTHROPIC_API_KEY, and the variable EZAF_ACTORS with a list of logins.
name: EZAF
on:
  issues:
    types: [labeled]
  workflow_dispatch:
    inputs:
      task:
        description: What the agent should do
        required: true
permissions: {}
jobs:
  agent:
    if: github.event_name != 'issues' || github.event.label.name == 'ezaf'
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    permissions:
      contents: read
    outputs:
      head: ${{ steps.agent.outputs.head }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: OWNER/ezaf/deploy/github/install@COMMIT
      - id: agent
        uses: OWNER/ezaf/deploy/github/agent@COMMIT
        with:
          task: ${{ inputs.task }}
          actors: ${{ vars.EZAF_ACTORS }}
          out: ${{ runner.temp }}/ezaf
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: ezaf
          path: ${{ runner.temp }}/ezaf
          overwrite: true
  propose:
    needs: agent
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: OWNER/ezaf/deploy/github/install@COMMIT
      - uses: actions/download-artifact@v4
        with:
          name: ezaf
          path: ${{ runner.temp }}/ezaf
      - uses: OWNER/ezaf/deploy/github/propose@COMMIT
        with:
          out: ${{ runner.temp }}/ezaf
          head: ${{ needs.agent.outputs.head }}
          token: ${{ github.token }}
