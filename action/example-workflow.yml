name: Holdback
on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      # Replace OWNER with the owner of your copy of Holdback, and `main` with a commit id.
      - uses: OWNER/holdback/action@main
        with:
          task: holdback.toml
