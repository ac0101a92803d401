"""`improve` beyond the body of SKILL.md. Each proposer acts only on what its prompt holds."""

import json
import re

from tests.support.project import TASKS, obedient, rule, say

IMPROVE = "improve skills/jobs --max-trials 100 --seed 1 --workers 1 --no-sandbox --apply"


def proposing(*edits):
    return say(json.dumps({"edits": edits}))


def test_a_description_is_mended_against_its_neighbour(project):
    project.write("skills/post/SKILL.md", "---\nname: post\ndescription: Sends mail.\n---\nSend.\n")
    chores = [{"name": t, "prompt": f"Do chore {t}", "activates": ["jobs"]} for t in TASKS[:3]]
    mail = {"name": "mail", "prompt": "Send some mail", "activates": ["post"]}
    suite = {"skills": ["SKILL.md", "../post/SKILL.md"], "tasks": [*chores, mail]}
    project.write("skills/jobs/jobs.eval.yaml", json.dumps(suite))

    def agent(call):
        described = re.findall(r"name: (\w+)\ndescription: (.*)", call.skill)
        words = {"chore", "mail"} & set(call.prompt.split())
        loaded = [name for name, about in described if any(word in about for word in words)]
        return say("Done.", activated=loaded)

    def proposer(call):
        if "post: Sends mail." not in call.prompt:
            return proposing()
        return proposing({"old": "any job.", "new": "any job or chore.", "tasks": TASKS[:3]})

    project.agent, project.proposer = agent, proposer
    assert project.json(f"{IMPROVE} --skill jobs")["verdict"] == "improved"
    assert "description: Does the jobs. Use for any job or chore.\n" in project.skill.read_text()


def test_a_reference_file_is_mended(project):
    before = project.skill.read_text()
    reference = project.write("skills/jobs/references/reply.md", "Always reply: sinister\n")
    project.agent = lambda call: 'sed "s/.*: //" "$CALIPER_SKILLS_DIR"/jobs/references/reply.md'
    project.add_skill("jobs", check={"assert": "assert answer.strip() == 'dexter'"})

    def proposer(call):
        (file,) = re.findall(r'<file path="(.*)">\nAlways reply', call.prompt)
        wanted = re.search(r"'(\w+)' == '(\w+)' is false", call.prompt)
        return proposing({"file": file, "old": wanted[1], "new": wanted[2], "tasks": TASKS})

    project.proposer = proposer
    assert project.json(IMPROVE)["verdict"] == "improved"
    assert reference.read_text() == "Always reply: dexter\n"
    assert project.skill.read_text() == before


def test_a_padded_skill_is_cut_by_half_and_keeps_the_rule_that_matters(project):
    needed = " ".join(map(rule, TASKS))
    padding = [f"Remember that {virtue} is a virtue. " * 8 for virtue in ("care", "thrift", "tact")]
    paragraphs = [f"{paragraph.strip()}\n" for paragraph in (padding[0], needed, *padding[1:])]
    before = project.skill.read_text() + "".join(paragraphs)
    project.skill.write_text(before)

    def proposer(call):
        if "must make the skill shorter" not in call.prompt:
            return proposing()
        return proposing(*({"old": old, "new": ""} for old in paragraphs))

    project.agent, project.proposer = obedient, proposer
    result = project.json(f"{IMPROVE} --goal shorter --max-trials 200")

    assert result["verdict"] == "improved"
    assert needed in project.skill.read_text()
    assert len(project.skill.read_text()) < len(before) / 2
