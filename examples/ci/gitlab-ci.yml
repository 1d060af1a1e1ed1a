# For a runner that has cordon installed and allows user namespaces: a shell executor or a virtual machine.
cordon:
  tags: [cordon]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  variables:
    GIT_STRATEGY: empty # cordon fetches the commit itself, and only the sandbox gets its files.
  script:
    # In a merged results pipeline, CI_COMMIT_SHA is the merge and not the head.
    - >-
      CORDON_GIT_TOKEN="$CI_JOB_TOKEN" cordon check
      "$CI_SERVER_PROTOCOL://gitlab-ci-token@$CI_SERVER_FQDN/$CI_MERGE_REQUEST_PROJECT_PATH.git"
      --git-token-host "$CI_SERVER_PROTOCOL://$CI_SERVER_FQDN"
      --trust "$CI_SERVER_PROTOCOL://$CI_SERVER_FQDN/$CI_MERGE_REQUEST_PROJECT_PATH"
      --pr "$CI_MERGE_REQUEST_IID"
      --head "${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}"
      --base "$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
      --fail-on advisory --out cordon-report
  artifacts:
    when: always
    expose_as: cordon report
    paths: [cordon-report/]
    reports:
      junit: cordon-report/junit.xml
