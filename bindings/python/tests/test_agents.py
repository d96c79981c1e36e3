"""Building, changing and closing an agent."""

import re
from datetime import timedelta
from pathlib import Path

import pytest
from pages import wait_until
from support import CART, SHOP, site

import toolcell
from toolcell import Agent, QueueModel, Reply

CART_PLUGIN = {"path": CART, "write": ["session:cart"]}
ANY_AGENT = {"type": "object", "properties": {"agent": {}}, "required": ["agent"]}


def tool_names(agent):
    return {tool.name for tool in agent.tools}


def test_an_agent_in_code_takes_the_keys_of_the_file():
    model = QueueModel(Reply.call("add_item", {"item": "apple"}), "Added.")
    agent = Agent(
        "shop",
        instructions="You work for {context:tenant}.",
        model=model,
        run_timeout=timedelta(minutes=1),
        context={"tenant": {"required": True}},
        state={"session": {"cart": {"initial": {"pear": 1}}}},
        plugins={"cart": CART_PLUGIN},
    )
    run = agent.session(context={"tenant": "acme"}).run("An apple.")
    assert run.calls[0].result == {"pear": 1, "apple": 1}
    assert model.requests[0].instructions == "You work for acme."
    assert agent.name == "shop"
    assert Path(".toolcell/state.db").exists()
    with pytest.raises(toolcell.InvalidError, match="tenant"):
        agent.session().run("An apple.")


def test_keywords_replace_the_files_keys_but_add_to_its_tables():
    model = QueueModel("Hello.")
    agent = Agent.from_file(
        SHOP,
        db=":memory:",
        model=model,
        instructions=None,
        state={"session": {"wishes": {"initial": ["hat"]}}},
        # A str is relative to the agent file.
        plugins={
            "second": {**CART_PLUGIN, "path": "../../guest-tools/cart/plugin.wasm"}
            | {"prefix": "b_"}
        },
    )
    session = agent.session()
    session.run("Hi.")
    assert model.requests[0].instructions == ""
    assert {"add_item", "b_add_item"} <= tool_names(agent)
    assert (session.get("cart"), session.get("wishes")) == ({}, ["hat"])


def test_none_removes_an_entry_or_the_files_hooks():
    assert Agent.from_file(SHOP, db=":memory:", plugins={"cart": None}).tools == []
    Path("agent.toml").write_text('name = "a"\n[[hooks]]\non = "before_run"\ntool = "missing"\n')
    assert Agent.from_file(hooks=None).tools == []


def test_a_mistake_in_a_keyword_is_not_blamed_on_the_file():
    with pytest.raises(toolcell.ConfigError, match=r"`plugins\.cart`, as the program") as raised:
        Agent.from_file(SHOP, plugins={"cart": {"approve": []}})
    assert "agent.toml" not in str(raised.value)


def test_the_typed_keywords_have_every_key_of_the_file():
    with pytest.raises(toolcell.ConfigError, match="use one of") as raised:
        Agent("a", zzzz=1)
    keys = set(re.findall(r"`(\w+)`", str(raised.value).partition("use one of")[2]))
    assert keys - toolcell.AgentOptions.__optional_keys__ == {"name"}


def test_hooks_are_refused_in_an_order_that_they_would_not_run_in():
    def named() -> None:
        pass

    function = toolcell.hook("before_run")(lambda event: None)
    Agent("a", tools=[named], hooks=[function, {"on": "after_run", "tool": "named"}])
    with pytest.raises(toolcell.ConfigError, match="list it before them"):
        Agent("a", tools=[named], hooks=[function, {"on": "before_run", "tool": "named"}])


