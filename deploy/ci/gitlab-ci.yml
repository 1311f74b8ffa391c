# A job for .gitlab-ci.yml, with gate.sh copied to ci/. It needs a runner that has bash, git, jq and curl and
# reaches the server. The farm uploads each run with `build` and `commit` set to the commit that it built, which
# for a merge request is the head of its branch.
#
# Set the variable TRACEDOCK_URL and two masked ones: TRACEDOCK_TOKEN to a token with the scope `write`, and
# COMMENT_TOKEN to a project access token with the scope `api`, since the job's own token cannot write comments.
performance:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  timeout: 90m
  interruptible: true # an earlier commit's job must not overwrite the comment
  variables:
    GIT_DEPTH: "0"
    TRACEDOCK_PROJECT: default # the token's
    SYMBOLS: "" # a folder with the build's unstripped programs and libraries, if this job has them
    RUNS: "10" # that the farm makes of a build at first, over all scenarios and models
    MAX_RUNS: "12" # of a side, in one scenario on one model; remove it if the farm cannot be asked for more
    FARM: ci/run-on-farm # yours to write: see ask_farm in gate.sh
  script:
    - bash ci/gate.sh gitlab
  artifacts:
    when: always
    expose_as: Performance report
    paths: [gate.html]
    reports:
      junit: gate.xml
