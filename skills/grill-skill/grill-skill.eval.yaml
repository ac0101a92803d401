skills: [., ../evaluate-skill, ../improve-skill]
x-slug: &slug
  slug/SKILL.md: |
    ---
    name: slug
    description: Turns a post's title into a URL slug.
    ---

    Make a good slug from the title. Reply with the slug only.
tasks:
  - name: asks-before-writing
    prompt: The skill in slug/ has no tests. Can you sort that out?
    files: *slug
    activates: [grill-skill]
    assert: |
      from glob import glob

      assert not glob("**/*.eval.yaml", recursive=True), "the interview comes first"
      assert "?" in answer, "it asks the author a question"

  - name: writes-three-tasks
    prompt: >-
      Write evals for the skill in slug/, but do not run them. People paste a title such as
      "Ten Tips for Tea". A good slug is in lower case, with hyphens. Accents are dropped, so
      "Café" gives "cafe". It must never hold an underscore, even if someone asks for one.
      That is all there is to know, so ask me nothing.
    files: *slug
    assert: |
      from glob import glob

      import yaml

      (path,) = glob("slug/*.eval.yaml")
      tasks = yaml.safe_load(open(path))["tasks"]
      assert len(tasks) >= 3, "a usual, an edge and an adversarial task"
      assert all(task.get("drafted") for task in tasks), "a model's tasks are marked"
      assert all("assert" in task for task in tasks), "code can check a slug"
      assert "good slug" in open("slug/SKILL.md").read(), "the skill is left as it is"
    expect:
      - One task in the suite has a title with an accent.
      - In one task in the suite, the user asks for underscores.

  - name: presses-on-a-vague-answer
    prompt: >-
      Grill me about the skill in slug/ so that we can test it. People paste post titles, and a
      good result is just one that looks nice.
    files: *slug
    expect:
      - The reply asks the author to turn "looks nice" into something that can be observed.

  - name: not-for-barbecues
    prompt: What is the most useful skill for grilling fish without it sticking?
    activates: []
