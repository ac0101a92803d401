# The agent reads log.txt and writes timesheet.csv, which the assertion opens.
# The first draft of the skill leaves out two house rules: each client's total is rounded up to a
# quarter of an hour, and internal work is not billed.
tasks:
  - name: "{{case}}"
    prompt: "{{request}}"
    files:
      log.txt: "{{log}}"
    assert: |
      import csv
      import json

      with open("timesheet.csv", newline="") as file:
          rows = list(csv.DictReader(file))
      billed = sorted((row["client"], float(row["hours"])) for row in rows)
      assert billed == sorted(json.loads({{hours}}).items()), {{rule}}
    cases:
      - case: two-clients
        request: Make today's timesheet from log.txt.
        log: |
          09:00-11:00 Alder: fix the checkout
          11:00-12:30 Birch: design review
        hours: '{"Alder": 2, "Birch": 1.5}'
        rule: each client gets one row
      - case: client-twice
        request: Total my hours in log.txt for billing.
        log: |
          08:30-09:30 Cedar: call
          09:30-12:00 Alder: migration
          13:00-13:45 Cedar: follow-up
        hours: '{"Alder": 2.5, "Cedar": 1.75}'
        rule: a client's entries are added up
      - case: odd-minutes
        request: I need a timesheet. What I did is in log.txt.
        log: |
          10:00-10:50 Birch: logo changes
          14:05-16:10 Dogwood: load test
        hours: '{"Birch": 1, "Dogwood": 2.25}'
        rule: totals are rounded up to a quarter of an hour
      - case: short-calls
        request: Turn the calls in log.txt into billable hours.
        log: |
          09:00-09:05 Elm: call
          11:20-11:25 Elm: call
          15:00-15:10 Elm: call
        hours: '{"Elm": 0.5}'
        rule: the total is rounded up to a quarter of an hour, not each entry
      - case: internal-work
        request: Fill in the timesheet for the day that log.txt describes.
        log: |
          09:00-09:30 Internal: stand-up
          09:30-12:30 Dogwood: API changes
          13:30-14:30 Internal: interview
        hours: '{"Dogwood": 3}'
        rule: internal work is not billed
      - case: past-midnight
        request: Last night's release is in log.txt. Write up the hours.
        log: |
          22:30-01:00 Alder: release
        hours: '{"Alder": 2.5}'
        rule: an entry can run past midnight
