# One task for each row of tickets.csv: a ticket, and the name that its branch should have.
tools: false
tasks:
  - name: "ticket-{{number}}"
    prompt: "#{{number}} {{title}}"
    assert: assert answer.strip() == {{branch}}
    cases: tickets.csv
