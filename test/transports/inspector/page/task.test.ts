import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import * as Effect from "effect/Effect"
import { expect, it, onTestFinished } from "vitest"
import { Agent, filePart } from "../../../../src/index.ts"
import { sendRequest, startWebhook } from "../../../application/push/support.ts"
import { describeStores, freshStore, query, sqlKinds } from "../../../support/databases.ts"
import { command, root, scratch, serve, spawnNode, sqliteStore } from "../../../support/process.ts"
import { message, pieces, result } from "../../../support/rpc.ts"
import { inChromium, inspected } from "../support.ts"

const pixel =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

const saved = async (page, link) => {
  const [download] = await Promise.all([page.waitForEvent("download"), link.click()])
  return [download.suggestedFilename(), await text(await download.createReadStream())]
}

inChromium((open) => {
  it("follows the store, filters it, and says when it is empty or gone", async () => {
    const { url, send, stop } = await inspected()
    const page = await open(url)
    await page.shows(".blank h2").toEqual(["No tasks yet"])
    await send("fail")
    const taskId = await send("ask")
    await page.shows("#tasks .title").toEqual(["ask", "fail"])

    await page.getByLabel("State").selectOption("Input required")
    await page.shows("#tasks .title").toEqual(["ask"])
    await page.locator("#tasks a").click()
    await page.shows(".message .text").toEqual(["ask", "What should I do?"])
    await send({ message: message("this", { taskId }) })
    await page.shows(".headline .badge").toEqual(["completed", "audit passed"])
    await page.shows(".span.turn bdi").toEqual(["Turn 1", "Turn 2"])
    await page.shows(".outdated .title").toEqual(["ask"])
    await page.locator("h1").hover()
    await page.getByText("Clear the filters").click()
    await page.shows("#tasks .title").toEqual(["ask", "fail"])

    await page.goto(`${url}#task=gone`)
    await page.shows("#task .note").toEqual(["There is no task gone\n"])
    await stop()
    await page.shows("#trouble").toEqual([expect.stringContaining("does not answer")])
  })

  it("replays a task by link, slider and keyboard", async () => {
    const { url, send } = await inspected()
    await send("hello")
    const taskId = await send("chunks 5")
    const page = await open(`${url}#task=${taskId}&generation=4`)
    const hasChunks = (count) => page.shows(".artifact .text").toEqual([pieces("chunk", count)])
    await hasChunks(2)
    await page.keyboard.press("ArrowRight")
    await hasChunks(3)
    await page.locator("#slider").fill("4")
    await hasChunks(1)
    await expect.poll(() => page.url()).toContain("event=4")
    await page.reload()
    await hasChunks(1)
    await page.locator("#generation").fill("6")
    await hasChunks(4)
    await page.keyboard.press("Escape")
    await page.keyboard.press("Home")
    await page.shows(".headline .badge").toContain("submitted")
    await page.keyboard.press("End")
    await hasChunks(5)
    await page.keyboard.press("j")
    await page.shows("h1").toEqual(["hello"])
    await page.keyboard.press("/")
    await page.keyboard.type(taskId.slice(0, 24))
    await page.shows("#tasks .title").toEqual(["chunks 5"])
  })

  it("shows markup, script URLs, SVG and odd file names as text", async () => {
    const { url, send } = await inspected()
    const markup = `"><img src=x onerror="document.title='ran'"><script>document.title='ran'</script>`
    const svg = `<svg xmlns="http://www.w3.org/2000/svg" onload="document.title='ran'"/>`
    const parts = [
      { text: markup },
      { data: { [markup]: markup } },
      { url: " JavaScript:document.title='ran'", filename: markup },
      { url: `${url}elsewhere.png`, mediaType: "image/png", filename: "link" },
      filePart(Buffer.from(svg), { mediaType: "image/svg+xml", filename: "../../../a\u202Egnp.svg" }),
      { raw: pixel, mediaType: "image/png", filename: "pixel.png" }
    ]
    const page = await open(
      `${url}#task=${await send({ message: message("", { parts, contextId: markup }) })}`
    )
    await page.shows("h1, #tasks .title, .artifact .text, .facts a").toEqual([markup, markup, markup, markup])
    await page.shows(".artifact .data").toEqual([JSON.stringify(parts[1].data, undefined, 2)])
    await page
      .shows(".artifact figure strong")
      .toEqual([markup, "link", "../../../a\\u202egnp.svg", "pixel.png"])
    await page.shows(".artifact figure pre").toEqual([parts[2].url, parts[3].url, svg])
    expect(await page.locator("main :is(script, svg, iframe, img:not([alt='pixel.png']))").count()).toBe(0)
    expect(await page.locator(".artifact a").evaluateAll((links) => links.map((a) => a.protocol))).toEqual(
      Array(3).fill("http:")
    )
    await page.locator(".artifact img").scrollIntoViewIfNeeded()
    await expect.poll(() => page.locator(".artifact img").evaluate((image) => image.naturalWidth)).toBe(1)

    expect(await saved(page, page.getByText("Save", { exact: true }).first())).toEqual([
      expect.stringMatching(/^[^/\\\u202E]+\.svg$/),
      svg
    ])
    expect(await page.title()).toBe(`${markup} · a2a-ledger`)
    expect(page.asked.filter((asked) => !asked.startsWith(url) || asked.includes("elsewhere"))).toEqual([])
  })

  it("spells out characters that reverse text, and saves named text and data", async () => {
    const { url, send } = await inspected()
    const parts = [
      { text: "Pay \u202E001" },
      { text: "a\u202Eb", filename: "notes.txt" },
      { data: { sum: "\u2067" }, filename: "order.json" }
    ]
    const page = await open(`${url}#task=${await send({ message: message("", { parts }) })}`)
    await page.shows("h1, #tasks .title").toEqual(Array(2).fill("Pay \\u202e001"))
    expect(await page.content()).not.toMatch(/\p{Bidi_Control}/u)
    const links = page.locator(".message.user").getByText("Save")
    expect(await saved(page, links.first())).toEqual(["notes.txt", parts[1].text])
    expect(await saved(page, links.last())).toEqual([
      "order.json",
      JSON.stringify(parts[2].data, undefined, 2)
    ])
  })

  it("opens whatever it left out, without leaving the moment", async () => {
    const long = "0123456789".repeat(2_000)
    const run = Effect.fnUntraced(function* (turn) {
      for (let index = 0; index < 40; index++) {
        yield* turn.status(`status ${index}`)
        yield* turn.step(
          `step ${index}`,
          Effect.as(turn.artifact(`artifact ${index}`, "a"), index ? index : long)
        )
      }
      yield* turn.artifact(
        "rows",
        Array.from({ length: 30 }, (_, index) => ({ data: index }))
      )
    })
    const { url, send } = await inspected({ agent: Agent.make({ name: "A", description: "", run }) })
    const page = await open(`${url}#task=${await send(long)}`)
    for (const [link, items, count] of [
      ["16 more", ".span.step", 40],
      ["11 earlier messages", ".message", 41],
      ["21 earlier artifacts", ".artifact", 41],
      ["6 earlier parts", ".artifact .data", 30]
    ]) {
      await page.getByText(link, { exact: true }).click()
      await page.shows(items).toHaveLength(count)
    }
    expect(await page.locator("#latest").isDisabled()).toBe(true)

    await page.locator(".span.step").first().click()
    await page.locator(".timeline .gap").click()
    await page.shows(".timeline .data, .message.user .text").toEqual([`"${long}"`, long])
  })

  it("does not call a webhook that was never sent anything up to date", async () => {
    const { url, send, engine, run } = await inspected({ push: { allowPrivate: true } })
    const [hook, taskId] = [await startWebhook(), await send("ask")]
    await run(engine.createPushConfig({ taskId, url: hook.url }))
    const page = await open(`${url}#task=${taskId}`)
    await page
      .shows(".webhook :is(.badge, .note)")
      .toEqual(["nothing to send", "Gets what comes after generation 3"])
  })

  describeStores(sqlKinds, (kind) => {
    it("shows where a long text was edited, and never a forged log as what is expected", async () => {
      const store = await freshStore(kind)
      const { url, send } = await inspected({ store })
      const taskId = await send(`${"x".repeat(3_000)} pay 100 now`)
      const page = await open(`${url}#task=${taskId}`)
      await page.shows(".headline .badge").toContain("audit passed")
      const edit = (table, from, to) =>
        query(store, `UPDATE a2a_${table} SET body = replace(body, 'pay ${from}', 'pay ${to}')`)
      const again = page.locator("#audit-again")
      await again.scrollIntoViewIfNeeded()
      const { y } = await again.boundingBox()

      await edit("snapshots", 100, 900)
      await again.click()
      await page.shows(".finding:last-of-type :is(dt, mark)").toEqual(["Stored", "9", "Expected", "1"])
      expect((await again.boundingBox()).y).toBe(y)
      await page
        .shows("[aria-label=Audit] .command")
        .toEqual([expect.stringContaining(`rebuild --task ${taskId}`)])

      await edit("snapshots", 900, 100)
      await edit("commits", 100, 700)
      await again.click()
      await page.shows(".finding:last-of-type :is(dt, mark)").toEqual(["Stored", "1", "Damaged log", "7"])
      expect(await page.locator("[aria-label=Audit] :is(.good, .command)").count()).toBe(0)
    })
  })

  it("shows a failing webhook without its secrets", async () => {
    const { url, send } = await inspected({ push: { allowPrivate: true } })
    const hook = await startWebhook(() => 503)
    const page = await open(
      `${url}#task=${await send(sendRequest("hello", { url: `${hook.url}?s3cret`, token: "s3cret" }))}`
    )
    await page.shows(".webhook").toEqual([expect.stringMatching(/^127\.0\.0\.1:\d+retrying.*503/)])
    expect(await page.content()).not.toContain("s3cret")
  })

  it("shows an audit's difference, and a damaged log as far as it goes", async () => {
    const store = sqliteStore()
    const { url, send } = await inspected({ store })
    const [edited, cut] = [await send("hello"), await send("steps 3 1")]
    const page = await open(`${url}#task=${edited}`, { colorScheme: "dark" })
    await page.shows(".headline .badge").toContain("audit passed")
    await query(store, `UPDATE a2a_tasks SET state = 'TASK_STATE_FAILED' WHERE id = '${edited}'`)
    await page.getByText("Run again").click()
    await page
      .shows(".finding :is(code, dd)")
      .toEqual(["row.state", '"TASK_STATE_FAILED"', '"TASK_STATE_COMPLETED"'])

    await query(store, `UPDATE a2a_commits SET body = '{' WHERE task_id = '${cut}' AND body LIKE '%step-2%'`)
    await page.goto(`${url}#task=${cut}`)
    await page.shows(".notice").toEqual([expect.stringContaining("is damaged after version")])
    await page.shows(".finding .aside").toEqual(["a commit cannot be decoded"])
    await page.shows(".span.step bdi").toEqual(["step-0", "step-1"])
  })

  it("shows a real crash and resume through `inspect`, which leaves the database as it was", async () => {
    const store = sqliteStore()
    const module = join(scratch(), "agent.mjs")
    writeFileSync(
      module,
      `import * as Effect from ${JSON.stringify(join(root, "node_modules/effect/dist/Effect.js"))}
       const hang = Effect.suspend(() => (console.log("hanging"), Effect.never))
       export default { name: "A", description: "", onCrash: "resume", run: (turn) =>
         Effect.andThen(turn.step("before", Effect.void), turn.step("after", turn.attempt > 1 ? Effect.void : hang)) }`
    )
    const start = () => serve([module, "--store", store, "--lease", "1s"])
    const first = await start()
    const configuration = { returnImmediately: true }
    const { task } = await result(first.url, "SendMessage", { message: message("go"), configuration })
    await first.printed(/hanging/)
    await first.stop("SIGKILL")
    const second = await start()
    await expect
      .poll(async () => (await result(second.url, "GetTask", { id: task.id })).status.state)
      .toMatch(/COMPLETED/)
    await second.stop("SIGTERM")
    const file = () => readFileSync(store.replace("sqlite:", ""), "base64")
    const before = file()

    const inspector = spawnNode([...command, "inspect", "--store", store])
    onTestFinished(() => inspector.stop())
    const [url] = await inspector.printed(/http\S+(?=\n)/)
    const page = await open(`${url}#task=${task.id}`)
    await page.shows(".span:is(.claim, .crash) bdi").toEqual(["Attempt 1", "Crash", "Attempt 2"])
    await page.shows(".span.step bdi").toEqual(["before", "after"])
    await page.shows(".headline .badge").toEqual(["completed", "audit passed"])
    await page.locator(".span.crash").click()
    await page.shows(".event[aria-current] strong").toEqual(["Released"])
    expect(await inspector.stop("SIGINT")).toBe(0)
    expect(file() === before).toBe(true)
  })
})
