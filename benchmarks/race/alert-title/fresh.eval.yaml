skills: [skill/SKILL.md]
tools: false
tasks:
  - name: fresh
    prompt: "{{report}}"
    assert: assert answer.strip() == {{title}}
    cases: fresh.csv