def test_hooks_go_after_the_files():
    Path("agent.toml").write_text('name = "a"\n[[hooks]]\non = "before_run"\ntool = "first"\n')
    order = []

    def first() -> None:
        order.append("first")

    def second() -> None:
        order.append("second")

    hooks = [{"on": "before_run", "tool": "second"}]
    Agent.from_file(model=QueueModel("Hi."), tools=[first, second], hooks=hooks).session().run(
        "Hi."
    )
    assert order == ["first", "second"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"instrutions": "x"}, "did you mean `instructions`"),
        ({"max_steps": "many"}, "`max_steps`"),
        ({"plugins": {"cart": {"path": CART}}}, "not granted"),
        ({"model": "nobody/nothing"}, "nobody"),
    ],
)
def test_a_wrong_setting_is_named(settings, expected):
    with pytest.raises(toolcell.ConfigError, match=expected) as raised:
        Agent("shop", **settings)
    assert "settings.json" not in str(raised.value)


def test_a_mistake_in_the_file_has_its_line_even_under_keywords():
    Path("agent.toml").write_text('name = "a"\nmax_stpes = 3\n')
    with pytest.raises(toolcell.ConfigError, match=r"agent\.toml:2"):
        Agent.from_file(db=":memory:")


def test_arguments_of_the_wrong_type_say_what_is_wanted(shop):
    with pytest.raises(TypeError, match="a setting cannot be a set"):
        Agent("a", instructions={"x"})
    with pytest.raises(TypeError, match="goes in `plugins`"):
        Agent("a", tools=["tools.py"])
    with pytest.raises(TypeError, match="put `@hook"):
        Agent("a", hooks=[print])
    with pytest.raises(TypeError, match="a run takes a str"):
        shop.session().run(3)
    with pytest.raises(TypeError, match=r"use `Agent\.from_file`"):
        Agent("agent.toml")
    with pytest.raises(TypeError, match="`user` is a str"):
        shop.session(user=1)
    with pytest.raises(TypeError, match="needs a `name`"):
        Agent("a", model=object())
    with pytest.raises(toolcell.ConfigError, match="the tool `tool_names` twice"):
        Agent("a", tools=[toolcell.tool(input_schema=ANY_AGENT)(tool_names)] * 2)


def test_the_key_comes_from_a_dotenv_beside_the_file(monkeypatch):
    monkeypatch.delenv("SHOP_KEY", raising=False)
    with site(401) as (origin, seen):
        model = f'provider = "openai"\nname = "m"\nbase_url = "{origin}"\napi_key_env = "SHOP_KEY"'
        Path("agent.toml").write_text(f'name = "a"\n[model]\n{model}')
        with pytest.raises(toolcell.ConfigError, match="SHOP_KEY"):
            Agent.from_file().check()
        Path(".env").write_text("SHOP_KEY=sesame\n")
        assert Agent.from_file().session().run("Hi.").error.kind == "model"
    assert seen[0]["authorization"] == "Bearer sesame"


def test_a_change_of_folder_does_not_move_the_database(tmp_path, monkeypatch):
    agent = Agent("a", db="state.db")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    agent.stored().set("app:count", 1)
    assert (tmp_path / "state.db").exists()


def test_plugins_are_loaded_and_unloaded():
    agent = Agent("shop", db=":memory:")
    agent.load_plugin("cart", **CART_PLUGIN)
    assert "add_item" in tool_names(agent)
    agent.unload_plugin("cart")
    assert agent.tools == []
    with pytest.raises(toolcell.NotFoundError):
        agent.unload_plugin("cart")


def test_a_saved_file_is_reloaded_and_a_broken_one_is_logged(caplog):
    file = Path("agent.toml")
    file.write_text('name = "a"')
    with Agent.from_file() as unwatched, Agent.from_file(watch=True) as watched:
        file.write_text('name = "a"\nbuiltins.get_chat_history = true')
        assert wait_until(lambda: tool_names(watched) == {"get_chat_history"})
        assert unwatched.tools == []
        assert unwatched.reload()
        assert tool_names(unwatched) == {"get_chat_history"}

        file.write_text("name = ")
        assert wait_until(lambda: "not reloaded" in caplog.text)
        assert tool_names(watched) == {"get_chat_history"}


def test_closing_lets_go_of_the_database(shop):
    session = shop.session()
    session.run("Add 2 apples to my cart.")
    assert Path("state.db-wal").exists()
    shop.close()
    assert wait_until(lambda: not Path("state.db-wal").exists())
    with pytest.raises(toolcell.Error, match="closed"):
        session.get("cart")
