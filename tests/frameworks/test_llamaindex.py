"""What is particular to LlamaIndex."""

import asyncio
import json
import threading

import pytest
from llama_index.core.agent.workflow import FunctionAgent, ReActAgent, ToolCallResult
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import ChatMemoryBuffer
from loops import LlamaIndex, llamaindex_model, wait
from servers import plan
from shop import APPLE, VIEW, ops, post, remove
from workflows import Context
from workflows.events import HumanResponseEvent, InputRequiredEvent

from toolcell import InvalidError
from toolcell.llamaindex import tools


def say(workflow, *steps, **options):
    async def run():
        return json.loads(str(await workflow.run(user_msg=plan(*steps), **options)))

    return wait(run())


def restored(workflow, saved):
    return Context.from_dict(workflow, json.loads(json.dumps(saved)))


async def questions(handler, count):
    asked = []
    async for event in handler.stream_events():
        if isinstance(event, InputRequiredEvent):
            asked.append(event)
        if len(asked) == count:
            return asked
    raise AssertionError("the run ended without asking")


def test_a_context_keeps_a_session_of_its_own(agent, model):
    workflow = LlamaIndex(agent, model).workflow
    first, second = Context(workflow), Context(workflow)
    say(workflow, ctx=first)
    say(workflow, [APPLE] * 8, ctx=first)
    assert say(workflow, [APPLE], ctx=second) == ['{"apple":1}']
    assert say(workflow, [APPLE], ctx=restored(workflow, first.to_dict())) == ['{"apple":9}']
    assert agent.session(wait(first.store.get("toolcell_session"))).get("cart") == {"apple": 9}


@pytest.mark.parametrize("first_turn", [[], [[APPLE]]])
def test_history_without_its_context_is_an_error_and_not_a_new_session(
    agent, model, caplog, first_turn
):
    workflow = LlamaIndex(agent, model).workflow
    memory = ChatMemoryBuffer.from_defaults()
    say(workflow, *first_turn, memory=memory)
    # The second call comes when the Context no longer looks new.
    told = say(workflow, [APPLE], [APPLE], memory=memory)
    assert "toolcell_session" in told[0]
    assert "toolcell_session" in caplog.text
    assert "toolcell_session" in told[1]


def test_history_with_a_named_session_needs_no_context(agent, model):
    workflow = LlamaIndex(agent, model, session="s1").workflow
    history = [ChatMessage("Hello.", role="user"), ChatMessage("Hello.", role="assistant")]
    for count in (1, 2):
        assert say(workflow, [APPLE], chat_history=list(history)) == [f'{{"apple":{count}}}']


def test_a_react_agent_is_shown_the_schema_and_calls_the_tool(agent, model):
    def answer(messages):
        assert '"minimum": 1' in messages[0]["content"]
        if "Observation" in messages[-1]["content"]:
            return {"role": "assistant", "content": "Thought: Done.\nAnswer: []"}
        action = 'Thought: Add.\nAction: add_item\nAction Input: {"item": "apple"}'
        return {"role": "assistant", "content": action}

    model.answer = answer
    say(ReActAgent(llm=llamaindex_model(model), tools=tools(agent, session="s1")))
    assert agent.session("s1").get("cart") == {"apple": 1}


def test_an_option_can_await_the_store(make, model):
    async def context(ctx):
        return {"tenant": await ctx.store.get("tenant")}

    workflow = LlamaIndex(make(context={"tenant": {}}), model, context=context).workflow
    ctx = Context(workflow)
    wait(ctx.store.set("tenant", "acme"))
    assert say(workflow, [ops({"get": "context:tenant"})], ctx=ctx) == ['[{"value":"acme"}]']


def test_events_hold_the_result_and_mark_a_failure(agent, model):
    async def outputs():
        workflow = LlamaIndex(agent, model).workflow
        handler = workflow.run(user_msg=plan([APPLE], [ops({"fail": "no"})]))
        events = [event async for event in handler.stream_events()]
        return [event.tool_output for event in events if isinstance(event, ToolCallResult)]

    added, failed = wait(outputs())
    assert (added.raw_output, added.is_error, failed.is_error) == ({"apple": 1}, False, True)


