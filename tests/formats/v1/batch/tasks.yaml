defaults:
  timeout: 5m
  expect: {needs: [model.complete, shell.run, "fs.*"]}
  options: {processes: 200, env: {GREETING: hello}}
tasks:
  - name: passes
    prompt: Make the file.
    expect: {require: [{effect: shell.run, command: "touch *"}], max_retries: 1}
    check: test -e made
    check_timeout: 30
    canary: true
  - name: fails
    wrap: [sh, -c, "echo {prompt}"]
    prompt: hello
    expect:
    options: {mode: observe, budget-turns: 5}
    check: exit 7
  - name: not-reached
    wrap: ["true"]
    timeout:
