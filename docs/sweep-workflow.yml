# Fails a pull request that makes any point of a sweep more than 2% worse than its target branch,
# or that breaks an expectation. Copy it to .github/workflows/, and set SCENARIO.
# It suits a clone of Fabricast that holds your scenarios; elsewhere, check Fabricast out as well.
name: Sweep

on: pull_request

permissions:
  contents: read

env:
  SCENARIO: scenarios/fabrics.json

jobs:
  sweep:
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: target

      # Each side has its own build, so a change to a model or a topology shows too.
      - name: Sweep the target branch
        if: hashFiles(format('target/{0}', env.SCENARIO)) != ''
        run: |
          target/dev build
          # Exit code 1 means failed expectations, which this pull request may be mending.
          target/build/fabricast sweep "target/$SCENARIO" --out baseline || [ $? -eq 1 ]
          echo "BASELINE=--baseline baseline --tolerance 2%" >> "$GITHUB_ENV"

      - name: Sweep this change
        run: |
          ./dev build
          build/fabricast sweep "$SCENARIO" $BASELINE --time-limit 600s --out sweep \
            --junit sweep/junit.xml --csv sweep/rows.csv --report sweep/report.html \
            --markdown sweep/summary.md

      - name: Show the ranking
        if: always() && hashFiles('sweep/summary.md') != ''
        run: cat sweep/summary.md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: sweep
          path: sweep
