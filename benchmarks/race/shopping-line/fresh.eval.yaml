skills: [skill/SKILL.md]
tools: false
tasks:
  - name: fresh
    prompt: "{{remark}}"
    assert: assert answer.strip() == {{line}}
    cases: fresh.csv