def test_a_run_that_is_restored_after_its_post_sends_no_second_one(make, model, site):
    workflow = LlamaIndex(make(probe={"http": [site.url]}), model).workflow
    site.barriers = arrived, release = [threading.Barrier(2, timeout=60) for _ in range(2)]

    async def run_twice():
        handler = workflow.run(user_msg=plan([post(site.url)]))
        await asyncio.to_thread(arrived.wait)
        saved = handler.ctx.to_dict()
        await asyncio.to_thread(release.wait)
        await handler
        site.barriers = []
        return await workflow.run(ctx=restored(workflow, saved))

    assert json.loads(str(wait(run_twice()))) == ["[null]"]
    assert len(site.posts) == 1


def test_questions_are_answered_after_a_restart(make, model):
    count = ops({"add": "run:count", "by": 1})
    pear = ("add_item", {"item": "pear"})
    message = plan([APPLE, pear, count], [remove("apple"), remove("pear")], [count])

    async def ask():
        handler = LlamaIndex(make(), model, session="s1").workflow.run(user_msg=message)
        asked = await questions(handler, 2)
        saved = handler.ctx.to_dict()
        await handler.cancel_run()
        return asked, saved

    async def answer(asked, saved):
        workflow = LlamaIndex(make(), model, session="s1").workflow
        handler = workflow.run(ctx=restored(workflow, saved))
        ids = {question.args["item"]: question.id for question in asked}
        # This answer arrives while LlamaIndex would still give it to both calls.
        handler.ctx.send_event(HumanResponseEvent(id=ids.pop("apple"), approve=True))
        async for event in handler.stream_events():
            if isinstance(event, ToolCallResult) and ids:
                handler.ctx.send_event(HumanResponseEvent(id=ids.pop("pear"), approve=False))
        return json.loads(str(await handler))

    told = wait(answer(*wait(ask())))
    assert told[-1] == '[{"value":2}]'
    assert len(told) == 6
    assert make().session("s1").get("cart") == {"pear": 1}


def test_a_question_that_nobody_answers_is_rejected_in_time(agent, model):
    workflow = LlamaIndex(agent, model, session="s1", approval_timeout=0.01).workflow
    assert "in time" in say(workflow, [APPLE], [remove("apple")])[-1]
    assert agent.session("s1").get("cart") == {"apple": 1}


def test_an_unclear_answer_approves_nothing(agent, model):
    told = LlamaIndex(agent, model).say(
        [APPLE], [remove("apple")], person=lambda *shown: {"response": "no"}
    )
    assert "does not answer" in told[-1]
    assert agent.session("s1").get("cart") == {"apple": 1}


def test_the_synchronous_api_needs_a_session_and_cannot_ask(agent, model):
    def predict(call):
        offered = tools(agent, session="s1")
        return str(llamaindex_model(model).predict_and_call(offered, plan([call])))

    assert [predict(APPLE), predict(APPLE)] == ['{"apple":1}', '{"apple":2}']
    assert "nobody can be asked" in predict(remove("apple"))
    assert agent.session("s1").get("cart") == {"apple": 2}
    with pytest.raises(InvalidError, match="give `session`"):
        tools(agent)[0](item="apple")


def test_copies_of_a_saved_context_make_their_own_calls_for_other_messages(agent, model):
    workflow = LlamaIndex(agent, model, session="s1").workflow
    ctx = Context(workflow)
    say(workflow, [APPLE], ctx=ctx)
    saved = ctx.to_dict()
    assert say(workflow, [APPLE], ctx=restored(workflow, saved)) == ['{"apple":2}']
    assert say(workflow, [APPLE], [VIEW], ctx=restored(workflow, saved)) == ['{"apple":3}'] * 2


def test_a_tool_that_asks_a_question_of_its_own_can_call_one(agent, model):
    add = next(each for each in tools(agent, session="s1") if each.metadata.name == "add_item")

    async def ask_and_add(ctx: Context) -> str:
        question = InputRequiredEvent(prefix="Which fruit?")
        answer = await ctx.wait_for_event(HumanResponseEvent, waiter_event=question)
        return str(await add.acall(item=answer.response))

    async def run():
        workflow = FunctionAgent(llm=llamaindex_model(model), tools=[ask_and_add])
        handler = workflow.run(user_msg=plan([("ask_and_add", {})]))
        await questions(handler, 1)
        handler.ctx.send_event(HumanResponseEvent(response="fig"))
        return json.loads(str(await handler))

    assert wait(run()) == ['{"fig":1}']
