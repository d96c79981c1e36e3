"""What is particular to Agno."""

import asyncio
import copy
import json
import shutil

import pytest
from agno.db.in_memory import InMemoryDb
from agno.db.sqlite import SqliteDb
from agno.media import Image
from agno.team import Team
from agno.tools.function import FunctionCall
from loops import Agno, AgnoAsync, wait
from pydantic import RootModel
from servers import plan
from shop import APPLE, ops, post, remove

from toolcell import tool
from toolcell.agno import tools


def call_by_hand(offered, name, args):
    function = next(each for each in offered if each.name == name).functions[name]
    return FunctionCall(function=function, arguments=args, call_id="call_0").execute()


def test_a_failed_call_is_marked_as_one(agent, model):
    run = Agno(agent, model).assistant.run(plan([APPLE, ops({"fail": "no"})]), session_id="s1")
    assert [bool(call.tool_call_error) for call in run.tools] == [False, True]


def test_a_hook_that_retries_sends_no_second_post(make, model, site):
    def twice(function_call, arguments):
        function_call(**arguments)
        return function_call(**arguments)

    loop = Agno(make(probe={"http": [site.url]}), model)
    loop.assistant.tool_hooks = [twice]
    assert loop.say([post(site.url)], [post(site.url)]) == ["[null]"] * 2
    assert len(site.posts) == 2


def test_overlapping_async_hooks_do_not_make_results_stale(agent, model):
    second_began, first_ended = asyncio.Event(), asyncio.Event()

    async def overlap(function_call, arguments):
        if arguments["item"] == "apple":
            await second_began.wait()
            result = await function_call(**arguments)
            first_ended.set()
            return result
        second_began.set()
        await first_ended.wait()
        return await function_call(**arguments)

    loop = AgnoAsync(agent, model)
    loop.assistant.tool_hooks = [overlap]
    loop.say([APPLE, ("add_item", {"item": "pear"})], [APPLE], [APPLE])
    assert agent.session("s1").get("cart") == {"apple": 3, "pear": 1}


def test_a_confirmed_run_that_is_continued_twice_makes_its_call_once(agent, model):
    assistant = Agno(agent, model).assistant
    assistant.db = None
    one = ("remove_item", {"item": "apple", "quantity": 1})
    paused = assistant.run(plan([APPLE] * 3, [one]), session_id="s1")
    paused.active_requirements[0].confirm()
    for _ in range(2):
        run = assistant.continue_run(copy.deepcopy(paused))
        assert json.loads(run.content)[-1] == '{"apple":2}'


@pytest.mark.parametrize("next_call", [("view_cart", {}), remove("pear")])
@pytest.mark.parametrize("method", ["continue_run", "acontinue_run"])
def test_a_confirmation_sent_again_after_its_id_was_reused_makes_no_second_call(
    agent, model, method, next_call
):
    assistant = Agno(agent, model).assistant
    assistant.db = InMemoryDb()
    one = ("remove_item", {"item": "apple", "quantity": 1})
    paused = assistant.run(plan([APPLE] * 3, [one], [next_call]), session_id="s1")
    paused.active_requirements[0].confirm()
    for _ in range(2):
        again = copy.deepcopy(paused)
        if next_call[0] == "view_cart":
            run = getattr(assistant, method)(again)
        else:
            run = getattr(assistant, method)(
                run_id=again.run_id, requirements=again.requirements, session_id="s1"
            )
        if method == "acontinue_run":
            wait(run)
        assert agent.session("s1").get("cart") == {"apple": 2}


def test_an_async_run_that_crashed_after_its_confirmed_call_does_not_repeat_it(
    agent, model, tmp_path
):
    assistant = Agno(agent, model).assistant
    assistant.db = SqliteDb(db_file=str(tmp_path / "paused.db"))
    one = ("remove_item", {"item": "apple", "quantity": 1})
    paused = wait(assistant.arun(plan([APPLE, APPLE, APPLE], [one], [APPLE]), session_id="s1"))
    paused.active_requirements[0].confirm()
    assistant.db.close()
    for name in ("crashed.db", "restarted.db"):
        assistant.db = SqliteDb(db_file=str(shutil.copy(tmp_path / "paused.db", tmp_path / name)))
        run = wait(assistant.acontinue_run(copy.deepcopy(paused)))
        assert json.loads(run.content)[3] == '{"apple":2}'
    # The model was asked again each time, so the call after the confirmed one was new each time.
    assert agent.session("s1").get("cart") == {"apple": 4}


