skills: [skill/SKILL.md]
tools: false
tasks:
  - name: given
    prompt: "{{report}}"
    assert: assert answer.strip() == {{title}}
    cases: given.csv
