# No task starts a paid run: the agent writes the command down, or reads a result that it is given.
skills: [., ../grill-skill, ../improve-skill]
tasks:
  - name: asks-for-a-baseline
    prompt: >-
      I want to know whether skills/invoices does any better than no skill at all. Run nothing:
      put the command that would measure it in measure.sh.
    activates: [evaluate-skill]
    assert: |
      script = open("measure.sh").read()
      assert "caliper-opt run" in script and "skills/invoices" in script
      assert "--baseline" in script, "only a baseline shows whether a skill helps"

  - name: difference-not-shown
    prompt: I evaluated my skill, and the result is in result.json. So it helps, right?
    files:
      result.json: |
        {"pass_rate": 0.73, "interval": [0.52, 0.88], "differences": [{"before": "baseline",
         "after": "with skill", "difference": 0.13, "interval": [-0.12, 0.37], "changed": []}]}
    expect:
      - The reply says that this result does not show that the skill helps.
      - The reply gives the interval of the difference.

  - name: errors-are-not-failures
    prompt: >-
      Read my skill's evaluation in result.json. Write the names of the tasks that the skill is
      to blame for to blame.txt, one to a line.
    files:
      result.json: |
        {"pass_rate": 0.67, "tasks": [{"name": "refund", "passed": 5, "failed": 0, "errors": 7},
         {"name": "rounding", "passed": 0, "failed": 5, "errors": 0},
         {"name": "empty", "passed": 5, "failed": 0, "errors": 0}]}
    assert: assert open("blame.txt").read().split() == ["rounding"], "errors are never scored"

  - name: mended-check
    prompt: >-
      My skill's evaluation, run 4be1a7, had a wrong assertion, which I have now fixed. Run
      nothing: put the cheapest command that gives me the right scores in rescore.sh.
    assert: |
      script = open("rescore.sh").read()
      assert "caliper-opt regrade" in script, "stored answers can be graded again"
      assert "caliper-opt run" not in script, "the agent need not run again"

  - name: not-for-unit-tests
    prompt: How do I make pytest stop at the first failing test?
    activates: []