def test_a_runs_media_is_not_given_to_an_argument_of_the_same_name(make, model):
    @tool
    def show(images: list[str] | None = None, files: list[str] | None = None) -> list[object]:
        return [images, files]

    assistant = Agno(make(tools=[show]), model).assistant
    assistant.send_media_to_model = False
    run = assistant.run(plan([("show", {})]), images=[Image(content=b"x")], session_id="s1")
    assert json.loads(run.content) == ["[null,null]"]


def test_an_output_schema_does_not_make_optional_arguments_required(agent, model):
    assistant = Agno(agent, model).assistant
    assistant.run(plan(), output_schema=RootModel[list[str]], session_id="s1")
    offered = model.offered()
    assert offered["add_item"]["parameters"]["required"] == ["item"]


def test_options_read_the_runs_dependencies_in_a_streamed_run(make, model):
    agent = make(context={"tenant": {}})
    loop = Agno(agent, model, context=lambda run: {"tenant": run.dependencies["tenant"]})
    events = loop.assistant.run(
        plan([ops({"get": "context:tenant"})], [APPLE], [APPLE]),
        session_id="s1",
        dependencies={"tenant": "acme"},
        stream=True,
    )
    told = json.loads("".join(event.content or "" for event in events))
    assert told == ['[{"value":"acme"}]', '{"apple":1}', '{"apple":2}']


def test_a_copy_of_the_assistant_shares_the_agent(make, model):
    # AgentOS copies its agents for each request.
    agent = make(db=":memory:")
    loop = Agno(agent, model)
    loop.assistant = loop.assistant.deep_copy()
    loop.say([APPLE])
    assert agent.session("s1").get("cart") == {"apple": 1}


def test_a_team_takes_the_tools(agent, model):
    member = Agno(agent, model).assistant
    team = Team(members=[member], model=member.model, tools=tools(agent), telemetry=False)
    team.run(plan([APPLE], [APPLE]), session_id="s1")
    assert agent.session("s1").get("cart") == {"apple": 2}


def test_no_run_is_an_error_that_says_how_to_give_a_session(agent):
    assert "`session_id`" in call_by_hand(tools(agent), *APPLE).error
    assert call_by_hand(tools(agent, session="s1"), *APPLE).result == '{"apple":1}'


def test_a_call_that_agno_did_not_confirm_is_refused(agent, model):
    loop = Agno(agent, model)
    for toolkit in loop.assistant.tools:
        toolkit.functions[toolkit.name].requires_confirmation = False
    assert "nobody can be asked" in loop.say([APPLE], [remove("apple")])[-1]
    with pytest.raises(Exception, match="nobody can be asked"):
        call_by_hand(tools(agent, session="s1"), *remove("apple"))
    assert agent.session("s1").get("cart") == {"apple": 1}


@pytest.mark.parametrize("is_async", [False, True])
def test_a_team_members_call_is_confirmed_through_the_team(agent, model, is_async):
    def invoke(method, *args, **options):
        if is_async:
            return wait(getattr(team, f"a{method}")(*args, **options))
        return getattr(team, method)(*args, **options)

    member = Agno(agent, model).assistant
    member.id, member.db, member.add_history_to_context = "clerk", None, False
    team = Team(members=[member], model=member.model, db=InMemoryDb(), telemetry=False)
    task = plan([APPLE, APPLE], [("remove_item", {"item": "apple", "quantity": 1})])
    delegate = ("delegate_task_to_member", {"member_id": "clerk", "task": task})
    run = invoke("run", plan([delegate]), session_id="s1")
    assert agent.session("s1").get("cart") == {"apple": 2}
    run.active_requirements[0].confirm()
    assert not invoke("continue_run", run).is_paused
    assert agent.session("s1").get("cart") == {"apple": 1}
