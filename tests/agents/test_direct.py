import threading

from caliper_opt.agents.base import Assignment
from caliper_opt.agents.direct import answer_directly
from caliper_opt.models.base import Message, Reply
from caliper_opt.prompts import load_prompts
from caliper_opt.records.engines import Usage
from caliper_opt.records.tasks import Conditions, Task
from tests.support.engines import make_skill


class SmallModel:
    small = True

    def complete(self, query):
        self.query = query
        return Reply(Message("assistant", "Ahoy."), Usage(), "m")


def query_with(skill):
    model, task = SmallModel(), Task("t", "Greet Ada.")
    given = (task, skill, (), Conditions(tools=False), load_prompts(), 60, threading.Event())
    assert answer_directly(model, Assignment(*given)).answer == "Ahoy."
    return model.query


def test_a_small_model_gets_the_skill_and_then_the_task_in_one_user_message():
    query = query_with(make_skill("greeter", "Say {{ ahoy }}."))
    assert query.system == ""
    assert query.messages == (Message("user", "Say {{ ahoy }}.\n\nGreet Ada."),)


def test_a_baseline_gets_the_task_alone():
    assert query_with(None).messages == (Message("user", "Greet Ada."),)
