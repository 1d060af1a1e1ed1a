import asyncio

from e2b_code_interpreter import AsyncSandbox, Sandbox

with Sandbox.create(envs={"WHO": "me"}) as sandbox:
    sandbox.run_code("x = 41")
    assert sandbox.run_code("x + 1").text == "42"
    assert sandbox.run_code("1 / 0").error.name == "ZeroDivisionError"
    assert sandbox.run_code("!echo $WHO").logs.stdout == ["me\n"]
    drawn = sandbox.run_code("import matplotlib.pyplot as plt; plt.bar(['a', 'b'], [1, 2]); plt.show()").results[0]
    assert drawn.png and [bar.value for bar in drawn.chart.elements] == [1, 2]
    assert sandbox.run_code("import pandas; pandas.DataFrame({'a': [1]})").results[0].data == {"a": [1]}
    for language, first, second in ("ts", "const n: number = 6", "n * 7"), ("java", "int n = 6;", "n * 7"):
        sandbox.run_code(first, language=language)
        assert sandbox.run_code(second, language=language).text == "42"

    watch = sandbox.files.watch_dir("/tmp")
    sandbox.files.write("/tmp/a", "a")
    boot = sandbox.files.read("/proc/sys/kernel/random/boot_id")
    assert "a" in [event.name for event in watch.get_new_events()]
    sandbox.pause()

    async def later():
        again = await AsyncSandbox.connect(sandbox.sandbox_id)
        assert (await again.run_code("x")).text == "41"
        assert await again.files.read("/proc/sys/kernel/random/boot_id") == boot

    asyncio.run(later())
print("all held")
