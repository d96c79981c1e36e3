"""The Python half of the library. `bindings/python/src` is the native half.

What only some programs need is imported where it is first used, so that the rest start sooner.
That is `asyncio`, `logging`, the events, and the code for trusted tools, hooks and typed output.
"""
