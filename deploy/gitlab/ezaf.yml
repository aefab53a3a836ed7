# Include this, and start a pipeline with the variable EZAF_TASK. See docs/guide/ci.md.
# Scope the model's key to the environment ezaf-agent, and EZAF_PUSH_TOKEN to ezaf-propose.
.ezaf:
  image:
    name: $EZAF_IMAGE
    entrypoint: [""]
  variables:
    EZAF_OUT: .ezaf-out
    EZAF_SCRIPTS: /usr/share/ezaf/ci
  rules:
    - if: $EZAF_TASK && $CI_COMMIT_BRANCH

ezaf-agent:
  extends: .ezaf
  needs: []
  timeout: 75m
  environment:
    name: ezaf-agent
    action: prepare
  script:
    - '"$EZAF_SCRIPTS/agent.py"'
  artifacts:
    when: always
    access: developer
    expire_in: 1 week
    paths: [$EZAF_OUT]

ezaf-propose:
  extends: .ezaf
  needs: [ezaf-agent]
  timeout: 15m
  environment:
    name: ezaf-propose
    action: prepare
  script:
    - '"$EZAF_SCRIPTS/propose.py"'
