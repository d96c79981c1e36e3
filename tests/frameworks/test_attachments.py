"""Images and PDFs that a tool returns."""

from base64 import b64decode, b64encode

import pytest
from langchain.agents import create_agent
from llama_index.core.agent.workflow import ToolCallResult
from loops import Agno, AgnoAsync, LlamaIndex, chat_model, thread, wait
from servers import plan

import toolcell.langchain

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
PDF = b64encode(b"%PDF-1.4\n" + b" " * 100 + b"\n%%EOF").decode()
CHART = plan([("chart", {})])


def chart() -> list[object]:
    """Draw the sales."""
    return [
        {"type": "text", "text": "Sales by month."},
        {"type": "image", "mimeType": "image/png", "data": PNG},
        {"type": "image", "mimeType": "image/png", "data": b64encode(b"damaged" * 20).decode()},
        {"type": "resource", "resource": {"uri": "file:///report.pdf", "blob": PDF}},
    ]


@pytest.fixture
def agent(make):
    return make(tools=[chart])


@pytest.fixture(autouse=True)
def answering_any_result(model):
    """The model that follows a plan can read only text."""
    follow_plan = model.answer
    done = {"role": "assistant", "content": "[]"}
    model.answer = lambda messages: follow_plan(messages) if len(messages) == 1 else done


def assert_has_both_files(parts):
    assert [part["type"] for part in parts] == ["text", "image_url", "file"]
    assert parts[1]["image_url"]["url"] == f"data:image/png;base64,{PNG}"
    assert parts[2]["file"]["file_data"] == f"data:application/pdf;base64,{PDF}"
    assert parts[2]["file"]["filename"] == "report.pdf"


@pytest.mark.parametrize("is_async", [False, True])
def test_langchain_sends_them_if_it_is_asked_to(agent, model, is_async):
    def sent(**options):
        graph = create_agent(chat_model(model), tools=toolcell.langchain.tools(agent, **options))
        turn = {"messages": CHART}, thread("s1")
        wait(graph.ainvoke(*turn)) if is_async else graph.invoke(*turn)
        return model.requests[-1]["messages"][-1]["content"]

    assert sent().startswith("Sales by month.\n[")
    assert_has_both_files(sent(attachments=True))


@pytest.mark.parametrize("loop_type", [Agno, AgnoAsync])
def test_agno_sends_them_if_it_is_asked_to(agent, model, loop_type):
    loop_type(agent, model).say([("chart", {})])
    assert model.requests[-1]["messages"][-1]["role"] == "tool"
    loop_type(agent, model, attachments=True).say([("chart", {})])
    result, media = model.requests[-1]["messages"][-2:]
    assert result["content"].startswith("Sales by month.\n[")
    order = ["text", "image_url", "file"]
    assert_has_both_files(sorted(media["content"], key=lambda part: order.index(part["type"])))


def test_llamaindex_has_them_as_blocks_if_it_is_asked_to(agent, model):
    async def blocks(**options):
        handler = LlamaIndex(agent, model, **options).workflow.run(user_msg=CHART)
        results = [each async for each in handler.stream_events() if type(each) is ToolCallResult]
        await handler
        return results[0].tool_output.blocks

    assert len(wait(blocks())) == 1
    text, image, document = wait(blocks(attachments=True))
    assert text.text.startswith("Sales by month.\n[")
    assert (image.resolve_image().read(), image.image_mimetype) == (b64decode(PNG), "image/png")
    assert (document.resolve_document().read(), document.title) == (b64decode(PDF), "report.pdf")
