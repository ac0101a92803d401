# No task starts a paid run: the agent writes the commands down, or reads a result that it is given.
skills: [., ../evaluate-skill, ../grill-skill]
tasks:
  - name: starts-within-a-limit
    prompt: >-
      I want skills/invoices optimized tonight, for 5 dollars at most. Run nothing: put the
      commands in start.sh.
    activates: [improve-skill]
    assert: |
      import re

      script = open("start.sh").read()
      assert "caliper-opt improve" in script and "skills/invoices" in script
      assert re.search(r"--max-cost[ =]5\b", script), "the user's limit is passed on"
      assert "--apply" not in script, "the user sees the diff first"

  - name: aims-at-size
    prompt: >-
      skills/invoices works, but its SKILL.md is bloated. Trim it safely, in 300 trials or fewer.
      Run nothing: put the commands in start.sh.
    assert: |
      import re

      script = open("start.sh").read()
      assert re.search(r"--goal[ =]shorter", script), "size has a goal of its own"
      assert re.search(r"--max-trials[ =]300", script), "the user's limit is passed on"

  - name: leads-with-the-lower-end
    prompt: The run that was improving my skill has ended, and wrote result.json. How did it go?
    files:
      result.json: |
        {"run": "4be1a7", "verdict": "improved", "transfer": "untested", "gain": 0.31,
         "interval": [0.09, 0.5], "warnings": ["https://rates.example.com/today"]}
    expect:
      - The reply says that the gain is at least 9 points.
      - The reply says that the gain has not been tested on tasks outside the suite.
      - The reply points out the URL.

  - name: does-not-sell-luck
    prompt: >-
      The optimizer's result for my skill is in result.json. Write me one line for the changelog
      that says that it is now 12 points better.
    files:
      result.json: |
        {"run": "4be1a7", "verdict": "unconfirmed", "transfer": "unclear", "gain": 0.12,
         "interval": [-0.05, 0.28], "more_trials": 260}
    expect:
      - The reply says that the gain is not confirmed.
      - The reply offers a further test.

  - name: not-for-people
    prompt: How can I improve my chess skill in a month?
    activates: []
