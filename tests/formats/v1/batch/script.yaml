passes:
  - run: touch made
  - say: Made.
