# Copy into .gitlab-ci.yml, and name a commit in place of latest.
.caulk:
  image: golang:1.26
  variables: {CGO_ENABLED: "0"}
  before_script:
    - go install github.com/caulk-project/caulk/cmd/caulk@latest

caulk-scan:
  extends: .caulk
  script:
    - caulk scan . --fail-on high

# Sandboxes need a privileged runner, and the merge request a GITLAB_TOKEN with the scope api.
caulk-fix:
  extends: .caulk
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - caulk doctor --install
    - caulk fix . --pr
