# Copy to .github/workflows/caulk.yml, and name a commit in place of main.
name: caulk
on:
  schedule: [{cron: "17 4 * * *"}]
  workflow_dispatch:
concurrency: caulk
permissions: {contents: write, pull-requests: write}
jobs:
  fix:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: caulk-project/caulk/deploy/action@main
        with: {command: fix, flags: --pr}
