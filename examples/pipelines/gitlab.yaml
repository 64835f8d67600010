# Set the variable IPWARDEN_SOURCE to a wheel, or to git+https://HOST/OWNER/ipwarden.
ipwarden:
  image: python:3.12 # has git and a C compiler
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: 0 # the base revision is needed
  before_script:
    - pip install --quiet "$IPWARDEN_SOURCE"
  script:
    - set -- manifests --base-ref "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --state state.json
    - ipwarden check "$@" -o junit > ipwarden.xml || true
    - ipwarden check "$@"
  artifacts:
    when: always
    reports:
      junit: ipwarden.xml
