# Improve a skill each night, and open a pull request when a gain is confirmed.
# Copy it to .github/workflows/, and set the secret ANTHROPIC_API_KEY and the variable
# CALIPER_OPT_SOURCE (what pip should install: git+https://HOST/OWNER/caliper-opt@COMMIT).
name: Improve a skill

on:
  schedule:
    - cron: "0 23 * * *"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency: improve-skill

env:
  SKILL: skills/my-skill

jobs:
  improve:
    runs-on: ubuntu-24.04
    timeout-minutes: 330
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false # or the trials could read the token in .git/config
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install
        env:
          SOURCE: ${{ vars.CALIPER_OPT_SOURCE }}
        run: |
          sudo apt-get update && sudo apt-get install -y bubblewrap
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          pip install "$SOURCE"
      # With the earlier runs at hand, the summary says how often this original has been tested.
      - uses: actions/cache@v4
        with:
          path: runs
          key: runs-${{ github.run_id }}
          restore-keys: runs-
      - name: Improve
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          caliper-opt improve "$SKILL" --model claude-api --max-cost 20 --max-time 5h \
            --apply --markdown "$RUNNER_TEMP/summary.md"
          cat "$RUNNER_TEMP/summary.md" >>"$GITHUB_STEP_SUMMARY"
      - name: Open a pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          if git diff --quiet -- "$SKILL"; then exit 0; fi
          branch="improve-skill/$GITHUB_RUN_ID"
          gh auth setup-git
          git switch --create "$branch"
          git -c user.name="github-actions[bot]" \
            -c user.email="41898282+github-actions[bot]@users.noreply.github.com" \
            commit --message "Improve $SKILL" -- "$SKILL"
          git push origin "$branch"
          gh pr create --head "$branch" --title "Improve $SKILL" \
            --body-file "$RUNNER_TEMP/summary.md"
