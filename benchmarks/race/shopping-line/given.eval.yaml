skills: [skill/SKILL.md]
tools: false
tasks:
  - name: given
    prompt: "{{remark}}"
    assert: assert answer.strip() == {{line}}
    cases: given.csv
